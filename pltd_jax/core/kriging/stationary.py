"""Learns a spectrum from an image with gaps, and fills them with their mean under it.

The learning is stochastic EM: draw the gaps under the spectrum, and fit the spectrum to the whole
field. Their mean would not do in place of a draw, since it is smoother than the data.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy import fft

from pltd_jax.core.kriging.channels import Channels
from pltd_jax.core.kriging.conditioning import MOST_PINNED, Gaps, conditioned
from pltd_jax.core.kriging.frequencies import Frequencies, frequencies_of
from pltd_jax.core.kriging.spectrum import Field, Spectrum, first_guess, fitted, restricted
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import within
from pltd_jax.ops.tensors import Index, Tensor

DRAW_STEPS, DRAW_TOLERANCE = 20, 1e-4
MEAN_STEPS, MEAN_TOLERANCE = 60, 1e-6
# In a series, each round's draw is near the next one and the mean, so they go on from it.
NEXT_DRAW_STEPS, NEXT_MEAN_STEPS = 8, 30
# In a large scene, thin gaps get less effort: they are nearly right after a few steps and rounds.
THIN_ROUNDS, THIN_TOLERANCE, STRIPE_TOLERANCE, THIN = 4, 5e-4, 5e-3, 0.04
# The grid is periodic, so a margin of unknown pixels must keep opposite edges apart.
MARGIN_DEPTHS, LEAST_MARGIN = 4, 8  # in depths of the widest gap, and in pixels
# At most these shares of a side. In a series the other dates give the broad shapes.
MARGIN_SHARE, SERIES_MARGIN_SHARE = 0.5, 0.2
SLOPE = 2.5


class Covariance(NamedTuple):
    spectrum: Spectrum
    units: Float[Array, " channels"]  # what 1 in its fields stands for; 0 if nothing is learned yet


class Effort(NamedTuple):
    rounds: Index | int  # of learning
    draws: Index | int  # for the variance
    brief: Bool[Array, ""] | bool = False


class Stationary(NamedTuple):
    """With the references' channels after the image's own."""

    mean: Tensor
    variance: Tensor  # from a few draws, so rough; zero if there were none
    covariances: tuple[Covariance, ...]  # of each group of channels


def stationary_fill(
    channels: Channels,
    known: tuple[Covariance, ...] | None,
    effort: Effort,
    depth: float,
    key: PRNGKeyArray,
) -> Stationary:
    """`depth` bounds how far a gap lies from the data, in pixels."""
    mean, variance, covariances = channels.values, channels.values, []
    for number, (group, dates) in enumerate(channels.groups()):
        part = channels.chosen(group, dates)
        sides = (_side(side, part.dates > 1, depth) for side in part.values.shape[:2])
        shape = len(group), *sides
        start = known[number] if known else _unlearned(part)
        *cubes, covariance = _kriged(part, start, effort, frequencies_of(*shape), shape, key)
        if part is not channels:
            cubes = [
                whole.at[..., np.array(group)].set(some)
                for whole, some in zip((mean, variance), cubes, strict=True)
            ]
        mean, variance = cubes
        covariances.append(covariance)
    return Stationary(mean, variance, tuple(covariances))


def _side(pixels: int, series: bool, depth: float) -> int:
    """Of the periodic grid: rounded up, to compile fewer."""
    margin = (
        SERIES_MARGIN_SHARE * pixels
        if series
        else min(MARGIN_SHARE * pixels, MARGIN_DEPTHS * depth)
    )
    step = 8 if pixels < 64 else 16 if pixels < 256 else 32
    return int(step * fft.next_fast_len(math.ceil((pixels + max(LEAST_MARGIN, margin)) / step)))


def _unlearned(channels: Channels) -> Covariance:
    same_band = channels.bands[:, None] == channels.bands
    units: Any = np.zeros(len(same_band), np.float32)
    return Covariance(first_guess((same_band + np.eye(len(same_band))) / 2, SLOPE), units)


@jit("shape")
def _kriged(
    channels: Channels,
    known: Covariance,
    effort: Effort,
    grid: Frequencies,
    shape: tuple[int, ...],
    key: PRNGKeyArray,
) -> tuple[Tensor, Tensor, Covariance]:
    live, means, size = channels.live, channels.means(), channels.values.shape[:2]
    units, was_learned = (
        jnp.where(known.units > 0, known.units, channels.deviations()),
        known.units.any(),
    )
    margins = [
        ((whole - side) // 2, (whole - side + 1) // 2)
        for whole, side in zip(shape[1:], size, strict=True)
    ]

    def padded(cube: Array) -> Array:
        return jnp.pad(jnp.moveaxis(cube, 2, 0), [(0, 0), *margins])

    def cropped(field: Field) -> Tensor:
        (top, _), (left, _) = margins
        return jnp.moveaxis(field[:, top : top + size[0], left : left + size[1]], 0, 2)

    field = padded(jnp.where(channels.observed, (channels.values - means) / units, 0))
    counted = padded(within(channels.size, channels.values.shape) & live)
    gaps = Gaps.of(~padded(channels.observed) & live[:, None, None], channels.frames, counted)
    thin = effort.brief & (gaps.pinned > THIN)
    is_large = math.prod(size) >= 256**2  # in a small tile, the haste would show as a seam
    gaps = gaps.in_stripes(striped := thin & is_large & (gaps.pinned < MOST_PINNED))
    rough = jnp.logical_and(effort.brief, channels.dates > 1)  # local kriging has the last word
    rounds = jnp.where(thin, jnp.minimum(effort.rounds, THIN_ROUNDS), effort.rounds)
    kernels, pixels = channels.kernels(), channels.observed.sum() / jnp.maximum(live.sum(), 1)
    first = restricted(known.spectrum, live)

    def turn(number: Index, state: tuple[Any, ...]) -> tuple[Spectrum, Tensor, Tensor, Field]:
        """The rounds, then the mean, then the draws: one loop, so that the solver compiles once."""
        (spectrum, mean, variance, last), is_mean = state, number == rounds
        # Held-out errors were matched to the variance under the trial's spectrum, so it stays.
        used = jax.lax.cond(was_learned & (number > rounds), lambda: first, lambda: spectrum)
        goes_on = (channels.dates > 1) & (number > 0) & (number <= rounds)
        steps = jnp.select(
            [goes_on & is_mean, goes_on, is_mean & ~rough],
            [NEXT_MEAN_STEPS, NEXT_DRAW_STEPS, MEAN_STEPS],
            DRAW_STEPS,
        )
        tolerance = jnp.select(
            [striped, thin, is_mean],
            [STRIPE_TOLERANCE, THIN_TOLERANCE, MEAN_TOLERANCE],
            DRAW_TOLERANCE,
        )
        own_key, guess = jax.random.fold_in(key, number), jnp.where(goes_on, last, jnp.nan)
        drawn = conditioned(used, grid, gaps, field, ~is_mean, own_key, steps, tolerance, guess)
        refitted, new_mean, new_variance = jax.lax.switch(
            jnp.sign(number - rounds) + 1,
            [
                lambda: (fitted(spectrum, grid, drawn, kernels, pixels, live), mean, variance),
                lambda: (spectrum, cropped(drawn), variance),
                lambda: (spectrum, mean, variance + (cropped(drawn) - mean) ** 2 / effort.draws),
            ],
        )
        return refitted, new_mean, new_variance, drawn

    zeros = jnp.zeros_like(channels.values)
    spectrum, mean, variance, _ = jax.lax.fori_loop(
        0, rounds + 1 + effort.draws, turn, (first, zeros, zeros, field)
    )
    filled = jnp.where(channels.observed, channels.values, mean * units + means)
    return filled, variance * units**2, Covariance(spectrum, units * live)
