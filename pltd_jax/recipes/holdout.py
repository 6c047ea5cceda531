"""Chooses observed entries to hide, in the shapes of the real gaps.

Unlike `core.holdout`, it takes whole connected pieces, which cannot be traced. A change to what it
draws would orphan the trials' features in every cache.
"""

import numpy as np
from jaxtyping import Int

from pltd_jax.data.gap_shapes import are_areas, is_joined
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import CubeMask

ENOUGH_PIECES = 6000
TOO_FEW_ENTRIES = 200
SHIFTS = 30
LONGEST_PIECE = 64  # pixels; one vast gap would be one sample


def held_out(observation: Observation, seed: int) -> CubeMask:
    """Pieces of shifted copies of the gaps: single entries, pixels, stripes or holes."""
    rng, aside = np.random.default_rng(seed), observation.set_aside
    # An outlier must not change which pieces are drawn.
    observed, gaps = observation.observed | aside, observation.gaps & ~aside
    extremes, frames = _extremes(observation), np.unique(observation.frames, return_inverse=True)[1]
    stacks = map(observation.as_stack, (observation.gaps, observation.observed))
    if not (frames.any() and are_areas(*stacks)):
        joined = [axis for axis in range(3) if is_joined(gaps, observed, axis)]
        return _copies(gaps, observed, ~extremes, joined, (0, 1), rng) & ~aside
    # A cloud hides all the bands of one date, and a copy of it may fall on any other.
    clear, cloudy, kept = (
        np.stack([mask[..., frames == frame].any(axis=2) for frame in np.unique(frames)], axis=2)
        for mask in (observed, gaps, extremes)
    )
    return (
        _copies(cloudy & ~clear, clear, ~kept, [0, 1], (0, 1, 2), rng)[..., frames]
        & observation.observed
    )


def _copies(
    gaps: CubeMask,
    observed: CubeMask,
    allowed: CubeMask,
    joined: list[int],
    axes: tuple[int, ...],
    rng: np.random.Generator,
) -> CubeMask:
    # Where little is missing, hiding more costs the trial little.
    allowance, free = int((0.1 + 0.1 * observed.mean()) * observed.sum()), observed & allowed
    held, pieces_left = np.zeros_like(observed), ENOUGH_PIECES
    for _ in range(SHIFTS):
        shifted = np.roll(gaps, tuple(rng.integers(gaps.shape[: len(axes)])), axes)
        pieces = _pieces(shifted & free & ~held, joined)
        sizes = np.bincount(pieces.ravel())
        order = 1 + rng.permutation(len(sizes) - 1)[:pieces_left]
        taken = order[np.cumsum(sizes[order]) <= allowance - held.sum()]
        held |= np.isin(pieces, taken)
        pieces_left -= len(taken)
        if not pieces_left or held.sum() > 0.9 * allowance:
            break
    if held.sum() < min(TOO_FEW_ENTRIES, allowance / 2):  # hardly any gaps to copy
        held |= free & (rng.random((*held.shape[:2], 1)) < 0.1)
    return held


def _extremes(observation: Observation) -> CubeMask:
    """A pixel with each band's least value, and one with its largest: they fix the scaling."""
    bands = observation.shape[2]
    values = np.where(observation.observed, observation.values, np.nan).reshape(-1, bands)
    extremes = np.zeros(values.shape, bool)
    extremes[np.nanargmin(values, axis=0)] = extremes[np.nanargmax(values, axis=0)] = True
    return extremes.reshape(observation.shape)


def _pieces(mask: CubeMask, joined: list[int]) -> Int[np.ndarray, "height width bands"]:
    """Numbers the connected parts of a mask from 1."""
    from scipy import ndimage

    links = np.zeros((3, 3, 3), bool)
    for axis in joined:
        np.moveaxis(links, axis, 0)[:, 1, 1] = True
    pieces, count = np.zeros(mask.shape, np.int32), 0
    for top in range(0, mask.shape[0], LONGEST_PIECE):
        for left in range(0, mask.shape[1], LONGEST_PIECE):
            block = np.s_[top : top + LONGEST_PIECE, left : left + LONGEST_PIECE]
            labels, found = ndimage.label(mask[block], links)
            pieces[block], count = np.where(labels, labels + count, 0), count + found
    return pieces
