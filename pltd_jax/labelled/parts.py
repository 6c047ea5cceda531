"""Windows of a DataArray, which are computed only when they are read."""

import sys
from typing import Any

import numpy as np

from pltd_jax.data.shapes import Image
from pltd_jax.io.formats.data_array import LabelledImage

Area = tuple[slice, slice]


def part_of(image: LabelledImage, area: Area) -> LabelledImage:
    """In memory, and without coordinates."""
    variable = image.array.variable.isel(dict(zip(image.axes[:2], area, strict=True)))
    return image.holding(computed(variable.data))


def computed(array: Any) -> Image:
    """Inside the task that asks, unless the chunks are held by a cluster."""
    if not is_chunked(array):
        return np.asanyarray(array)
    return array.compute(scheduler=None if persisted([array]) else sys.modules["dask"].get)


def persisted(arrays: list[Any]) -> list[Any]:
    """The futures of their chunks that a cluster holds."""
    cluster = sys.modules.get("distributed")
    return cluster.futures_of([*filter(is_chunked, arrays)]) if cluster else []


def is_chunked(array: Any) -> bool:
    """Dask is optional, and nothing is chunked before it is loaded."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(array)
