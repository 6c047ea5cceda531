"""Puts a mask or a QA where its own geometry and dates say that it lies on an image."""

from typing import Any

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, strips
from pltd_jax.data.times import days_of
from pltd_jax.errors import require
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.inputs.regrid import on_grid

UNCOVERED = 255  # among the uint8 states that are placed
NIFTI = "affine and NIfTI header"
SAME_VOXEL = 0.01


def placed(states: Image, own: Raster, image: Raster) -> Image:
    """By nearest neighbour. Without geometry on both sides, positions count."""
    if NIFTI in own.metadata and NIFTI in image.metadata:
        return _on_voxels(states, own, image)
    if indices := by_coordinates(own, image):
        return states[indices[0]][:, indices[1]]
    _check_control_points(own, image)
    if not (formats.grid_of(own) and formats.grid_of(image)):
        return states
    data = on_grid(Scene(states), own, image, classes=True).data
    parts = (np.nan_to_num(data[strip], nan=UNCOVERED) for strip in strips(data.shape))
    return np.concatenate([part.astype(np.uint8) for part in parts])


def on_dates(states: Image, own: Raster, days: tuple[float, ...] | None) -> Image:
    """Height x width x bands x the image's dates, if both are dated."""
    if own.times is None or days is None:
        return states
    states = states.reshape(*states.shape[:2], -1, len(own.times))
    return states[..., _frames_for(days, days_of(own.times))]


def by_coordinates(own: Raster, image: Raster) -> list[Any]:
    """Its row and column for each of the image's, where coordinates are all that places them."""
    labels: list[Any] = [raster.metadata.get("coordinates") for raster in (own, image)]
    if not all(labels) or (formats.grid_of(own) and formats.grid_of(image)):
        return []
    from pltd_jax.io.formats.matching import positions_along

    return [positions_along(axis, labels[0], labels[1], own.data.shape[axis]) for axis in (0, 1)]


def has_other_voxels(own: Raster, image: Raster) -> bool:
    """Whether both are NIfTI, with affines that disagree."""
    if not (NIFTI in own.metadata and NIFTI in image.metadata):
        return False
    mapping = _voxel_mapping(own, image)
    return mapping is not None and not np.allclose(mapping, np.eye(4), atol=SAME_VOXEL / 100)


def _voxel_mapping(own: Raster, image: Raster) -> Any:
    """From the image's indices to those of the other; None if either has no place."""
    volumes = [raster.metadata[NIFTI] for raster in (own, image)]
    if not all(each.header["sform_code"] or each.header["qform_code"] for each in volumes):
        return None
    mapping = np.linalg.pinv(volumes[0].affine) @ volumes[1].affine
    # Scripts give an array the identity for want of an affine. It counts only as a flip's partner.
    if any(np.array_equal(each.affine, np.eye(4)) for each in volumes):
        last = np.array([*volumes[1].shape[:3], 1, 1][:3]) - 1
        ends = np.sort([mapping[:3, 3], mapping[:3, :3] @ last + mapping[:3, 3]], axis=0)
        is_flip = np.allclose(ends, [[0] * 3, np.array([*volumes[0].shape[:3], 1][:3]) - 1])
        if not is_flip and volumes[0].shape[:3] == volumes[1].shape[:3]:
            return None
    return mapping


def _on_voxels(states: Image, own: Raster, image: Raster) -> Image:
    from scipy import ndimage

    if not has_other_voxels(own, image):
        return states
    mapping, wanted = _voxel_mapping(own, image), (*image.metadata[NIFTI].shape, 1)[:3]
    stored = np.atleast_3d(states.transpose(np.argsort(own.axes or ())))
    if stored.shape[2] == 1 and not mapping[:2, 2].any():  # a plane serves every slice
        mapping[2], wanted = 0, (*wanted[:2], 1)
    volumes = [
        ndimage.affine_transform(
            volume, mapping[:3], output_shape=wanted, order=0, mode="grid-constant", cval=UNCOVERED
        )
        for volume in np.moveaxis(stored.reshape(*stored.shape[:3], -1), 3, 0)
    ]
    return (
        np.stack(volumes, axis=3)
        .reshape(*wanted[: states.ndim], *stored.shape[3:])
        .transpose(own.axes)
    )


def _check_control_points(own: Raster, image: Raster) -> None:
    points = [
        [(p.row, p.col, p.x, p.y) for p in raster.metadata.get("ground control points", [()])[0]]
        for raster in (own, image)
    ]
    require(
        not all(points)
        or (
            len(points[0]) == len(points[1])
            and np.allclose(sorted(points[0]), sorted(points[1]), 1e-9)
        ),
        "its ground control points are not the input's; warp both onto one grid.",
    )


def _frames_for(wanted: tuple[float, ...], own: tuple[float, ...]) -> list[int]:
    """For each wanted time, the frame of that time, or else its only one of that day."""
    if wanted == own:
        return list(range(len(own)))
    frames = []
    for day in wanted:
        found = np.flatnonzero(np.equal(own, day))
        found = found if found.size else np.flatnonzero(np.floor(own) == np.floor(day))
        date = np.datetime64(int(np.floor(day)), "D")
        require(found.size == 1, f"it has {found.size} frames for {date}, and needs one.")
        frames.append(int(found[0]))
    return frames
