"""Learns on held-out entries to tell an error's size from signs that need no truth."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from pltd_jax.core.holdout import HeldOut
from pltd_jax.data.uncertainty import NINETY_PERCENT
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import blurred, distances, shifted
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Index, Scalar, Tensor

Signs = Float[Array, " signs"]

FLOOR = 1e-8  # squares below this, on the scale of 0 to 1, count as none
# In pixels, each with the weight of the next wider mean, which stands in where nothing is clear.
TEXTURE_RADII = ((16, 0.03), (5, 0.1), (1.5, 0.2))
KRIGING_SLOPES = (1, 0.6, 0.6, 0.6)  # what the signs are expected to count
RIDGE, RIDGE_AN_ENTRY = 10.0, 0.05
DEEPER = 2  # how far the logarithm of kriging's variance is trusted beyond what was held out
# A few large errors widen every interval. Those that cover more are narrowed, but only so far.
MOST_COVERED, LEAST_LEVEL = 0.93, 0.7


class Drafts(NamedTuple):
    """One restoration as it took shape, from 0 to 1. Where its stages disagree, it is unsure."""

    observed: Bool[Array, "height width bands"]
    final: Tensor
    smooth: Tensor | None = None
    fitted: Tensor | None = None
    variance: Tensor | None = None  # kriging's own, which stands for those two


class ErrorModel(NamedTuple):
    """The logarithm of the expected squared error is linear in the signs, within their range."""

    level: Scalar
    slopes: Signs
    lowest: Signs
    highest: Signs
    ceiling: Scalar  # of that logarithm

    @staticmethod
    @single_precision()
    @jit(light_below=4e6)
    def of(trial: Drafts, held: HeldOut) -> "ErrorModel":
        def quantile(values: Array, share: float) -> Array:
            return jnp.nanquantile(jnp.where(held.real, values, jnp.nan), share, axis=-1)

        signs = jnp.stack([held.at(jnp.broadcast_to(s, trial.final.shape)) for s in _signs(trial)])
        errors, kriged = (
            jnp.square(held.values - held.at(trial.final)) + FLOOR,
            trial.variance is not None,
        )
        lowest = signs.min(axis=1, where=held.real, initial=jnp.inf)
        highest = signs.max(axis=1, where=held.real, initial=-jnp.inf)
        expected, ridge = 0 * lowest, jnp.float32(RIDGE)
        if kriged:  # the errors of one area are alike, so they are far less evidence than they seem
            highest = quantile(signs, 0.995).at[0].add(DEEPER)
            expected, ridge = jnp.array(KRIGING_SLOPES), RIDGE_AN_ENTRY * held.real.sum()
        signs = signs.T.clip(lowest, highest)
        slopes = _log_linear_fit(signs, errors, held.real, expected, ridge)
        # The fit follows the typical entry, but the total lies in the few worst: match that.
        shape = jnp.exp(signs @ slopes)
        level, ceiling = errors.sum(where=held.real) / shape.sum(where=held.real), jnp.float32(0)
        typical = quantile(errors / shape, 0.9 if kriged else MOST_COVERED) / NINETY_PERCENT**2
        if kriged:  # one odd area can sway the total, but not a quantile
            level, ceiling = jnp.sqrt(level) * jnp.sqrt(typical), jnp.log(quantile(errors, 0.98))
        else:
            level = typical.clip(LEAST_LEVEL * level, level)
        learned = ErrorModel(jnp.log(level), slopes, lowest, highest, ceiling)
        spread = jnp.log(trial.final.var(where=trial.observed) + FLOOR)
        nothing = jnp.zeros_like(slopes)
        untested = ErrorModel(spread, nothing, nothing, nothing, spread)
        return jax.lax.cond(held.real.any(), lambda: learned, lambda: untested)

    @single_precision()
    @jit(light_below=4e6)
    def squared(self, drafts: Drafts) -> Tensor:
        logarithm = jnp.full(drafts.final.shape, self.level)
        for slope, low, high, sign in zip(*self[1:4], _signs(drafts), strict=True):
            logarithm += slope * sign.clip(low, high)
        return jnp.exp(jnp.minimum(logarithm, self.ceiling))


def _log_linear_fit(
    signs: Float[Array, "entries signs"],
    errors: Float[Array, " entries"],
    real: Array,
    expected: Signs,
    ridge: Scalar,
) -> Signs:
    """The slopes of the log-variance under which the errors are most probable: damped Newton."""
    centred = signs - signs.mean(axis=0, where=real[:, None])
    design = jnp.column_stack([jnp.ones(len(signs)), centred]) * real[:, None]
    start = jnp.append(jnp.log(errors.mean(where=real)), expected)
    pull = 2 * ridge * (jnp.arange(len(start)) > 0)

    def step(_: Index, weights: Array) -> Array:
        ratio = errors * jnp.exp(-(design @ weights).clip(-50, 50))
        slope = (1 - ratio) @ design + pull * (weights - start)
        bend = design.T * jnp.maximum(ratio, 0.5) @ design + jnp.diag(pull)
        return weights - jnp.linalg.solve(bend, slope)

    return jax.lax.fori_loop(0, 40, step, start)[1:]


def _signs(drafts: Drafts) -> Iterator[Tensor]:
    observed, final, smooth, fitted, variance = drafts
    detail = sum((shifted(final, 1, axis) - shifted(final, -1, axis)) ** 2 for axis in (0, 1))
    if variance is not None:
        return _of_kriging(variance, observed.astype(jnp.float32), jnp.asarray(detail))
    return _of_scattered_gaps(
        observed, final, [jnp.asarray(fitted), jnp.asarray(smooth)], jnp.asarray(detail) / 4
    )


def _of_kriging(variance: Tensor, clear: Tensor, detail: Tensor) -> Iterator[Tensor]:
    """Logarithms of kriging's variance, and of how much more texture there is ever nearer.

    A fill is smooth deep in a cloud just where it errs most, so only clear pixels show texture.
    """
    yield jnp.log(blurred(variance * (1 - clear), 2) / (blurred(1 - clear, 2) + 1e-6) + FLOOR)
    weight = jnp.minimum(1, 2 * blurred(clear, 1.5)) ** 2 + 1e-6
    wider = (weight * detail).sum(axis=(0, 1)) / weight.sum(axis=(0, 1)) + FLOOR
    for radius, trust in TEXTURE_RADII:
        nearer = (blurred(weight * detail, radius) + trust * wider) / (
            blurred(weight, radius) + trust
        )
        yield jnp.log(nearer / wider)
        wider = nearer


def _of_scattered_gaps(
    observed: Array, final: Tensor, earlier: list[Tensor], detail: Tensor
) -> Iterator[Tensor]:
    """Logarithms of the local detail, of the stages' disagreement, and of the lack of data."""
    bends = (shifted(final, 1, axis) + shifted(final, -1, axis) - 2 * final for axis in (0, 1))
    grain, density = jnp.add(*map(jnp.square, bends)), observed.mean(axis=2, keepdims=True)
    squares = (detail, 0.7), (detail.mean(axis=2, keepdims=True), 3), (grain, 1.5), (grain, 6)
    moves = zip(((final - each) ** 2 for each in earlier), (1.5, 0.7), strict=True)
    for each, radius in *squares, *moves:
        yield jnp.log(blurred(each, radius) + FLOOR)
    yield jnp.log(grain.mean(axis=(0, 1)) + FLOOR)
    yield jnp.log(jnp.maximum(distances(observed, 32), 1))
    yield jnp.log1p(observed.sum(axis=2, keepdims=True) - observed)
    yield jnp.log(blurred(density, 1.5) + 0.1 * density.mean())
