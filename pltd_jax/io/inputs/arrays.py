"""A scene from arrays."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pltd_jax.data.gaps import check_image, holds_data, mask_for
from pltd_jax.data.scene import Scene
from pltd_jax.data.times import days_for, days_of
from pltd_jax.errors import InputError, require
from pltd_jax.io.inputs.axes import AxisOrder, Given, doubt_about


def scene_of(
    data: ArrayLike,
    observed: ArrayLike | None = None,
    outside: ArrayLike | None = None,
    times: Any = None,
    reference: Any = None,
    band_axis: int | None = None,
    time_axis: int | None = None,
    nodata: float | None = None,
) -> tuple[Scene, AxisOrder]:
    """The arguments are those of `restore`."""
    given = _array(data)
    check_image(given)
    if times is not None and given.ndim > 2:
        _check_count(given.shape, len(days_of(times)), band_axis, time_axis)
    order = AxisOrder.of(given.shape, band_axis, time_axis)
    if times is band_axis is time_axis is None and (doubt := doubt_about(given.shape)):
        warnings.warn(doubt, stacklevel=4)
    image, gap_values = order.arranged(given), () if nodata is None else (nodata,)
    if times is None and time_axis is not None and image.ndim == 3:
        times = range(image.shape[2])  # without times, a third axis would be taken for bands
    known, beyond = (
        None if mask is None else mask_for(image.shape, order.arranged(np.asarray(mask), lacking=2))
        for mask in (observed, outside)
    )
    references = tuple(
        _reference(number, order.arranged(_array(other)), image.shape, gap_values)
        for number, other in enumerate(_listed(reference), 1)
    )
    days = None if times is None else days_for(image.shape, times)
    scene = Scene(image, known, beyond, gap_values, times=days, references=references)
    return replace(scene, declared=getattr(data, "declared", ())), order


def _array(data: ArrayLike) -> Given:
    array = np.asarray(data)
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.masked_array(array, np.ma.getmaskarray(data))  # a hard mask would stay on
    return array


def _check_count(
    shape: tuple[int, ...], count: int, band_axis: int | None, time_axis: int | None
) -> None:
    """Times belong to the axis that is named, or else to the last beside the bands."""
    if time_axis is None:
        require(
            band_axis is None or len(shape) == 4,
            "with times, the third axis of a cube is time, so give time_axis, not band_axis.",
        )
        time_axis = len(shape) - (2 if band_axis in (-1, 3) else 1)
    if time_axis in range(-len(shape), len(shape)) and shape[time_axis] != count:
        hint = f" Did you mean time_axis={shape.index(count)}?" if count in shape else ""
        raise InputError(
            f"there are {count} times for the {shape[time_axis]} frames on axis {time_axis} of "
            f"{shape}.{hint}"
        )


def _listed(reference: Any) -> list[ArrayLike]:
    if reference is None:
        return []
    several = isinstance(reference, list | tuple) and all(np.ndim(each) != 1 for each in reference)
    return list(reference) if several else [reference]


def _reference(
    number: int, image: Given, shape: tuple[int, ...], nodata: tuple[float, ...]
) -> Scene:
    try:
        check_image(image)
    except InputError as error:
        raise InputError(f"reference {number}: {error}") from None
    require(
        image.shape[:2] == shape[:2],
        f"reference {number} is {image.shape[0]} x {image.shape[1]} pixels, but the data is "
        f"{shape[0]} x {shape[1]}. Put it on the data's grid, with the axes in the same order.",
    )
    require(holds_data(image, nodata).any(), f"reference {number} has no observed entry.")
    return Scene(image, nodata=nodata)
