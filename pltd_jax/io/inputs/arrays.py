"""A scene from arrays."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pltd_jax.data.gaps import check_image, mask_for
from pltd_jax.data.scene import Scene
from pltd_jax.data.schedule import schedule_for
from pltd_jax.data.times import days_for, days_of
from pltd_jax.errors import InputError, require
from pltd_jax.io.inputs.axes import AxisOrder, Given, doubt_about
from pltd_jax.io.inputs.redating import on_schedule
from pltd_jax.io.inputs.references import check_observed, one_each, reference_of
from pltd_jax.io.inputs.weights import weights_for


def scene_of(
    data: ArrayLike,
    observed: ArrayLike | None = None,
    outside: ArrayLike | None = None,
    times: Any = None,
    reference: Any = None,
    band_axis: int | None = None,
    time_axis: int | None = None,
    nodata: float | None = None,
    reference_times: Any = None,
    weights: ArrayLike | None = None,
    at: Any = None,
    every: Any = None,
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
    days = None if times is None else days_for(image.shape, times)
    scene, others = Scene(image, known, beyond, gap_values, times=days), _listed(reference)
    pairs = zip(map(_array, others), one_each(reference_times, len(others)), strict=True)
    references = tuple(
        reference_of(number, order.arranged(other, 3 if dates is None else 2), dates, scene)
        for number, (other, dates) in enumerate(pairs, 1)
    )
    for number, other in enumerate(references, 1):
        check_observed(number, other)
    if weights is not None:
        shaped = weights_for(image.shape, order.arranged(_array(weights), lacking=2))
        scene = replace(scene, weights=shaped)
    scene = replace(scene, references=references, declared=getattr(data, "declared", ()))
    return on_schedule(scene, schedule_for(times, at, every)), order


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
