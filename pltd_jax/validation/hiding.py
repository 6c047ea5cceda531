"""Which clear entries are hidden. It sees the masks, and no value."""

import numpy as np
from jaxtyping import Bool, Float64, Int

Mask = Bool[np.ndarray, "height width bands dates"]
Days = Float64[np.ndarray, " dates"]

# Each fold is a fit. With more of them, the dates round a tested one are more as they really are.
CLOUD_FOLDS, DATE_FOLDS = 2, 3
TRIES = 20
LEAST, MOST = 0.02, 0.9  # of a date's clear entries that a moved cloud covers


def under_clouds(known: Mask, gaps: Mask, days: Days, seed: int) -> list[Mask]:
    """Each date with clear entries gets the gaps of a partly clear one, turned over and moved."""
    rng, live = np.random.default_rng(seed), known.any(axis=(0, 1))
    shapes = gaps & live
    if len(days) > 1:  # what no date shows, as land in a sea, is no cloud
        shapes &= known.any(axis=3, keepdims=True)
    donors, hidden = np.flatnonzero(shapes.any(axis=(0, 1, 2))), np.zeros_like(known)
    turns = _turns(known, days)
    # A gap at an end of the series is harder than any real one, unless that end has some.
    ends = np.isin(turns, (0, turns.max())) & (turns.max() > 2) & ~shapes.any(axis=(0, 1, 2))
    for frame in np.flatnonzero((turns >= 0) & ~ends) if donors.size else ():
        clear = known[..., frame]
        for _ in range(TRIES):
            down, across = rng.choice([-1, 1], 2)
            cloud = shapes[::down, ::across, :, rng.choice(donors)]
            cloud = np.roll(cloud, rng.integers(cloud.shape[:2]), (0, 1)) & clear
            if 0 < cloud.sum() <= MOST * clear.sum():
                hidden[..., frame] = cloud
                if cloud.sum() >= LEAST * clear.sum():
                    break
    return _folds(hidden, turns, CLOUD_FOLDS)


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
