"""The references of a DataArray: on its grid, and with their own dates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Windowed
from pltd_jax.data.times import days_of
from pltd_jax.errors import about
from pltd_jax.io.formats.aligning import Alignment
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.formats.matching import grid_along, matched
from pltd_jax.io.formats.raster import OnDisk
from pltd_jax.io.inputs.placing import resampled_by
from pltd_jax.io.inputs.references import found_days, one_each
from pltd_jax.labelled.bands import Bands
from pltd_jax.labelled.parts import computed, is_chunked, part_of


class Reference(NamedTuple):
    values: Windowed  # on the data's pixels
    times: Any


def references_of(
    image: LabelledImage, given: Sequence[Any], reference_times: Any, times: Any
) -> list[Reference]:
    """`times` are the data's. It computes no chunk."""
    days = None if times is None else days_of(times)
    pairs = zip(given, one_each(reference_times, len(given)), strict=True)
    return [_reference(image, each, own, days) for each, own in pairs]


def _reference(
    image: LabelledImage, given: Any, times: Any, days: tuple[float, ...] | None
) -> Reference:
    if isinstance(given, xr.Dataset):
        with about("the reference"):
            given = Bands.of(given, {}).image.array
    if not isinstance(given, xr.DataArray):
        array = given if is_chunked(given) else np.asanyarray(given)
        return Reference(OnDisk(array.shape, array.dtype, lambda at: computed(array[at])), times)
    other, axes = image.beside(given), image.axes
    times = found_days(other.times, days) if times is None else times
    own, wanted = (grid_along(axes, each.array) for each in (other, image))
    alignment = own and wanted and Alignment.of(own, other.shape, wanted, image.shape)
    if alignment and times is not None:  # a second sensor has pixels of its own
        with about("the reference"):
            scene = resampled_by(alignment, Scene(_with_nan(other)), image.shape)
        return Reference(scene.data, times)
    aligned = matched("reference", other.array, image.array, axes, axes[:2])
    return Reference(_with_nan(replace(other, array=aligned)), times)


def _with_nan(image: LabelledImage) -> Windowed:
    dtype = np.result_type(image.array.dtype, np.float32)
    return OnDisk(image.shape, dtype, lambda area: part_of(image, area).with_nan())
