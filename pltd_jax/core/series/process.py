"""Each pixel as a Gaussian process in time: a level of its own, and departures that fade."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from pltd_jax.ops.tensors import Scalar

Stack = Float[Array, "height width bands dates"]
Dates = Float[Array, " dates"]

YEAR = 365.25  # days
MEMORY = 12  # usual intervals, in which a departure fades
NOISE = 0.05  # of an entry with a weight of 1, in variances of the process


class Forecasts(NamedTuple):
    """Of each date without its own value."""

    from_past: Stack
    from_future: Stack
    mean: Stack  # from both
    variance: Stack  # of that mean's error, in variances of the process


def usual_interval(days: Float[Array, " n"]) -> Scalar:
    """NaN marks the dates that do not count."""
    steps = jnp.diff(jnp.sort(days), append=jnp.nan)
    return jnp.nan_to_num(jnp.nanmedian(jnp.where(steps > 0, steps, jnp.nan)), nan=1)


def forecasts(values: Stack, weights: Stack, days: Dates, memory: Scalar) -> Forecasts:
    """By a Kalman filter each way. The days are in order, and a gap has a weight of 0."""
    shares = weights / (NOISE + 0.3 * weights)
    usual = (values * shares).sum(axis=(0, 1, 3), keepdims=True) / (
        jnp.broadcast_to(shares, values.shape).sum(axis=(0, 1, 3), keepdims=True) + 1e-9
    )
    level = usual + ((values - usual) * shares).sum(axis=3, keepdims=True) / (
        shares.sum(axis=3, keepdims=True) + 1e-3
    )
    by_date = jnp.moveaxis(values - level, 3, 0), jnp.moveaxis(weights / NOISE, 3, 0)

    def step(
        state: tuple[Array, Array], date: tuple[Array, Array, Array]
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        value, precision, kept = date
        mean, variance = kept * state[0], 1 - kept**2 * (1 - state[1])
        gain = variance * precision / (1 + variance * precision)
        return (mean + gain * (value - mean), variance * (1 - gain)), (mean, variance)

    def sweep(reverse: bool) -> tuple[Stack, Stack]:
        kept = jnp.pad(jnp.exp(-jnp.diff(days) / memory), (0, 1) if reverse else (1, 0))
        start = jnp.zeros_like(by_date[0][0]), jnp.ones_like(by_date[1][0])
        mean, variance = jax.lax.scan(step, start, (*by_date, kept), reverse=reverse)[1]
        return jnp.moveaxis(mean, 0, 3), jnp.moveaxis(variance, 0, 3)

    (past, doubt), (future, other) = sweep(False), sweep(True)
    variance = 1 / (1 / doubt + 1 / other - 1)
    mean = variance * (past / doubt + future / other)
    return Forecasts(past + level, future + level, mean + level, variance + NOISE)
