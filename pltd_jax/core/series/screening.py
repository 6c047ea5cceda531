"""Finds the observed entries of a series that the other dates contradict: missed cloud and shadow.

A cloud is gone at the next date, and a real change is not. So an entry is odd only by how far it
lies beyond both what the past and what the future say. A cloud is also a lump that follows no
field, and it is likelier beside the clouds that were flagged.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from pltd_jax.core.problem import Problem
from pltd_jax.core.series.process import MEMORY, Forecasts, Stack, forecasts, usual_interval
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import blurred, distances, sampled
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Index
from pltd_jax.presets import LEAST_DATES

Pixels = Float[Array, "height width 1 dates"]
Marks = Bool[Array, "height width 1 dates"]

ROUNDS = 4
RADIUS = 1.5  # pixels, over which sizes are averaged
# Sizes are squares, in the usual scatter. At the first an entry counts half; at the second it goes.
DOUBTFUL, SUSPECT = 2, 25
BESIDE_A_CLOUD = 3  # in place of SUSPECT, on a date whose clouds have a halo
HALO = 3  # pixels
FIRM_HALO = 20  # its mean size, times how much odder it is than the rest of its date, times bands
ENOUGH_REST = 0.3  # of a date's clear pixels, to compare a halo with
GROWTH = 2  # pixels
LEAST_SCATTER = 0.15  # of a band's deviation, so that smooth data has no outliers
SAMPLE = 20_000


class Screened(NamedTuple):
    suspect: Bool[Array, "*shape"]
    weights: Float[Array, "*shape"]  # the problem's, lowered where an entry is odd


@single_precision()
@jit(light_below=2e6)
def screen(problem: Problem) -> Screened:
    """For a problem whose dates are in order."""
    series = problem.as_series()
    observed, days = series.observed, jnp.asarray(series.times)
    clear = (observed | ~observed.any(axis=(0, 1, 3), keepdims=True)).all(axis=2, keepdims=True)
    live = clear.any(axis=(0, 1, 2))
    given = observed * (1.0 if series.weights is None else series.weights)
    trust = given.mean(axis=2, keepdims=True) * clear
    values = series.values - series.values.mean(axis=(0, 1, 3), where=observed, keepdims=True)
    values = jnp.nan_to_num(
        values / values.std(axis=(0, 1, 3), where=observed, keepdims=True), posinf=0, neginf=0
    )
    memory = MEMORY * usual_interval(jnp.where(live, days, jnp.nan))
    support = blurred(clear, RADIUS) + 1e-6

    def near(stack: Stack) -> Stack:
        return blurred(stack * clear, RADIUS) / support

    def sizes(_: Index, state: tuple[Pixels, ...]) -> tuple[Pixels, ...]:
        weights = trust * _discount(*state[:2])
        found = forecasts(values, weights, days, memory)
        bounds = jnp.minimum(*found[:2]), jnp.maximum(*found[:2])
        scale = jax.lax.rsqrt(found.variance)
        spike = _whitened(
            (values - values.clip(*bounds)) * scale,
            (values - found.mean) * scale,
            clear,
            LEAST_SCATTER,
        )
        lumps = near(_unexplained(values, found, weights) * scale)
        parts = spike, _whitened(lumps, lumps, clear, LEAST_SCATTER / 3)
        spike, lumps = (jnp.expm1(near(jnp.log1p(part))) for part in parts)
        return spike, lumps, parts[0]

    spike, lumps, own = jax.lax.fori_loop(0, ROUNDS, sizes, (0 * trust,) * 3)
    size, tested = jnp.sqrt(spike * lumps), live.sum() >= LEAST_DATES
    odd = (spike > SUSPECT) | (
        _has_halo(size, clear, series.gaps.all(axis=2, keepdims=True), values.shape[2])
        & (size > BESIDE_A_CLOUD)
    )
    odd &= clear & (own > DOUBTFUL)  # not the clear pixels that a bright cloud outshines
    odd = tested & (distances(odd, GROWTH + 1) <= GROWTH) & clear
    # What is left of a date that is mostly odd is haze too.
    odd |= 2 * odd.sum(axis=(0, 1)) > clear.sum(axis=(0, 1))
    odd &= (clear & ~odd).any()
    weights = given * jnp.where(tested, _discount(spike, lumps), 1)
    return Screened(*(part.reshape(problem.values.shape) for part in (odd & observed, weights)))


def _discount(spike: Pixels, lumps: Pixels) -> Pixels:
    return 1 / (1 + spike * jnp.maximum(spike, lumps) / DOUBTFUL**2)


def _has_halo(size: Pixels, clear: Marks, cloudy: Marks, bands: int) -> Bool[Array, "1 dates"]:
    """Whether a date is far odder beside its gaps than away from them, as with too tight a mask."""
    beside = distances(cloudy, HALO + 1) <= HALO
    rim, rest = (
        jnp.nan_to_num(size.mean(axis=(0, 1), where=clear & part)) for part in (beside, ~beside)
    )
    enough = jnp.minimum(1, (~beside).mean(axis=(0, 1), where=clear) / ENOUGH_REST)
    firm = rim**2 * bands * enough > FIRM_HALO * rest
    return firm & (rim > jnp.maximum(BESIDE_A_CLOUD, 2 * rest))


def _unexplained(values: Stack, found: Forecasts, weights: Pixels) -> Stack:
    """What is left of each date after a regression on the dates round it, which show its fields."""
    clues = jnp.concatenate([*found[:2], jnp.ones_like(weights)], axis=2)
    clues, missed, weights = (
        jnp.moveaxis(part, 3, 0).reshape(part.shape[3], -1, part.shape[2])
        for part in (clues, values - found.mean, weights)
    )
    ridge = jnp.diag(jnp.full(clues.shape[2], 10.0).at[-1].set(1))
    slopes = jnp.linalg.solve((clues * weights).mT @ clues + ridge, (clues * weights).mT @ missed)
    return jnp.moveaxis(missed - clues @ slopes, 0, 2).reshape(values.shape)


def _whitened(stack: Stack, usual: Stack, clear: Marks, least: float) -> Pixels:
    """Mean squares over the bands, under the Student-t scatter of the `usual` values."""
    bands = stack.shape[2]
    places, real = sampled(clear[:, :, 0], SAMPLE)
    rows, columns, dates = jnp.unravel_index(places, clear[:, :, 0].shape)
    sample = usual[rows, columns, :, dates]

    def improve(_: Index, precision: Array) -> Array:
        weights = real / (3 + (sample @ precision * sample).sum(axis=1))
        scatter = sample.T * weights @ sample / (weights.sum() + 1e-9)
        return jnp.linalg.inv(scatter + least**2 * jnp.eye(bands))

    root = jnp.linalg.cholesky(jax.lax.fori_loop(0, 8, improve, jnp.eye(bands)))
    return jnp.square(jnp.einsum("hwbt,bc->hwct", stack, root)).mean(axis=2, keepdims=True)
