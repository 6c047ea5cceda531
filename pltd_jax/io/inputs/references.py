"""References, whose dates may be a second sensor's own."""

from dataclasses import replace
from typing import Any

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Windowed, strips
from pltd_jax.data.times import days_of
from pltd_jax.errors import about, require
from pltd_jax.io.formats.raster import OnDisk

Days = tuple[float, ...]

FARTHEST = 3653  # days; a reference beyond them counts its time from another origin


def reference_of(number: int, image: Windowed, times: Any, scene: Scene) -> Scene:
    """Of an image that should be on the scene's grid. It reads no value."""
    with about(f"reference {number}"):
        reference = Scene(image, nodata=scene.nodata)
        reference = reference if times is None else dated(reference, times, scene.times)
    size, wanted = (" x ".join(map(str, each.shape[:2])) for each in (image, scene))
    require(
        size == wanted,
        f"reference {number} is {size} pixels, but the data is {wanted}. Put it on the data's "
        "grid, with the axes in the same order.",
    )
    return reference


def check_observed(number: int, reference: Scene) -> None:
    seen = any(reference.patch(strip).known.any() for strip in strips(reference.shape))
    require(seen, f"reference {number} has no observed entry.")


def one_each(times: Any, count: int) -> list[Any]:
    """The `reference_times` of each of so many references. Those of a single one need no list."""
    is_list = isinstance(times, list | tuple)
    if times is None or (is_list and not times):
        return [None] * count
    require(count, "there are reference times, but there is no reference.")
    each = list(times) if is_list and (count > 1 or len(times) == 1) else [times]
    cause = f"there are {count} references, so give {count} lists of reference times"
    require(len(each) == count, f"{cause}, with None or an empty one where there are no dates.")
    return each


def dated(reference: Scene, times: Any, series: Days | None) -> Scene:
    """With these times on its last axis, or with one for all of it. `series` are the data's."""
    days, shape = days_of(np.atleast_1d(times)), reference.data.shape
    if len(days) == 1 and len(shape) < 4:
        reference = _as_one_frame(reference)
    frames = reference.shape[-1] if len(reference.shape) > 2 else 1
    require(series, "it has times, but the data has none to relate them to; give times too.")
    require(
        len(days) == frames,
        f"there are {len(days)} reference times for its {frames} frames; its shape is {shape}.",
    )
    require(
        found_days(days, series),
        "its times lie over ten years from the data's. Give both as dates, or both as days from "
        "one origin.",
    )
    return replace(reference, times=days)


def found_days(times: Any, series: Days | None) -> Days | None:
    """Those that a file or a DataArray has, if they can be related to the data's."""
    if times is None or not series:
        return None
    days = days_of(times)
    return days if max(min(days) - max(series), min(series) - max(days)) <= FARTHEST else None


def _as_one_frame(scene: Scene) -> Scene:
    def read(area: tuple[slice, slice]) -> Image:
        patch = scene.patch(area)
        return np.atleast_3d(np.ma.masked_array(patch.data, ~patch.known))[..., None]

    return Scene(OnDisk((*(*scene.shape, 1)[:3], 1), scene.data.dtype, read))
