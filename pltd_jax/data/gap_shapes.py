"""What gaps are like. The masks are height x width x bands x dates, of NumPy or of JAX."""

from typing import Any

import numpy as np
from jaxtyping import Bool


def is_joined(gaps: Any, observed: Any, axis: int) -> Any:
    """Whether a gap's neighbour along the axis is observed clearly less often than by chance."""
    rate = observed.sum() / (observed.sum() + gaps.sum())
    gap, seen = gaps.swapaxes(0, axis), observed.swapaxes(0, axis)
    return (gap[:-1] & seen[1:]).sum() < 0.7 * rate * gap[:-1].sum()


def are_areas(gaps: Any, observed: Any) -> Any:
    """Whether the gaps are mostly clouds, stripes or holes: runs of pixels that lack all bands."""
    gaps, clear = gaps & observed.any(axis=(0, 1)), observed.any(axis=2)
    whole = gaps & ~clear[:, :, None]
    joined = is_joined(whole.any(axis=2), clear, 0) | is_joined(whole.any(axis=2), clear, 1)
    return joined & (whole.sum() > gaps.sum() / 2)


def are_lone(
    gaps: Bool[np.ndarray, "height width"], clear: Bool[np.ndarray, "height width"]
) -> bool:
    """Whether each of these pixels has a clear one at its side. For NumPy only."""
    around = np.pad(clear, 1)
    beside = around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]
    return not (gaps & ~beside).any()
