"""Recognises a map of classes that nothing declares, and fills it without blending."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from jaxtyping import Bool, Shaped

from pltd_jax.data.possible import KEPT_LEVELS, Tally

Band = Shaped[np.ndarray, "height width frames"]
BandMask = Bool[np.ndarray, "height width frames"]

LEAST_MEAN_COUNT = 20  # entries a code; a tiny image has few values whatever it shows
MOST_SPECKLED_CODES = 16
JUMPS = 0.2  # the share of borders that skip a code, which no smooth amount reaches
STRAY_JUMPS = 0.01  # and the share up to which a code between two others always parts them


def kind_of(
    tally: Tally, parts: Iterable[tuple[Band, BandMask]]
) -> Literal["amounts", "ordered codes", "classes"]:
    """Codes are a few whole numbers, which lie in flat patches or jump about as no amount does.

    `parts` are the band's strips with their observed entries, and are read only in case of doubt.
    """
    codes, count = tally.levels, len(tally.levels)
    if not 2 <= count <= min(KEPT_LEVELS, tally.total / LEAST_MEAN_COUNT) or (codes % 1).any():
        return "amounts"
    pairs, in_frames = np.zeros((2, count, count)), set[tuple[int, int]]()
    for values, known in parts:
        ranks = np.searchsorted(codes, values)
        for frame in range(values.shape[2]):
            in_frames |= {(frame, rank) for rank in np.unique(ranks[..., frame][known[..., frame]])}
        for axis in 0, 1:
            own, seen = ranks.swapaxes(0, axis), known.swapaxes(0, axis)
            places = (own[:-1] * count + own[1:])[seen[:-1] & seen[1:]]
            pairs[axis] += np.bincount(places, minlength=count**2).reshape(count, count)
    pairs = pairs + pairs.swapaxes(1, 2)
    steps = np.abs(np.subtract.outer(range(count), range(count)))
    borders, richest = pairs[:, steps > 0].sum(), np.bincount([at for at, _ in in_frames]).max()
    if not borders or 2 * richest <= count:  # each frame has levels of its own
        return "amounts"
    alike = pairs.diagonal(axis1=1, axis2=2) / np.maximum(1, pairs.sum(axis=2))
    flat = np.median(alike, axis=1).min() > 0.5
    jumps, span = pairs[:, steps > 1].sum() / borders, float(codes[-1]) - float(codes[0])
    if flat:
        return "classes" if jumps > (STRAY_JUMPS if span >= count else JUMPS) else "ordered codes"
    is_mostly_one = tally.counts.max() > 0.8 * tally.total  # as showers are, in a dry scene
    is_speckled = jumps > JUMPS and count <= min(span / 2, MOST_SPECKLED_CODES)
    return "classes" if is_speckled and not is_mostly_one else "amounts"


def nearest_observed(values: Band, known: BandMask) -> Band:
    """In space and time, where one frame counts as one pixel."""
    from scipy import ndimage

    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return values[tuple(nearest)]
