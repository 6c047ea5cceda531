"""Kriging with a covariance that is learned from the data: in space, between bands and in time.

`krige` is all of it. `learn` and `apply` are its halves, for a scene that learns on one part and
fills the others; they take a problem that is `as_series`, in the order of its dates.
"""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from pltd_jax.core.errors import Drafts, ErrorModel
from pltd_jax.core.holdout import HeldOut, hold_out
from pltd_jax.core.kriging import local
from pltd_jax.core.kriging.blocks import Weights
from pltd_jax.core.kriging.channels import Channels
from pltd_jax.core.kriging.references import is_related
from pltd_jax.core.kriging.stationary import Covariance, Effort, Stationary, stationary_fill
from pltd_jax.core.problem import Problem
from pltd_jax.core.series.dates import across_dates
from pltd_jax.core.series.process import Stack
from pltd_jax.core.series.screening import screen
from pltd_jax.core.series.sensors import Sensor
from pltd_jax.core.smooth import smooth_fill
from pltd_jax.data.gap_shapes import are_areas
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Scalar
from pltd_jax.presets import MOST_SCATTERED

__all__ = ["Kriged", "Learned", "Options", "apply", "is_related", "krige", "learn"]

ROUNDS, LAST_ROUNDS = 8, 3  # of learning; and once the held-out entries are back
DRAWS = 3  # for the standard errors
# With many channels, a tile's few steps leave its stationary fill rougher than its pilot's.
MANY_CHANNELS, LEAST_LOCAL_SHARE = 32, 0.7


class Kriged(NamedTuple):
    estimate: Float[Array, "*shape"]
    standard_error: Float[Array, "*shape"]  # 0 at the observed entries


class Learned(NamedTuple):
    covariances: tuple[Covariance, ...] | None = None
    local: Weights | None = None  # with several dates or a reference
    local_share: Scalar | float = 0.0


class Options(NamedTuple):
    draws: int = DRAWS
    brief: bool = False  # for a scene of many tiles
    depth: float = math.inf  # a bound on how far a gap lies from the data, in pixels
    # Where most entries are missing singly, draws would be mostly prior, and the smooth fill's
    # fixed spectrum does better than a learned one. None: the mask decides.
    fixed_spectrum: bool | None = None


@single_precision()
@functools.partial(jax.jit, static_argnames="trust")
def krige(problem: Problem, key: PRNGKeyArray, *, trust: bool = False) -> Kriged:
    """Fills clouds, stripes and empty dates, in the values' own units.

    In a series with times it does not learn from missed clouds, unless it is to `trust` the mask.
    """
    series = problem.as_series()
    order = jnp.argsort(jnp.asarray(series.times))
    names = "values", "observed", "outside", "weights", "band_means", "times"
    parts = jax.tree.map(
        lambda part: part[..., order], {name: getattr(series, name) for name in names}
    )
    series = replace(series, **parts)
    given, sensors = series, list[Sensor]()
    if problem.times is not None and not trust:
        suspect, weights = screen(series)
        series = replace(series, observed=series.observed & ~suspect, weights=weights).cleaned()
    if series.reference is not None and series.reference_times is not None:
        days = jnp.asarray(series.reference_times, jnp.float32)
        sensors.append(
            Sensor(jnp.reshape(series.reference, (*series.shape[:2], -1, len(days))), days)
        )
    if series.reference is not None:
        related = is_related(jnp.where(series.observed, series.values, jnp.nan), series.reference)
        series = replace(series, reference=jnp.where(related, series.reference, jnp.nan))
    held = hold_out(series, key)
    trial = replace(series, observed=series.observed & ~held).cleaned()
    learned, *drafts = learn(trial, series.values, held, key, Options())
    estimate, variance = apply(learned, series, key, Options(), LAST_ROUNDS)

    unit = 5 * Channels.of(series).deviations()[: math.prod(series.shape[2:])]

    def scaled(seen: Problem, estimate: Stack, variance: Stack) -> Drafts:
        flat = seen.merged()
        estimate, variance = estimate.reshape(flat.shape), variance.reshape(flat.shape)
        return Drafts(flat.observed, estimate / unit, variance=variance / unit**2)

    truth = HeldOut.of(series.merged().values / unit, held.reshape(*held.shape[:2], -1))
    squares = ErrorModel.of(scaled(trial, *drafts), truth).squared(
        scaled(series, estimate, variance)
    )
    squares = (squares * unit**2).reshape(series.shape)
    if series.shape[3] > 1:
        estimate, untested, own_share = across_dates(series, estimate, tuple(sensors))
        squares = own_share * squares + untested
    estimate = jnp.where(given.observed, given.values, estimate)
    errors = jnp.where(given.observed, 0, jnp.sqrt(squares))
    return Kriged(
        *(
            part[..., jnp.argsort(order)].reshape(problem.values.shape)
            for part in (estimate, errors)
        )
    )


