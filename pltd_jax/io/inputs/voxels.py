"""Puts a NIfTI volume on the voxels of another."""

from typing import Any

import numpy as np

from pltd_jax.data.shapes import Image
from pltd_jax.io.formats.raster import Raster

NIFTI = "affine and NIfTI header"


def has_other_voxels(own: Raster, image: Raster) -> bool:
    """Whether both are NIfTI, with affines that disagree."""
    if not (NIFTI in own.metadata and NIFTI in image.metadata):
        return False
    mapping = _voxel_mapping(own, image)
    return mapping is not None and not np.allclose(mapping, np.eye(4), atol=1e-4)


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


def on_voxels(states: Image, own: Raster, image: Raster, beyond: int) -> Image:
    from scipy import ndimage

    mapping, wanted = _voxel_mapping(own, image), (*image.metadata[NIFTI].shape, 1)[:3]
    stored = np.atleast_3d(states.transpose(np.argsort(own.axes or ())))
    if stored.shape[2] == 1 and not mapping[:2, 2].any():  # a plane serves every slice
        mapping[2], wanted = 0, (*wanted[:2], 1)
    volumes = [
        ndimage.affine_transform(
            volume, mapping[:3], output_shape=wanted, order=0, mode="grid-constant", cval=beyond
        )
        for volume in np.moveaxis(stored.reshape(*stored.shape[:3], -1), 3, 0)
    ]
    stacked = np.stack(volumes, axis=3).reshape(*wanted[: states.ndim], *stored.shape[3:])
    return stacked.transpose(own.axes)
