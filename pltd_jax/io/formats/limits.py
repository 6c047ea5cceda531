"""A valid range as stored values, whether the file gave it in those or in physical units."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pltd_jax.data.possible import Values

Limits = tuple[float, float]

UNLIMITED = -math.inf, math.inf
FEW_CODES = 10  # more distinct values than this beyond a range are data, and no marks of gaps


def stored_limits(
    given: Sequence[Any],
    dtype: np.dtype[Any],
    scale: float,
    offset: float,
    sample: Callable[[], Values] | None = None,
) -> Limits:
    """Of packed integers. By CF, a limit of their own type is stored, and a float is physical.

    Files break that rule with whole numbers of other types, so there `sample` settles it. Without
    one, the wider reading holds, since a range that is too narrow would have good values replaced.
    """

    def packed(limit: Any) -> float:
        return round((float(limit) - offset) / scale) if math.isfinite(limit) else limit * scale

    finite = [limit for limit in given if math.isfinite(limit)]
    physical, stored = _ordered(map(packed, given)), _ordered(each.item() for each in given)
    if all(limit.dtype == dtype for limit in finite):
        return stored
    if any(limit % 1 for limit in finite):
        mixed = (each.item() if each.dtype == dtype else packed(each) for each in given)
        stored = _ordered(mixed)
    fits = all(np.iinfo(dtype).min <= packed(limit) <= np.iinfo(dtype).max for limit in finite)
    has_floats = any(limit.dtype.kind == "f" for limit in finite)
    if sample is None:
        wider = min(stored[0], physical[0]), max(stored[1], physical[1])
        return wider if fits or has_floats else stored
    usual, other = (physical, stored) if has_floats and fits else (stored, physical)
    levels = np.unique(sample())
    held = [int(np.sum((levels >= low) & (levels <= high))) for low, high in (usual, other)]
    return other if held[1] > held[0] + min(FEW_CODES, 2 * held[0]) else usual


def _ordered(limits: Any) -> Limits:
    low, high = sorted(limits)
    return low, high
