"""A chunked DataArray as a scene, whose windows are computed only when they are read."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
import xarray as xr

from pltd_jax.data.gaps import check_image, marked_in
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, ImageMask, Windowed, strips
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.formats.raster import OnDisk
from pltd_jax.io.formats.unpacked import decoded_packing
from pltd_jax.io.inputs.arrays import scene_of

Area = tuple[slice, slice]


@dataclass(frozen=True)
class ChunkedScene:
    image: LabelledImage
    scene: Scene
    unchecked: Sequence[Any]  # the masks that are chunked too

    @classmethod
    def of(
        cls,
        image: LabelledImage,
        masks: Sequence[Any],  # observed and outside
        references: Sequence[Any],
        **layout: Any,
    ) -> "ChunkedScene":
        """Refuses all that can be seen without computing. `layout` is for `scene_of`."""
        # Checking the times and the axes takes only an array of this shape and type.
        zero = np.zeros((), image.array.dtype)
        blank, _ = scene_of(np.broadcast_to(zero, image.shape), **layout)
        placed = [None if mask is None else image.placed(mask) for mask in masks]
        for mask in placed:
            if mask is not None:
                marked_in(np.zeros(1, mask.dtype) if mask.chunks else mask.values)
        observed, outside = (
            None if mask is None else OnDisk(image.shape, np.dtype(bool), partial(_on, image, mask))
            for mask in placed
        )
        others = tuple(
            Scene(_reference(number, image, each), nodata=blank.nodata)
            for number, each in enumerate(references, 1)
        )
        dtype = _nothing_of(image).values().dtype
        parts: dict[str, Any] = {"observed": observed, "outside": outside, "references": others}
        parts["declared"] = image.declared
        scene = replace(blank, data=OnDisk(image.shape, dtype, partial(_values, image)), **parts)
        return cls(image, scene, [mask.data for mask in placed if mask is not None and mask.chunks])

    def check_values(self) -> None:
        for mask in self.unchecked:
            marked_in(_computed(np.unique(mask)))
        for number, other in enumerate(self.scene.references, 1):
            seen = any(other.patch(strip).known.any() for strip in strips(other.shape))
            require(seen, f"reference {number} has no observed entry.")

    def settled(self) -> "ChunkedScene":
        """Without the packing that the array's encoding names, if any value lies beyond it."""
        parts = (part_of(self.image, strip) for strip in strips(self.image.shape))
        if not (decoded_packing(self.image.array) and any(part.overflows() for part in parts)):
            return self
        image = self.image.unpacked()
        data = OnDisk(image.shape, self.scene.data.dtype, partial(_values, image))
        return replace(
            self, image=image, scene=replace(self.scene, data=data, declared=image.declared)
        )


def part_of(image: LabelledImage, area: Area) -> LabelledImage:
    """In memory, and without coordinates."""
    variable = image.array.variable.isel(dict(zip(image.axes[:2], area, strict=True)))
    return _holding(image, _computed(variable.data))


def _nothing_of(image: LabelledImage) -> LabelledImage:
    return _holding(image, np.zeros([1] * image.array.ndim, image.array.dtype))


def _holding(image: LabelledImage, values: np.ndarray) -> LabelledImage:
    array = xr.DataArray(values, dims=image.array.dims, attrs=image.array.attrs)
    array.encoding = image.array.encoding
    return LabelledImage(array, image.axes)


def _values(image: LabelledImage, area: Area) -> Image:
    return part_of(image, area).values()


def _on(image: LabelledImage, mask: xr.Variable, area: Area) -> ImageMask:
    spans = dict(zip(image.axes[:2], area, strict=True))
    part = mask.isel(spans, missing_dims="ignore")
    sizes = {dim: len(range(n)[spans.get(dim, slice(n))]) for dim, n in image.array.sizes.items()}
    return image.axes.arranged(xr.Variable(part.dims, _computed(part.data) != 0).set_dims(sizes))


def _reference(number: int, image: LabelledImage, given: Any) -> Windowed:
    if isinstance(given, xr.DataArray | xr.Dataset):
        other = image.aligned(given)
        dtype = np.result_type(other.array.dtype, np.float32)
        windowed = OnDisk(other.shape, dtype, lambda area: part_of(other, area).with_nan())
    else:
        array = given if dask.is_dask_collection(given) else np.asanyarray(given)
        windowed = OnDisk(array.shape, array.dtype, lambda area: _computed(array[area]))
    try:
        check_image(windowed)
    except InputError as error:
        raise InputError(f"reference {number}: {error}") from None
    size, wanted = (" x ".join(map(str, each.shape[:2])) for each in (windowed, image))
    require(size == wanted, f"reference {number} is {size} pixels, but the data is {wanted}.")
    return windowed


def _computed(array: Any) -> Image:
    """Inside the task that asks, unless the chunks are held by a cluster."""
    if not dask.is_dask_collection(array):
        return np.asanyarray(array)
    return array.compute(scheduler=None if persisted([array]) else dask.get)


def persisted(arrays: list[Any]) -> list[Any]:
    """The futures of their chunks that a cluster holds."""
    cluster = sys.modules.get("distributed")
    return cluster.futures_of([*filter(dask.is_dask_collection, arrays)]) if cluster else []
