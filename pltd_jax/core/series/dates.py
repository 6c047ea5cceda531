"""Estimates the dates that have few clear pixels or none, from the other dates and other sensors.

Every estimate here leaves its own date out. So on the clear dates it is a test on whole held-out
dates, which weighs the estimates against each other and gives their standard errors.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from pltd_jax.core.problem import Problem
from pltd_jax.core.series import sensors as other_sensors
from pltd_jax.core.series.process import MEMORY, YEAR, Dates, Stack, forecasts, usual_interval
from pltd_jax.core.series.sensors import Sensor
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import blurred, sampled
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Scalar

ByBand = Float[Array, "bands dates"]

# The covariances that are tried: memory in usual intervals, a season's weight, and the nugget.
CANDIDATES = list(itertools.product((100, 8, 2), (0, 1, 4), (1e-4, 0.05, 0.3, 1.5)))
PIXELS = 300  # that they are tried on
SLIVER, SLIVER_SHARE = 10, 0.01  # with so few clear pixels, a date's own fill counts half
IN_RUNS = 1.5  # empty dates come in runs, and their squared errors exceed the tests' by so much


class Dated(NamedTuple):
    values: Stack
    variances: Stack  # what the other dates' share adds to the squared error
    own_share: ByBand  # of each date's own fill


@single_precision()
@jit(light_below=4e6)
def across_dates(problem: Problem, filled: Stack, sensors: tuple[Sensor, ...] = ()) -> Dated:
    """For a problem whose dates are in order, and a fill of those that have an observed entry."""
    series = problem.as_series()
    observed, days = series.observed, jnp.asarray(series.times)
    inside = (observed | series.gaps).any(axis=(2, 3), keepdims=True)
    weights = observed * (1.0 if series.weights is None else series.weights)
    counts, most = observed.sum(axis=(0, 1)), observed.sum(axis=(0, 1)).max()
    sliver = jnp.minimum(jnp.maximum(SLIVER, SLIVER_SHARE * most), most / 10)
    own_share = 1 / (1 + (sliver / counts) ** 3)
    clear = weights.sum(axis=(0, 1)) * own_share
    clear /= jnp.maximum(clear.max(axis=1, keepdims=True), 1e-9)
    offsets = jnp.nan_to_num(series.values.mean(axis=(0, 1, 3), where=observed, keepdims=True))
    values = jnp.where(counts > 0, jnp.where(observed, series.values, filled) - offsets, 0)
    values *= inside

    sample = values.reshape(-1, *counts.shape)[sampled(inside, PIXELS)[0]]
    from_others, shape = jax.lax.map(
        lambda band: _in_time(band[0], band[1], days), (sample.swapaxes(0, 1), clear)
    )
    memory = MEMORY * usual_interval(jnp.where(clear.max(axis=0) > 0.01, days, jnp.nan))

    def between(stack: Stack) -> tuple[Stack, Stack]:
        """From the whole filled dates, and from each pixel's own clear ones."""
        return jnp.einsum("hwbt,btu->hwbu", stack, from_others), forecasts(
            stack, weights, days, memory
        ).mean

    whole, own = between(values)
    tests = clear.sum(axis=1)
    tested = weights * own_share * (tests[:, None] - clear > 0.5)
    # What each estimate would add, as it is used and as a fair test sees it
    moves, tried, usual = [own - whole], [own - whole], [jnp.float32(0.5)]
    firmness = [1.0, *[1.0, 30.0] * len(sensors)]  # near dates cannot show what a sensor is worth
    for sensor in sensors:
        plain, smooth = other_sensors.on_dates(sensor, days)
        twin = other_sensors.twin(series.values, observed, plain)
        guesses = twin, *other_sensors.translated(series.values, observed, smooth)
        twin, by_all, by_the_rest = (each - jnp.add(*between(each)) / 2 for each in guesses)
        moves, tried = [*moves, twin, by_all], [*tried, twin, by_the_rest]
        firm = jnp.clip((_agreement(guesses[2], values, tested) - 0.2) / 0.2, 0, 1)
        usual += [jnp.where(tests.max() > 2, 0, 1), firm * (tests.max() > 2)]
    scale = jnp.nan_to_num(1 / values.std(axis=(0, 1, 3), where=observed, keepdims=True), posinf=0)
    shares = _shares(
        jnp.stack(tried) * scale,
        (values - whole) * scale,
        tested,
        jnp.array(usual),
        jnp.array(firmness),
    )
    stacked = jnp.stack(moves)
    estimate, missed = (
        whole + jnp.tensordot(shares, jnp.stack(each), 1) for each in (moves, tried)
    )

    # A pixel's scale is that of its errors on the dates that were left out, and its neighbours'.
    squares, evidence = (
        part.sum(axis=3, keepdims=True)
        for part in (tested * (values - missed) ** 2 / shape, tested)
    )
    overall = squares.sum(axis=(0, 1)) / (evidence.sum(axis=(0, 1)) + 1e-9)
    variances = (
        IN_RUNS * shape * (blurred(squares, 1.5) + 4 * overall) / (blurred(evidence, 1.5) + 4)
    )
    # With under three dates little can be tested, so a date may differ as much as the data does.
    extent = jnp.ptp(jnp.where(observed, values, 0), axis=(0, 1, 3), keepdims=True)
    news = jnp.tensordot(shares[1:], stacked[1:], 1)
    prior = extent**2 / 4
    if sensors:
        prior = jnp.where(news.any(axis=(0, 1, 3), keepdims=True), (prior + news**2) / 4, prior)
    variances = jnp.maximum(variances, prior * jnp.clip((3 - tests[:, None]) / 2, 0, 1) ** 2)
    blend = jnp.where(observed, series.values, estimate + own_share * (values - estimate) + offsets)
    return Dated(blend, jnp.where(observed, 0, (1 - own_share) * variances), own_share)


