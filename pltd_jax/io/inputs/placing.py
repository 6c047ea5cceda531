"""Puts a mask, a QA or a reference where its own geometry and dates say that it lies."""

import struct
from contextlib import suppress

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, strips
from pltd_jax.data.times import days_of
from pltd_jax.errors import require
from pltd_jax.io.formats.aligning import Alignment, Area
from pltd_jax.io.formats.grid import Grid, grid_of
from pltd_jax.io.formats.raster import OnDisk, Raster
from pltd_jax.io.inputs.voxels import has_other_voxels, on_voxels

UNCOVERED = 255  # among the uint8 states that are placed
SHOWN_FORMATS = ("png", "jpeg", "tiff", "folder")
ORIENTATION = 0x0112


def placed(states: Image, own: Raster, image: Raster, in_space: int = 0) -> Image:
    """By nearest neighbour. `in_space` is the state of pixels that lie beside the earth."""
    if has_other_voxels(own, image):
        return on_voxels(states, own, image, UNCOVERED)
    if not (alignment := _alignment(own, image)):
        return states
    found = np.empty((*image.data.shape[:2], *states.shape[2:]), np.uint8)
    for strip in strips(found.shape, 2**20):
        indices, covered = alignment.nearest(places := alignment.places(strip))
        found[strip] = states[indices]
        found[strip][~covered] = UNCOVERED
        found[strip][np.isnan(places[0] + places[1])] = in_space
    require((found != UNCOVERED).any(), "it does not overlap the input.")
    return found


def resampled(scene: Scene, own: Raster, image: Raster) -> Scene:
    """The scene of `own`, bilinearly. NaN where it has a gap, or does not reach."""
    cause = "its affine is not the input's; resample it onto the input's voxels."
    require(not has_other_voxels(own, image), cause)
    if not (alignment := _alignment(own, image)):
        check_same_size(scene.shape, image.data.shape)
        return scene
    return resampled_by(alignment, scene, image.data.shape)


def resampled_by(alignment: Alignment, scene: Scene, size: tuple[int, ...]) -> Scene:
    """Onto the wanted grid of the alignment, whose image has this size."""
    from scipy import ndimage

    shape = (*size[:2], *scene.shape[2:])
    covers = (alignment.nearest(alignment.places(strip))[1].any() for strip in strips(shape))
    require(any(covers), "it does not overlap the input.")
    # Of a much finer grid, all the pixels under one of the image's count.
    row, column = shape[0] // 2, shape[1] // 2
    middle = alignment.places((slice(row, row + 1), slice(max(0, column - 1), column + 2)))
    steps = np.nan_to_num(np.hypot(*np.diff(np.broadcast_arrays(*middle))))
    reach = max(0, int(min(steps.ravel(), default=0) - 1) // 2)

    def read(area: Area) -> Image:
        area = slice(*area[0].indices(shape[0])[:2]), slice(*area[1].indices(shape[1])[:2])
        indices, covered = alignment.nearest(places := alignment.places(area))
        found = np.full((*covered.shape, np.prod(shape[2:], dtype=int)), np.nan, np.float32)
        if covered.any():
            near, at = (np.array(np.broadcast_arrays(*a))[:, covered] for a in (indices, places))
            low, high = np.maximum(near.min(1) - reach - 1, 0), near.max(1) + reach + 2
            data, known, *_ = scene.patch(tuple(map(slice, low, np.minimum(high, scene.shape[:2]))))
            sums = np.stack([np.where(known, data, 0), known]).reshape(2, *known.shape[:2], -1)
            sums = ndimage.uniform_filter(sums.astype(float), 2 * reach + 1, axes=(1, 2))
            for layer in range(found.shape[2]):
                total, weight = (
                    ndimage.map_coordinates(each, at - low[:, None], order=1, mode="nearest")
                    for each in sums[..., layer]
                )
                found[covered, layer] = total / np.where(weight >= 0.5, weight, np.nan)
        return found.reshape(*covered.shape, *shape[2:])

    return Scene(OnDisk(shape, np.dtype(np.float32), read), times=scene.times)


def check_same_size(own: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    require(
        own[:2] == wanted[:2],
        f"it is {own[0]} x {own[1]} pixels and the input is {wanted[0]} x {wanted[1]}, and they "
        "cannot be aligned unless both are georeferenced.",
    )


def on_dates(states: Image, own: Raster, days: tuple[float, ...] | None) -> Image:
    """Height x width x bands x the image's dates, if both are dated."""
    if own.times is None or days is None:
        return states
    states = states.reshape(*states.shape[:2], -1, len(own.times))
    if days == (times := days_of(own.times)):
        return states
    frames = []
    for day in days:  # the frame of that time, or else the only one of that day
        found = np.flatnonzero(np.equal(times, day))
        found = found if found.size else np.flatnonzero(np.floor(times) == np.floor(day))
        date = np.datetime64(int(np.floor(day)), "D")
        require(found.size == 1, f"it has {found.size} frames for {date}, and needs one.")
        frames.append(found[0])
    return states[..., frames]


def _alignment(own: Raster, image: Raster) -> Alignment | None:
    """None where positions count."""
    shapes = own.data.shape, image.data.shape
    if (first := grid_of(own)) and (second := grid_of(image)):
        return Alignment.of(first, shapes[0], second, shapes[1])
    points = [_control_points(raster) for raster in (own, image)]
    agree = len(points[0]) == len(points[1]) and np.allclose(points[0], points[1], 1e-9)
    cause = "its ground control points are not the input's; warp both onto one grid."
    require(agree or not all(points), cause)
    if own.format not in SHOWN_FORMATS or not any("EXIF" in r.metadata for r in (own, image)):
        return None
    (first, size), (second, wanted) = _as_shown(own), _as_shown(image)
    return Alignment.of(first, shapes[0], second, shapes[1]) if size == wanted else None


def _as_shown(picture: Raster) -> tuple[Grid, tuple[int, ...]]:
    """Where a viewer puts its pixels, by its orientation tag, and the size that it shows."""
    from PIL.Image import Exif
    from rasterio import Affine

    exif, (height, width) = Exif(), picture.data.shape[:2]
    with suppress(SyntaxError, struct.error):
        exif.load(picture.metadata.get("EXIF", b""))
    turn = exif.get(ORIENTATION)
    x = (-1, 0, width) if turn in (2, 3, 7, 8) else (1, 0, 0)
    y = (0, -1, height) if turn in (3, 4, 6, 7) else (0, 1, 0)
    if turn in (5, 6, 7, 8):
        return Grid(None, Affine(*y, *x)), (width, height)
    return Grid(None, Affine(*x, *y)), (height, width)


def _control_points(raster: Raster) -> list[tuple[float, ...]]:
    points = raster.metadata.get("ground control points", [()])[0]
    return sorted((point.row, point.col, point.x, point.y) for point in points)
