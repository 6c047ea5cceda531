"""Learns a spectrum from an image with gaps, and fills them with their mean under it.

The learning is stochastic EM: draw the gaps under the spectrum, and fit the spectrum to the whole
field. Their mean would not do in place of a draw, since it is smoother than the data.
"""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Float32
from scipy import fft, ndimage

from pltd_jax.data.gap_shapes import are_areas, share_missing
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.methods.gaussian import smooth_fill
from pltd_jax.methods.kriging.channels import Channels
from pltd_jax.methods.kriging.conditioning import Gaps, conditioned
from pltd_jax.methods.kriging.frequencies import frequencies_of
from pltd_jax.methods.kriging.spectrum import Field, Spectrum, first_guess, fitted

Planes = Float32[np.ndarray, "channels height width"]

ROUNDS = 8
DRAW_STEPS, DRAW_TOLERANCE = 20, 1e-4
MEAN_STEPS, MEAN_TOLERANCE = 60, 1e-6
# In a large scene, thin gaps get less effort: they are nearly right after a few steps and rounds.
THIN_ROUNDS, THIN_TOLERANCE, THIN = 4, 5e-4, 0.04
MOST_SCATTERED = 0.35  # the share of scattered gaps up to which a spectrum is learned
# The grid is periodic, so a margin of unknown pixels must keep opposite edges apart.
MARGIN_DEPTHS, LEAST_MARGIN = 4, 8  # in depths of the widest gap, and in pixels
# At most these shares of a side. In a series the other dates give the broad shapes.
MARGIN_SHARE, SERIES_MARGIN_SHARE = 0.5, 0.2
SLOPE = 2.5


class Covariance(NamedTuple):
    spectrum: Spectrum
    units: Float[np.ndarray, " channels"]  # what 1 in its fields stands for, in the data's units


class Kriged(NamedTuple):
    """With the references' channels after the image's own."""

    mean: Cube
    variance: Cube  # from a few draws, so rough; zero if there were none
    covariances: dict[Hashable, Covariance]  # by the channels that each is of


@jax.enable_x64(False)  # the tables come from NumPy in float64
def stationary_fill(
    seen: Observation,
    known: Mapping[Hashable, Covariance],
    rounds: int,
    draws: int,
    brief: bool = False,
) -> Kriged:
    """Covariances that are `known` get so many more `rounds` of learning, and the rest get all."""
    channels = Channels.of(seen)
    mean = np.where(channels.observed, channels.values, channels.means())
    variance, covariances = np.zeros_like(mean), dict[Hashable, Covariance]()
    # Draws would be mostly prior here, so the fixed spectrum does better than a learned one.
    fixed = share_missing(seen) > MOST_SCATTERED and not are_areas(seen)
    [area] = ndimage.find_objects((seen.observed | seen.gaps).any(axis=2).astype(int))
    for group in channels.groups():
        part = channels.chosen(group).within(area)
        live = part.observed.any(axis=(0, 1))  # a reference may be clear only outside
        part, entries = part.chosen(np.flatnonzero(live)), (*area, group[live])
        if fixed:
            mean[entries] = smooth_fill(part.values - part.means(), part.observed) + part.means()
            continue
        name = tuple(part.bands), tuple(part.frames)
        effort = rounds if name in known else ROUNDS
        mean[entries], variance[entries], covariances[name] = _kriged(
            part, known.get(name), effort, draws, brief
        )
    return Kriged(mean, variance, covariances)


def _kriged(
    channels: Channels, known: Covariance | None, rounds: int, draws: int, brief: bool
) -> tuple[Cube, Cube, Covariance]:
    same_band = channels.bands[:, None] == channels.bands
    spectrum, units = known or (
        first_guess((same_band + np.eye(len(same_band))) / 2, SLOPE),
        channels.deviations() * channels.spans,
    )
    means, scales = channels.means(), (units / channels.spans).astype(np.float32)
    field, gaps, image = _padded((channels.values - means) / scales, channels)
    grid, rng = frequencies_of(*field.shape), np.random.default_rng(0)
    tolerances = DRAW_TOLERANCE, MEAN_TOLERANCE
    if brief and float(gaps.pinned) > THIN:
        rounds, tolerances = min(rounds, THIN_ROUNDS), (THIN_TOLERANCE, THIN_TOLERANCE)

    def draw(spectrum: Spectrum) -> Field:
        noise = rng.standard_normal(field.shape, np.float32)
        return conditioned(spectrum, grid, gaps, field, noise, DRAW_STEPS, tolerances[0])

    kernels, pixels = channels.kernels(), channels.observed.sum() / len(field)
    for _ in range(rounds):
        spectrum = fitted(spectrum, grid, draw(spectrum), kernels, pixels)
    mean = conditioned(spectrum, grid, gaps, field, 0 * field, MEAN_STEPS, tolerances[1])
    mean = np.asarray(mean)[image]
    # Held-out errors were matched to the variance under the trial's spectrum, so that one stays.
    drawn = (np.asarray(draw(known.spectrum if known else spectrum))[image] for _ in range(draws))
    variance = sum((np.square(each - mean) / draws for each in drawn), np.zeros_like(mean))
    return (
        np.where(channels.observed, channels.values, np.moveaxis(mean, 0, 2) * scales + means),
        np.moveaxis(variance, 0, 2) * scales**2,
        Covariance(jax.device_get(spectrum), units),
    )


def _padded(values: Cube, channels: Channels) -> tuple[Planes, Gaps, tuple[slice, ...]]:
    """The field, its gaps, and where the image lies. Sizes are rounded up, to compile fewer."""
    observed = channels.observed
    own = observed[..., channels.frames >= 0].any(axis=2)
    if channels.frames.max() > 0:
        share, depth = SERIES_MARGIN_SHARE, np.inf
    else:
        share, depth = MARGIN_SHARE, ndimage.distance_transform_edt(~own).max()
    margins, image = [(0, 0)], [slice(None)]
    for size in values.shape[:2]:
        least = max(LEAST_MARGIN, min(share * size, MARGIN_DEPTHS * depth))
        step = 8 if size < 64 else 32
        margin = step * fft.next_fast_len(math.ceil((size + least) / step)) - size
        margins.append((margin // 2, margin - margin // 2))
        image.append(slice(margin // 2, margin // 2 + size))
    field, seen = (
        np.pad(np.moveaxis(cube, 2, 0), margins)
        for cube in (np.where(observed, values, np.float32(0)), observed)
    )
    return field, Gaps.of(~seen, channels.frames, tuple(image)), tuple(image)