@single_precision()
def learn(
    trial: Problem, truth: Stack, held: Bool[Array, "*shape"], key: PRNGKeyArray, options: Options
) -> tuple[Learned, Stack, Stack]:
    """From a problem that lacks the `held` entries of `truth`; with its estimate and variance."""
    channels = Channels.of(trial)
    kriged = _stationary(trial, channels, None, ROUNDS, options, key)
    learned, estimate = Learned(kriged.covariances), kriged.mean[..., : channels.own]
    if len(set(channels.frames)) > 1:
        truth, held = truth.reshape(estimate.shape), held.reshape(estimate.shape)
        blocks = local.Blocks.of(channels, kriged.mean, held)
        weights = local.learned(blocks, truth, held, key)
        other = local.refilled(blocks, estimate, weights, key)
        rough = options.brief and channels.dates > 1 and channels.own > MANY_CHANNELS
        least = LEAST_LOCAL_SHARE * rough
        share = HeldOut.of(truth, held).weights(estimate, [other], 0.5)[0].clip(least, 1)
        learned, estimate = (
            Learned(kriged.covariances, weights, share),
            estimate + share * (other - estimate),
        )
    return (
        learned,
        estimate.reshape(trial.values.shape),
        kriged.variance[..., : channels.own].reshape(trial.values.shape),
    )


@single_precision()
def apply(
    learned: Learned, series: Problem, key: PRNGKeyArray, options: Options, rounds: int = 0
) -> tuple[Stack, Stack]:
    """The estimate and its rough variance, after so many more `rounds` of learning."""
    channels = Channels.of(series)
    kriged = _stationary(
        series,
        channels,
        learned.covariances,
        rounds if learned.covariances else ROUNDS,
        options,
        key,
    )
    estimate = kriged.mean[..., : channels.own]
    if learned.local is not None:
        blocks = local.Blocks.of(channels, kriged.mean, series.gaps.reshape(estimate.shape))
        other = local.refilled(blocks, estimate, learned.local, key)
        estimate += learned.local_share * (other - estimate)
    return estimate.reshape(series.values.shape), kriged.variance[..., : channels.own].reshape(
        series.values.shape
    )


def _stationary(
    series: Problem,
    channels: Channels,
    known: Any,
    rounds: int,
    options: Options,
    key: PRNGKeyArray,
) -> Stationary:
    def smooth() -> Stack:
        scale = channels.deviations()
        return smooth_fill(Problem(channels.values / scale, channels.observed)) * scale

    if options.fixed_spectrum:
        return Stationary(smooth(), jnp.zeros_like(channels.values), ())
    kriged = stationary_fill(
        channels, known, Effort(rounds, options.draws, options.brief), options.depth, key
    )
    if options.fixed_spectrum is None:
        gaps = series.gaps & series.observed.any(axis=(0, 1))
        sparse = gaps.sum() > MOST_SCATTERED * (gaps | series.observed).sum()
        fixed = sparse & ~are_areas(gaps, series.observed)
        return kriged._replace(mean=jax.lax.cond(fixed, smooth, lambda: kriged.mean))
    return kriged
