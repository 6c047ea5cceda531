"""What a user would do without this package: a straight line in time."""

import numpy as np
from jaxtyping import Float32

from pltd_jax.validation.hiding import Days, Mask

Stack = Float32[np.ndarray, "height width bands dates"]

NAME = "interpolation"


def interpolated(values: Stack, known: Mask, days: Days) -> Stack:
    """Level beyond a pixel's first and last clear dates. One with none gets its band's mean."""
    order, count = np.argsort(days, kind="stable"), len(days)
    values, known, days = np.where(known, values, 0)[..., order], known[..., order], days[order]
    frames = np.arange(count, dtype=np.int16)
    before = np.maximum.accumulate(np.where(known, frames, -1), axis=3)
    after = np.minimum.accumulate(np.where(known, frames, count)[..., ::-1], axis=3)[..., ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == count, before, after)
    before, after = before.clip(0, count - 1), after.clip(0, count - 1)
    span = days[after] - days[before]
    share = ((days - days[before]) / np.where(span > 0, span, np.inf)).astype(np.float32)
    first, last = (np.take_along_axis(values, at, axis=3) for at in (before, after))
    means = values.sum((0, 1, 3), float) / np.maximum(1, known.sum((0, 1, 3)))
    line = np.where(
        known.any(axis=3, keepdims=True), first + share * (last - first), means[:, None]
    )
    return line[..., np.argsort(order)].astype(np.float32)
