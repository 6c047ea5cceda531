"""Finds observed values that cannot be data: hot pixels, and nodata that nobody declared.

One of them would set the scale and the covariances of a whole fit. Glint, stars and fires are told
apart by what is near them: bright neighbours, or a tail of other bright things.
"""

import re

import numpy as np
from jaxtyping import Bool, Float64, Shaped

from pltd_jax.data.shapes import Image, ImageMask

SAMPLE = 20_000  # pixels that give a band's usual range
LEAST_ENTRIES = 30  # of a band, to have a usual range at all
TAIL = 0.002  # the share beyond each end of it
# An entry's size is its distance from the middle of that range, in half ranges. An outlier is
# so many times the size of the next:
JUMP, JUMP_IN_A_TAIL, JUMP_DESPITE_NEIGHBOURS = 2, 10, 1000
LONG_TAIL = 10  # entries
REACH, HALO = 2, 0.03  # pixels; the share of its size that a real thing's neighbour has
NODATA_BELOW, NODATA_ABOVE = 0.5, 3  # in ranges of the other values; glint lies above


def outliers_in(data: Image, known: ImageMask, is_series: bool = False) -> ImageMask:
    """The dates of a series are judged together, band by band."""
    bands = 1 if data.ndim == 2 or (is_series and data.ndim == 3) else data.shape[2]
    stack, seen = (array.reshape(*data.shape[:2], bands, -1) for array in (data, known))
    outlying, (middle, half) = np.zeros_like(seen), np.full((2, bands, 1), np.inf)
    step = max(1, round((data.size / bands / SAMPLE) ** 0.5))
    with np.errstate(over="ignore", invalid="ignore"):
        for band in range(bands):
            values, clear = stack[:, :, band].copy(), seen[:, :, band].copy()
            for nodata in undeclared_nodata(values[clear]):
                outlying[:, :, band] |= clear & (values == nodata)
                clear &= values != nodata
            sample = values[::step, ::step][clear[::step, ::step]]
            sample = np.sort(sample if len(sample) > SAMPLE / 10 else values[clear]).astype(float)
            if len(sample) >= LEAST_ENTRIES:
                low, high = sample[(beyond := 2 + int(TAIL * len(sample)))], sample[-1 - beyond]
                middle[band], half[band] = low / 2 + high / 2, high / 2 - low / 2
        # A band that is nearly constant may vary as much as a small part of the others' range.
        widest = half.max(initial=0, where=np.isfinite(half))
        half = np.maximum(half, 1e-3 * widest if widest else np.abs(middle) + 1)
        beyond = seen & ~outlying & ((stack > middle + half) | (stack < middle - half))
        entries = np.unravel_index(np.flatnonzero(beyond), beyond.shape)
        sizes = np.abs(stack[entries] - middle[entries[2], 0]) / half[entries[2], 0]
        outlying[entries] = _lone_giants(np.stack(entries[:2], axis=1), sizes)
    return outlying.reshape(known.shape)


def undeclared_nodata(values: Shaped[np.ndarray, " entries"]) -> list[float]:
    """Ends such as -9999 or 65535 that lie far from all other values, however often they occur."""
    found = []
    for end in (values.min(), values.max()) if len(values) else ():
        usual = re.fullmatch(r"-?9{3,}(\.0|\.9+)?|-3276[78](\.0)?|(32767|65535)(\.0)?", str(end))
        if (usual or abs(float(end)) > 2e9) and len(rest := values[values != end]):
            low, high = float(rest.min()), float(rest.max())
            apart = max((low - float(end)) / NODATA_BELOW, (float(end) - high) / NODATA_ABOVE)
            if apart > high - low > 0:
                found.append(end)
    return found


def _lone_giants(
    pixels: Shaped[np.ndarray, "entries 2"], sizes: Float64[np.ndarray, " entries"]
) -> Bool[np.ndarray, " entries"]:
    """Of the entries beyond the usual range."""
    ladder = np.append(1, np.sort(sizes))
    tail = np.arange(len(sizes)) - np.searchsorted(ladder[1:], JUMP)  # bright ones below each
    jumps = ladder[1:] >= ladder[:-1] * np.where(tail < LONG_TAIL, JUMP, JUMP_IN_A_TAIL)
    if not jumps.any():
        return np.zeros(len(sizes), bool)
    floor = ladder[jumps.argmax()]
    giants = sizes > floor
    for index in np.flatnonzero(giants & (sizes < JUMP_DESPITE_NEIGHBOURS * floor)):
        apart = np.abs(pixels - pixels[index]).max(axis=1)
        giants[index] = not ((apart > 0) & (apart <= REACH) & (sizes > HALO * sizes[index])).any()
    return giants