def _agreement(guess: Stack, values: Stack, weights: Stack) -> Scalar:
    """The correlation of their changes in time, in the mean over the bands."""
    shares = weights / (weights.sum(axis=3, keepdims=True) + 1e-9)
    guess, values = (each - (each * shares).sum(axis=3, keepdims=True) for each in (guess, values))
    both, one, other = (
        (each * weights).sum(axis=(0, 1, 3)) for each in (guess * values, guess**2, values**2)
    )
    return jnp.nan_to_num(both / jnp.sqrt(one) / jnp.sqrt(other)).mean()


def _shares(
    moves: Float[Array, "moves ..."],
    wanted: Stack,
    weights: Stack,
    usual: Array,
    firmness: Array,
) -> Array:
    """Least squares, in which a date is one piece of evidence."""
    grams = jnp.einsum("mhwbt,nhwbt->mn", moves * weights, moves)
    goals, dates = jnp.tensordot(moves, wanted * weights, 4), weights.sum(axis=(0, 1, 2))
    pull = (wanted**2 * weights).sum() / (dates.sum() / (dates.max() + 1e-9) + 1e-9) + 1e-6
    return jnp.linalg.solve(
        grams + jnp.diag(pull * firmness), goals + pull * firmness * usual
    ).clip(0, 1)


def _in_time(
    sample: Float[Array, "pixels dates"], clear: Dates, days: Dates
) -> tuple[Float[Array, "dates dates"], Dates]:
    """The weights of the other dates for each, and its variance, under the best covariance.

    `clear` is the share of each date that was observed and not filled.
    """
    live, lags = clear > 1e-3, jnp.abs(days[:, None] - days)
    interval, both = usual_interval(jnp.where(live, days, jnp.nan)), live & live[:, None]
    yearly = jnp.exp(-4 * jnp.sin(np.pi * lags / YEAR) ** 2) * ((lags * both).max() > 1.2 * YEAR)

    def left_out(candidate: Array) -> tuple[Array, Dates]:
        covariance = 10 + jnp.exp(-lags / interval / candidate[0]) + candidate[1] * yearly
        nuggets = jnp.where(live, candidate[2] * jax.lax.rsqrt(clear) + 0.002 * (1 / clear - 1), 1)
        precision = jnp.linalg.inv(covariance * both + jnp.diag(nuggets))
        of_live = jnp.eye(len(days)) - precision / precision.diagonal()
        weights = jnp.where(live, of_live, precision @ (covariance * live[:, None]))
        rest = live[:, None] * (1 - jnp.eye(len(days))) * clear[:, None]
        weights += (1 - weights.sum(axis=0)) * rest / (rest.sum(axis=0) + 1e-9)  # the pixel's level
        variances = covariance[0, 0] - (covariance * weights).sum(axis=0)
        variances = jnp.where(live, 1 / precision.diagonal() - nuggets, variances)
        return weights, jnp.maximum(variances, 1e-4) + candidate[2]

    def missed(candidate: Array) -> Scalar:
        return jnp.abs(sample - sample @ left_out(candidate)[0]).mean(axis=0) @ clear

    candidates = jnp.array(CANDIDATES)
    return left_out(candidates[jnp.nanargmin(jax.lax.map(missed, candidates)) * (live.sum() > 2)])
