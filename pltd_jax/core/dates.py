"""Estimates the frames of a series that have no observed entry, from the other dates."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from pltd_jax.core.problem import Problem
from pltd_jax.ops.planes import sampled
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Scalar

Stack = Float[Array, "height width bands dates"]
Series = Float[Array, "pixels dates"]
Dates = Float[Array, " dates"]

YEAR = 365.25  # days
# The covariances that are tried: memory in usual intervals, a season's weight, and the nugget.
CANDIDATES = list(itertools.product((100, 8, 2), (0, 1, 4), (1e-4, 0.05, 0.3, 1.5)))
PIXELS = 300  # that they are tried on


def usual_interval(days: Float[Array, " n"]) -> Scalar:
    """NaN marks the dates that do not count."""
    steps = jnp.diff(jnp.sort(days), append=jnp.nan)
    return jnp.nan_to_num(jnp.nanmedian(jnp.where(steps > 0, steps, jnp.nan)), nan=1)


@single_precision()
@jax.jit
def between_dates(problem: Problem, filled: Stack) -> tuple[Stack, Stack]:
    """Each empty date from the filled ones, and its standard errors. Others stay, with 0."""
    series = problem.as_series()
    counts, inside = (
        series.observed.sum(axis=(0, 1)),
        (series.observed | series.gaps).any(axis=(2, 3)),
    )
    clear = counts / jnp.maximum(counts.max(axis=1, keepdims=True), 1)
    by_band = jnp.moveaxis(filled.reshape(-1, *counts.shape), 1, 0)
    days = jnp.asarray(series.times)
    parts = jax.lax.map(
        lambda band: _in_time(band[0], band[1], days - days[0], inside.ravel()), (by_band, clear)
    )
    values, deviations = (jnp.moveaxis(part, 0, 1).reshape(filled.shape) for part in parts)
    return values, deviations


def _in_time(
    series: Series, clear: Dates, days: Dates, inside: Bool[Array, " pixels"]
) -> tuple[Series, Series]:
    """Kriging in time, with the covariance that best predicts each date from the others.

    `clear` is the share of each date that was observed and not filled.
    """
    live, lags = clear > 0, jnp.abs(days[:, None] - days)
    interval, count = usual_interval(jnp.where(live, days, jnp.nan)), jnp.maximum(live.sum(), 1)
    means = series.sum(axis=1, where=live, keepdims=True) / count
    centred = jnp.where(live, series - means, 0)
    sample = centred[sampled(inside, PIXELS)[0]]
    yearly = jnp.exp(-4 * jnp.sin(np.pi * lags / YEAR) ** 2) * (
        (lags * live * live[:, None]).max() > 1.2 * YEAR
    )

    def prior(candidate: Array) -> tuple[Array, Array]:
        """The covariance of all dates, and the precision of the live ones."""
        covariance = 10 + jnp.exp(-lags / interval / candidate[0]) + candidate[1] * yearly
        nuggets = jnp.where(live, candidate[2] * jax.lax.rsqrt(clear), 1)
        return covariance, jnp.linalg.inv(covariance * live * live[:, None] + jnp.diag(nuggets))

    def missed(candidate: Array) -> Scalar:
        precision = prior(candidate)[1]
        return jnp.abs(sample @ precision / precision.diagonal()).mean(axis=0) @ clear

    candidates = jnp.array(CANDIDATES)
    best = candidates[jnp.nanargmin(jax.lax.map(missed, candidates)) * (count > 2)]
    covariance, precision = prior(best)
    weights = precision @ (covariance * live[:, None])
    variances = jnp.maximum(covariance[0, 0] + best[2] - (covariance * weights).sum(axis=0), 0)
    # Each pixel's scale is that of its errors when a date is left out.
    scales = jnp.square(centred @ precision) / precision.diagonal() @ clear / clear.sum()
    untested = series.std(where=live & inside[:, None])
    deviations = jnp.where(count > 2, jnp.sqrt(jnp.outer(scales, variances)), untested)
    return jnp.where(live, series, means + centred @ weights), jnp.where(live, 0, deviations)
