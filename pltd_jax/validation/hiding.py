"""Which clear entries are hidden. It sees the masks, and no value."""

import numpy as np
from jaxtyping import Bool, Float64, Int

Mask = Bool[np.ndarray, "height width bands dates"]
Days = Float64[np.ndarray, " dates"]

# Each fold is a fit. With more of them, the dates round a tested one are more as they really are.
CLOUD_FOLDS, DATE_FOLDS = 2, 3
TRIES = 20
ROOM = 2000  # clear pixels on the partly clear dates; with fewer, all dates are tested
LEAST = 0.02  # of a date's clear entries that a moved cloud should cover


def under_clouds(known: Mask, gaps: Mask, days: Days, seed: int) -> list[Mask]:
    """Each partly clear date gets the gaps of such a date too, turned over and moved."""
    rng, live = np.random.default_rng(seed), known.any(axis=(0, 1))
    shapes = gaps & live
    if len(days) > 1:  # what no date shows, as land in a sea, is no cloud
        shapes &= known.any(axis=3, keepdims=True)
    donors, hidden = np.flatnonzero(shapes.any(axis=(0, 1, 2))), np.zeros_like(known)
    if not donors.size:
        return []
    turns, counts = _turns(known, days), known.sum(axis=(0, 1, 2))
    # A sliver of clear pixels is far harder to fill from, so none is left where the data has none.
    cloudiest = np.percentile(counts, 25, weights=shapes.sum((0, 1, 2)), method="inverted_cdf")
    most = counts - np.minimum(counts / 2, cloudiest)
    # The error depends on a date's neighbours, so it is tested on the dates that have the gaps.
    have_room = known[..., donors].any(axis=2).sum() >= ROOM
    for frame in donors if have_room else np.flatnonzero(turns >= 0):
        clear = known[..., frame]
        for _ in range(TRIES):
            down, across = rng.choice([-1, 1], 2)
            cloud = shapes[::down, ::across, :, rng.choice(donors)]
            cloud = np.roll(cloud, rng.integers(cloud.shape[:2]), (0, 1)) & clear
            if 0 < cloud.sum() <= most[frame]:
                hidden[..., frame] = cloud
                if cloud.sum() >= LEAST * counts[frame]:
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
