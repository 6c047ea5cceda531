"""A chunked DataArray as a scene, whose windows are computed only when they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pltd_jax.data.gaps import marked_in
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, strips
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.formats.raster import OnDisk
from pltd_jax.io.formats.unpacked import decoded_packing
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.io.inputs.references import check_observed, reference_of
from pltd_jax.labelled.parts import Area, computed, part_of
from pltd_jax.labelled.references import references_of


@dataclass(frozen=True)
class ChunkedScene:
    image: LabelledImage
    scene: Scene
    unchecked: Sequence[Any]  # the masks that are chunked too

    @classmethod
    def of(
        cls,
        image: LabelledImage,
        masks: Sequence[Any],  # observed, outside and the weights
        references: Sequence[Any],
        reference_times: Any,
        **layout: Any,
    ) -> "ChunkedScene":
        """Refuses all that can be seen without computing. `layout` is for `scene_of`."""
        # Checking the times and the axes takes only an array of this shape and type.
        zero = np.zeros((), image.array.dtype)
        blank, _ = scene_of(np.broadcast_to(zero, image.shape), **layout)
        *placed, weights = (None if mask is None else image.placed(mask) for mask in masks)
        for mask in placed:
            if mask is not None:
                marked_in(np.zeros(1, mask.dtype) if mask.chunks else mask.values)
        observed, outside = (
            None if mask is None else OnDisk(image.shape, np.dtype(bool), partial(_on, image, mask))
            for mask in placed
        )
        found = references_of(image, references, reference_times, layout["times"])
        others = tuple(
            reference_of(number, each.values, each.times, blank)
            for number, each in enumerate(found, 1)
        )
        dtype = image.holding(np.zeros([1] * image.array.ndim, zero.dtype)).values().dtype
        parts: dict[str, Any] = {"observed": observed, "outside": outside, "references": others}
        parts["declared"] = image.declared
        if weights is not None:
            read = partial(_on, image, weights, dtype=np.float32)
            parts["weights"] = OnDisk(image.shape, np.dtype(np.float32), read)
        scene = replace(blank, data=OnDisk(image.shape, dtype, partial(_values, image)), **parts)
        return cls(image, scene, [mask.data for mask in placed if mask is not None and mask.chunks])

    def check_values(self) -> None:
        for mask in self.unchecked:
            marked_in(computed(np.unique(mask)))
        for number, other in enumerate(self.scene.references, 1):
            check_observed(number, other)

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


def _values(image: LabelledImage, area: Area) -> Image:
    return part_of(image, area).values()


def _on(image: LabelledImage, mask: xr.Variable, area: Area, dtype: type = bool) -> Image:
    spans = dict(zip(image.axes[:2], area, strict=True))
    part = mask.isel(spans, missing_dims="ignore")
    sizes = {dim: len(range(n)[spans.get(dim, slice(n))]) for dim, n in image.array.sizes.items()}
    values = xr.Variable(part.dims, computed(part.data).astype(dtype))
    return image.axes.arranged(values.set_dims(sizes))
