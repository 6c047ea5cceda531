"""What the gaps of an observation are like, which decides how they are best filled."""

from typing import Any

import numpy as np
from jaxtyping import Bool

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import CubeMask

FrameMask = Bool[np.ndarray, "height width frames"]

FEW_GAPS = 0.001  # of the entries


def company(observation: Observation) -> float:
    """How many bands are observed at the pixel of an average gap: 0 if whole pixels are missing."""
    seen = observation.observed.sum(axis=2)
    gaps = observation.gaps.sum(axis=2)
    return float(np.average(seen, weights=gaps)) if gaps.any() else 0.0


def clumping(observation: Observation) -> float:
    """How far an empty pixel is from an observed one, over how far scattered ones would be."""
    from scipy import ndimage

    empty = ~observation.observed.any(axis=2)
    wanted = empty & observation.gaps.any(axis=2)
    if not wanted.any():
        return 0.0
    scattered = max(1.0, 0.5 * np.sqrt(1 + wanted.sum() / (~empty).sum()))
    return float(ndimage.distance_transform_edt(empty)[wanted].mean() / scattered)


def share_missing(observation: Observation) -> float:
    gaps = np.count_nonzero(observation.gaps)
    return float(gaps / (gaps + np.count_nonzero(observation.observed)))


def are_areas(observation: Observation) -> bool:
    """Whether the gaps are mostly clouds, stripes or holes: runs of pixels that lack all bands."""
    clear = by_frame(observation, observation.observed)
    empty = by_frame(observation, observation.gaps) & ~clear
    entries = empty.sum(axis=(0, 1)) @ np.unique(observation.frames, return_counts=True)[1]
    return bool(entries > observation.gaps.sum() / 2 and {0, 1} & set(joined_axes(empty, clear)))


def calls_for_kriging(observation: Observation) -> bool:
    """True of all but scattered gaps in one image, which are the papers' test."""
    has_more = observation.times is not None or observation.reference is not None
    return has_more or 0 < share_missing(observation) < FEW_GAPS or are_areas(observation)


def by_frame(observation: Observation, mask: CubeMask) -> FrameMask:
    """Where any band of a frame is marked; for the frames that have an observed entry."""
    frames = observation.frames
    return np.stack([mask[..., frames == frame].any(axis=2) for frame in np.unique(frames)], axis=2)


def joined_axes(gaps: CubeMask, observed: CubeMask) -> list[int]:
    """The axes along which a gap's neighbour is observed clearly less often than by chance."""
    rate = observed.sum() / (observed.sum() + gaps.sum())

    def is_joined(axis: int) -> bool:
        gap, seen = (np.moveaxis(mask, axis, 0) for mask in (gaps, observed))
        return bool((gap[:-1] & seen[1:]).sum() < 0.7 * rate * gap[:-1].sum())

    return list(filter(is_joined, range(3)))


def is_joined(gaps: Any, observed: Any, axis: int) -> Any:
    """Whether a gap's neighbour along the axis is observed clearly less often than by chance."""
    rate = observed.sum() / (observed.sum() + gaps.sum())
    gap, seen = gaps.swapaxes(0, axis), observed.swapaxes(0, axis)
    return (gap[:-1] & seen[1:]).sum() < 0.7 * rate * gap[:-1].sum()


def are_clouds(gaps: Any, observed: Any) -> Any:
    """Whether the gaps are mostly clouds, stripes or holes: runs of pixels that lack all bands."""
    gaps, clear = gaps & observed.any(axis=(0, 1)), observed.any(axis=2)
    whole = gaps & ~clear[:, :, None]
    joined = is_joined(whole.any(axis=2), clear, 0) | is_joined(whole.any(axis=2), clear, 1)
    return joined & (whole.sum() > gaps.sum() / 2)
