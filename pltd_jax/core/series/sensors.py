"""What another sensor, with dates of its own, says of each date of a series."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from pltd_jax.core.series.process import MEMORY, Dates, Stack, forecasts, usual_interval
from pltd_jax.ops.planes import blurred, sampled
from pltd_jax.ops.regression import bells

SPECKLE, SMOOTHING = 2.5, 2.5  # pixels and usual intervals, over which a sensor is averaged
EXAMPLES = 1000  # a date
RIDGE = 3e-5
LEAST_CORRELATION, IN_OTHER_UNITS = 0.2, 0.7  # of two measures of one quantity
SAME_UNITS = 4  # deviations, within which their means then lie


class Sensor(NamedTuple):
    values: Float[Array, "height width its_bands its_dates"]  # NaN in its gaps
    days: Float[Array, " its_dates"]


def on_dates(sensor: Sensor, days: Dates) -> tuple[Stack, Stack]:
    """Its values on these days: joined by straight lines, and smoothed in space and time."""
    order = jnp.argsort(sensor.days)
    values, own = sensor.values[..., order], sensor.days[order]
    known, values = jnp.isfinite(values), jnp.nan_to_num(values)
    interval = usual_interval(own)
    whole = jnp.where(known, values, forecasts(values, known * 1.0, own, MEMORY * interval).mean)
    lines = jax.vmap(lambda unit: jnp.interp(days, own, unit))(jnp.eye(len(own)))
    near = jax.nn.softmax(-(((own[:, None] - days) / SMOOTHING / interval) ** 2) / 2, axis=0)
    shown = known.any(axis=3, keepdims=True)
    smooth = blurred(whole @ near * shown, SPECKLE) / (blurred(shown, SPECKLE) + 1e-9)
    usual = jnp.nan_to_num(values.mean(axis=(0, 1, 3), where=known, keepdims=True))
    return whole @ lines, jnp.where(shown, smooth, usual)


def twin(values: Stack, observed: Bool[Array, "*stack"], other: Stack) -> Stack:
    """For each band, the other's band that measures the same, if there is one; and else 0."""
    shares = observed / jnp.maximum(observed.sum(axis=(0, 1, 3), keepdims=True), 1)
    mean = (shares * values).sum(axis=(0, 1, 3))[:, None]
    own, means = (values - mean) * observed, jnp.einsum("hwbt,hwct->bc", shares, other)
    centred = other - means.mean(axis=0)[:, None]
    spread = jnp.sqrt((shares * own**2).sum(axis=(0, 1, 3)))[:, None]
    spreads = jnp.sqrt(
        jnp.einsum("hwbt,hwct->bc", shares, centred**2) - (means - means.mean(axis=0)) ** 2
    )
    correlation = jnp.nan_to_num(
        jnp.einsum("hwbt,hwct->bc", shares * own, centred) / spread / spreads
    )
    alike = (jnp.abs(means - mean) < SAME_UNITS * spread) & (spreads < SAME_UNITS * spread)
    slopes = jnp.where(alike, 1, jnp.nan_to_num(correlation * spread / spreads))
    best = jax.nn.one_hot(jnp.abs(correlation).argmax(axis=1), other.shape[2])
    needed = jnp.where(alike, LEAST_CORRELATION, IN_OTHER_UNITS)
    chosen = best * jnp.where(jnp.abs(correlation) > needed, slopes, 0)
    return jnp.einsum("bc,hwct->hwbt", chosen, centred)


def translated(values: Stack, observed: Bool[Array, "*stack"], other: Stack) -> tuple[Stack, Stack]:
    """Each date as a smooth function of the other sensor: taught by all dates, and by the rest."""
    clear = (observed | ~observed.any(axis=(0, 1, 3), keepdims=True)).all(axis=2)
    other = other - other.mean(axis=(0, 1, 3), keepdims=True)
    other /= other.std(axis=(0, 1, 3), keepdims=True) + 1e-30
    mean = jnp.nan_to_num(values.mean(axis=(0, 1, 3), where=observed, keepdims=True))
    inputs, outputs = (
        jnp.moveaxis(part, 3, 0).reshape(part.shape[3], -1, part.shape[2])
        for part in (other, values - mean)
    )
    marks = jnp.moveaxis(clear, 2, 0).reshape(inputs.shape[:2])
    features = bells(inputs.reshape(-1, inputs.shape[2]), marks.ravel(), width=1.0)

    def moments(date: tuple[Array, ...]) -> tuple[Array, Array, Array]:
        places, real = sampled(date[2], EXAMPLES)
        design = features(date[0][places]) * real[:, None]
        return design.T @ design, design.T @ date[1][places], real.sum()

    own = jax.lax.map(moments, (inputs, outputs, marks))
    grams, goals, counts = (jnp.stack([0 * part, -part], axis=1) + part.sum(axis=0) for part in own)
    ridges = RIDGE * (counts[..., None, None] + 1) * jnp.eye(grams.shape[2])
    weights = jnp.linalg.solve(grams + ridges, goals)
    found = jax.lax.map(lambda date: features(date[0]) @ date[1], (inputs, weights))
    by_all, by_the_rest = jnp.moveaxis(found, 0, 3).reshape(2, *values.shape)
    return by_all, by_the_rest
