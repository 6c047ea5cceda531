"""Cuts a scene into overlapping tiles of one size, and weighs them for blending."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from pltd_jax.data.shapes import Window
from pltd_jax.errors import InputError
from pltd_jax.io.scenes.scene import Scene

TILE_SIZE = 512  # pixels
SMALLEST_TILE = 32
TILE_ENTRIES = 2**24  # with many bands the tiles shrink, so that a fit stays under about 2 GB
OVERLAP = 32
# A fit can follow only so much change along a volume's third axis or a video's time.
SLAB, SLAB_OVERLAP = 12, 2


class Tile(NamedTuple):
    window: Window  # where its result is used
    context: Window  # what its fit sees: the window, or more if that holds too little


def tiles_with_gaps(scene: Scene, tile_size: int | None = None) -> Iterator[Tile]:
    for window in itertools.product(*_spans(scene, tile_size)):
        if scene.patch(window).wanted.any():
            yield Tile(window, _context(scene, window))


def blend_weights(window: Window) -> Float64[np.ndarray, "height width *rest"]:
    """Positive everywhere, and falling towards each edge, so that neighbours fade in and out."""

    def ramp(span: slice) -> Float64[np.ndarray, " size"]:
        rising = np.minimum(1, (np.arange(span.stop - span.start) + 0.5) / OVERLAP) ** 2
        return np.minimum(rising, rising[::-1])

    return functools.reduce(np.multiply.outer, map(ramp, window))


def check_tile_size(tile_size: int | None) -> None:
    if tile_size is not None and tile_size < SMALLEST_TILE:
        raise InputError(f"the tile size must be at least {SMALLEST_TILE} pixels, not {tile_size}.")


def _spans(scene: Scene, tile_size: int | None) -> list[list[slice]]:
    shape = scene.shape
    further = [[slice(0, size)] for size in shape[2:]]
    if len(shape) == 4 or (scene.volume and further):
        further[-1] = _cut(shape[-1], SLAB, SLAB_OVERLAP)
    bands = math.prod(spans[0].stop for spans in further)
    side = tile_size or max(SMALLEST_TILE, min(TILE_SIZE, math.isqrt(TILE_ENTRIES // bands)))
    overlap = min(OVERLAP, side // 4)
    return [_cut(shape[0], side, overlap), _cut(shape[1], side, overlap), *further]


def _cut(length: int, longest: int, overlap: int) -> list[slice]:
    """The fewest equal spans, as short as the overlap allows."""
    count = max(1, math.ceil((length - overlap) / (longest - overlap)))
    size = math.ceil((length + (count - 1) * overlap) / count)
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]


def _context(scene: Scene, window: Window) -> Window:
    """Widens a window inside a large gap until it has seen all the bands that the scene has."""
    area, further = window[:2], window[2:]
    # Slices with no observed entry are interpolated, so a slab must have one beyond them.
    while further and not _anchored(scene, further):
        further = (*further[:-1], _widened(further[-1], scene.shape[-1], 1))
    needed = scene.census.live[further]
    while (scene.patch((*area, *further)).known.any(axis=(0, 1)) != needed).any():
        area = tuple(map(_widened, area, scene.shape, [TILE_SIZE // 4] * 2))
    return *area, *further


def _anchored(scene: Scene, further: Window) -> bool:
    """Whether both ends of a slab are observed, or are the scene's own ends."""
    live, span = np.atleast_2d(scene.census.live), further[-1]
    ends_seen = (
        span.start == 0 or live[:, span.start].any(),
        span.stop == scene.shape[-1] or live[:, span.stop - 1].any(),
    )
    return all(ends_seen) and bool(live[:, span].any())


def _widened(span: slice, length: int, margin: int) -> slice:
    return slice(max(0, span.start - margin), min(length, span.stop + margin))
