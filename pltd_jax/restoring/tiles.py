"""Cuts a scene into overlapping tiles of one size, and weighs them for blending."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float64

from pltd_jax.data.scene import CELL, Patch, Scene
from pltd_jax.data.shapes import Window
from pltd_jax.errors import InputError

TILE_SIZE = 512  # pixels
SMALL_TILE, SMALLEST_TILE = 64, 32
TILE_ENTRIES = 2**24  # with many bands the tiles shrink, so that a fit stays under about 2 GB
KRIGED_ENTRIES = 2**23
OVERLAP = 32
# A fit can follow only so much change along a volume's third axis or a video's time.
SLAB, SLAB_OVERLAP = 12, 2


class Tile(NamedTuple):
    window: Window  # where its result is used
    context: Window  # what its fit sees: the window, or more if that holds too little


def tiles_with_gaps(
    scene: Scene, tile_size: int | None = None, kriged: bool = False
) -> Iterator[Tile]:
    """For kriging a series stays whole, and tiles shrink to fit gaps that are few and small."""
    if kriged and not tile_size and not fits_one_tile(scene, None):
        tile_size = _thriftiest_side(scene)
    for window in itertools.product(*_spans(scene, tile_size, kriged)):
        if cells_of(scene.census.wanted, window).any():
            patch = scene.patch(window)
            if patch.wanted.any():
                yield Tile(window, _context(scene, window, patch, kriged))


def fits_one_tile(scene: Scene, tile_size: int | None) -> bool:
    return all(len(spans) == 1 for spans in _spans(scene, tile_size, kriged=True))


def largest_side(scene: Scene, tile_size: int | None) -> int:
    """That a tile's window can have, whatever the scene's values are."""
    cuts = (_spans(scene, tile_size, kriged)[:2] for kriged in (False, True))
    return max(SMALL_TILE, *(spans[0].stop for cut in cuts for spans in cut))


def kriging_side(scene: Scene) -> int:
    return _longest_side(math.prod(scene.shape[2:]), KRIGED_ENTRIES)


def cells_of(cells: Bool[np.ndarray, "rows columns"], window: Window) -> Bool[np.ndarray, "..."]:
    return cells[tuple(slice(span.start // CELL, -(-span.stop // CELL)) for span in window[:2])]


def blend_weights(window: Window) -> Float64[np.ndarray, "height width *rest"]:
    """Positive everywhere, and falling towards each edge, so that neighbours fade in and out."""

    def ramp(span: slice) -> Float64[np.ndarray, " size"]:
        rising = np.minimum(1, (np.arange(span.stop - span.start) + 0.5) / OVERLAP) ** 2
        return np.minimum(rising, rising[::-1])

    return functools.reduce(np.multiply.outer, map(ramp, window))


def check_tile_size(tile_size: int | None) -> None:
    if tile_size is not None and tile_size < SMALLEST_TILE:
        raise InputError(f"the tile size must be at least {SMALLEST_TILE} pixels, not {tile_size}.")


def _spans(scene: Scene, tile_size: int | None, kriged: bool) -> list[list[slice]]:
    shape = scene.shape
    further = [[slice(0, size)] for size in shape[2:]]
    if scene.times is None and not kriged and (len(shape) == 4 or (scene.volume and further)):
        further[-1] = _cut(shape[-1], SLAB, SLAB_OVERLAP)
    bands = math.prod(spans[0].stop for spans in further)
    side = tile_size or _longest_side(bands, KRIGED_ENTRIES if kriged else TILE_ENTRIES)
    overlap = min(OVERLAP, side // 4)
    return [_cut(shape[0], side, overlap), _cut(shape[1], side, overlap), *further]


def _longest_side(bands: int, entries: int) -> int:
    return max(SMALLEST_TILE, min(TILE_SIZE, math.isqrt(entries // bands)))


def _thriftiest_side(scene: Scene) -> int:
    """Tiles that are far smaller, if they halve the work and no gap is wide."""
    from scipy import ndimage

    wanted, side = scene.census.wanted, kriging_side(scene)

    def work(side: int) -> int:
        windows = itertools.product(*_spans(scene, side, kriged=True)[:2])
        return sum((side + OVERLAP) ** 2 for window in windows if cells_of(wanted, window).any())

    if side <= SMALL_TILE or ndimage.binary_erosion(wanted, np.ones((4, 4))).any():
        return side
    return SMALL_TILE if 2 * work(SMALL_TILE) < work(side) else side


def _cut(length: int, longest: int, overlap: int) -> list[slice]:
    """The fewest equal spans, as short as the overlap allows."""
    count = max(1, math.ceil((length - overlap) / (longest - overlap)))
    size = math.ceil((length + (count - 1) * overlap) / count)
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]


def _context(scene: Scene, window: Window, patch: Patch, kriged: bool) -> Window:
    """Widens a window inside a large gap until it has seen all the bands that the scene has."""
    area, further = window[:2], window[2:]
    # Slices with no observed entry are interpolated, so a slab must have one beyond them.
    while further and not _anchored(scene, further):
        further = (*further[:-1], _widened(further[-1], scene.shape[-1], 1))
    if further != window[2:]:
        patch = scene.patch((*area, *further))
    # A date may be cloudy all round a tile. Then the tile's other dates stand in for it.
    dates: Any = -1 if scene.times is not None or (kriged and len(further) == 2) else ()
    needed = scene.census.live[further].any(axis=dates)
    while (patch.known.any(axis=(0, 1)).any(axis=dates) != needed).any():
        area = tuple(map(_widened, area, scene.shape, [TILE_SIZE // 4] * 2))
        patch = scene.patch((*area, *further))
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
