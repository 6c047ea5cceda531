"""The coarser levels of a multiscale Zarr store, which must not show what was removed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import zarr


def rebuild(root: Any, name: str) -> None:
    """From that array, by nearest neighbour, which suits any type, packing and nodata."""
    source = root[name]
    for level in _coarser(root, name):
        first, *others = (
            (2 * np.arange(coarse) + 1) * fine // (2 * coarse)
            for coarse, fine in zip(level.shape, source.shape, strict=True)
        )
        step = (level.shards or level.chunks)[0]
        for start in range(0, len(first), step):
            level[start : start + step] = source.oindex[first[start : start + step], *others]


def _coarser(root: Any, name: str) -> Iterator[Any]:
    """OME, GeoZarr and ndpyramid all mark the group whose children are the levels."""
    parts, shape = name.strip("/").split("/"), root[name].shape
    for depth in range(len(parts)):
        group = root["/".join(parts[:depth])] if depth else root
        if "multiscales" in {**group.attrs, **group.attrs.get("ome", {})}:
            for child in group:
                level = group.get("/".join([child, *parts[depth + 1 :]]))
                is_alike = isinstance(level, zarr.Array) and level.ndim == len(shape)
                if is_alike and level.shape != shape and np.less_equal(level.shape, shape).all():
                    yield level
