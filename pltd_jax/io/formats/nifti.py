"""NIfTI-1 and NIfTI-2. Values stay as stored, and the header's scaling goes back with them."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats.arrays import arranged, as_stored, choose_axes
from pltd_jax.io.formats.checks import NUMBERS, check_holds, check_length, check_size
from pltd_jax.io.formats.raster import Raster, Selection, present

LONGEST_NIFTI_1_AXIS = 2**15 - 1
UNSCALED = (1.0, 0.0)


def read(path: Path, selection: Selection) -> Raster:
    image: Any = nibabel.load(path, mmap=False)
    if not isinstance(image, nibabel.Nifti1Image):
        raise InputError("it is not a NIfTI volume.")
    proxy: Any = image.dataobj
    check_size(proxy.shape, proxy.dtype)
    if path.suffix.lower() == ".nii":
        check_length(path, proxy.offset + math.prod(proxy.shape) * proxy.dtype.itemsize)
    axes = tuple(range(proxy.ndim))
    if selection.band_axis is not None:
        axes = choose_axes(proxy.shape, selection)
    scaling = (proxy.slope, proxy.inter)
    metadata = {
        "affine and NIfTI header": image,
        "slope and intercept": scaling != UNSCALED and scaling,
    }
    return Raster(
        arranged(proxy.get_unscaled(), axes),
        volume=proxy.ndim > 2,
        class_bands=(1,) if image.header.get_intent()[0] in ("label", "neuroname") else (),
        axes=axes,
        metadata=present(metadata),
    )


def check(path: Path, like: Raster) -> list[str]:
    check_holds("NIfTI", like.data, NUMBERS)
    check_size(like.data.shape, like.data.dtype)
    return like.dropped(["affine and NIfTI header", "slope and intercept"])


def write(path: Path, data: Windowed, like: Raster) -> None:
    stored = as_stored(data, like)
    if original := like.metadata.get("affine and NIfTI header"):
        image = type(original)(stored, None, original.header, dtype=stored.dtype)
    else:
        is_long = max(stored.shape) > LONGEST_NIFTI_1_AXIS
        version = nibabel.Nifti2Image if is_long else nibabel.Nifti1Image
        image = version(stored, np.eye(4), dtype=stored.dtype)
    # With a scaling set, nibabel stores the values as they are.
    image.header.set_slope_inter(*like.metadata.get("slope and intercept", UNSCALED))
    image.to_file_map(image.make_file_map({"image": str(path)}))
