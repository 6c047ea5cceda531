"""Which clear entries are hidden. It sees the masks, and no value."""

import numpy as np
from jaxtyping import Bool, Float64, Int

Mask = Bool[np.ndarray, "height width bands dates"]
Frame = Bool[np.ndarray, "height width bands"]
Days = Float64[np.ndarray, " dates"]

# Each fold is a fit. With more of them, the dates round a tested one are more as they really are.
CLOUD_FOLDS, DATE_FOLDS = 2, 3
TRIES = 20
ROOM = 2000  # clear pixels on the partly clear dates; with fewer, all dates are tested
SHARE, MOST = 0.6, 0.7  # of a date's clear entries that a moved cloud should cover, and may


def under_clouds(known: Mask, gaps: Mask, days: Days, seed: int) -> list[Mask]:
    """Each partly clear date gets the gaps of such a date too, turned over and moved."""
    rng, live = np.random.default_rng(seed), known.any(axis=(0, 1))
    shapes = gaps & live
    if len(days) > 1:  # what no date shows, as land in a sea, is no cloud
        shapes &= known.any(axis=3, keepdims=True)
    donors, hidden = np.flatnonzero(shapes.any(axis=(0, 1, 2))), np.zeros_like(known)
    if not donors.size:
        return []

    def moved() -> Frame:
        down, across = rng.choice([-1, 1], 2)
        cloud = shapes[::down, ::across, :, rng.choice(donors)]
        return np.roll(cloud, rng.integers(cloud.shape[:2]), (0, 1))

    # The error depends on a date's neighbours, so it is tested on the dates that have the gaps.
    turns, have_room = _turns(known, days), known[..., donors].any(axis=2).sum() >= ROOM
    for frame in donors if have_room else np.flatnonzero(turns >= 0):
        clear = known[..., frame]
        # With equal shares, chance does not decide which dates count the most.
        count = clear.sum()
        tries = [moved() & clear for _ in range(TRIES)]
        cloud = tries[np.abs(np.sum(tries, axis=(1, 2, 3)) - SHARE * count).argmin()]
        hidden[..., frame] = _pieces_of(cloud, MOST * count, rng)
    return _folds(hidden, turns, CLOUD_FOLDS)


def _pieces_of(cloud: Frame, most: float, rng: np.random.Generator) -> Frame:
    """As many of its connected pieces as hold no more entries than that."""
    from scipy import ndimage

    labels, count = ndimage.label(cloud.any(axis=2))
    order, sizes = 1 + rng.permutation(count), np.bincount(labels.ravel(), cloud.sum(2).ravel())
    return cloud & np.isin(labels, order[np.cumsum(sizes[order]) <= most])[..., None]


def on_whole_dates(known: Mask, days: Days) -> list[Mask]:
    """All but the first and the last with clear entries, which would be extrapolated."""
    turns = _turns(known, days)
    return _folds(known & (turns > 0) & (turns < turns.max()), turns, DATE_FOLDS)


def _turns(known: Mask, days: Days) -> Int[np.ndarray, " dates"]:
    """Each frame's rank among the days that have clear entries; -1 if it has none."""
    live = known.any(axis=(0, 1, 2))
    return np.where(live, np.searchsorted(np.unique(days[live]), days), -1)


def _folds(hidden: Mask, turns: Int[np.ndarray, " dates"], count: int) -> list[Mask]:
    return [fold for n in range(count) if (fold := hidden & (turns % count == n)).any()]
