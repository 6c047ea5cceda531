"""A stationary Gaussian field of several channels, given by its spectrum.

At a frequency f the channels have the covariance power(f) C(ring of f). The power is smooth in
radius and direction, and each ring has a matrix of its own, so that channels may agree in their
fine detail and not in their broad shapes, or the other way round.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from pltd_jax.core.kriging.frequencies import (
    HIGHEST,
    LOWEST,
    RINGS,
    Frequencies,
    roughness,
    splines_at,
)

Field = Float[Array, "channels height width"]
Coefficients = Float[Array, "chunks 2 size channels"]  # real and imaginary parts
Live = Bool[Array, " channels"]  # which have an observed entry
Gains = Float[Array, "chunks size channels"]

LEAST_EIGENVALUE = 1e-5  # of the largest; float32 solves stall below it
RING_DOUBT = 3  # numbers for each channel, at which a ring's own matrix counts half
POOL_DOUBT = 6  # likewise for the matrix of all the rings together


class Spectrum(NamedTuple):
    """It holds for a grid of any size."""

    log_power: Float[Array, " terms"]
    axes: Float[Array, "rings channels channels"]  # eigenvectors
    variances: Float[Array, "rings channels"]

    def mode_variances(self, grid: Frequencies) -> Gains:
        return _power(self.log_power, grid)[..., None] * self.variances[grid.ring][:, None]


def first_guess(correlation: Float[np.ndarray, "channels channels"], slope: float) -> Spectrum:
    """Of unit variance, with a power that falls as the frequency to the `slope`."""
    radius = np.linspace(LOWEST, HIGHEST, 200)
    power = (np.exp(2 * radius) + 0.01**2) ** (-slope / 2)
    power /= np.trapezoid(2 * np.pi * np.exp(2 * radius) * power, radius)
    splines = splines_at(radius, np.arange(200.0))
    log_power = np.linalg.lstsq(splines, np.log(power))[0]
    variances, axes = np.linalg.eigh(correlation)
    parts = log_power, np.stack([axes] * len(RINGS)), np.stack([variances] * len(RINGS))
    single: Any = (part.astype(np.float32) for part in parts)
    return Spectrum(*single)


def fitted(
    spectrum: Spectrum,
    grid: Frequencies,
    field: Field,
    kernels: Float[Array, "kernels channels channels"],
    pixels: Float[Array, ""],
    live: Live,
) -> Spectrum:
    """A spectrum under which a whole field is more probable.

    Where too few `pixels` are observed for so many channels, their correlation leans on a mixture
    of the `kernels`. The channels that are not `live` are zero, and are tied to no other.
    """
    coefficients, channels = analysed(field, grid).at[0, :, 0].set(0), len(field)
    modes = jnp.einsum("kznc,kcd->kznd", coefficients, spectrum.axes[grid.ring])
    excess = (jnp.square(modes).sum(axis=1) / spectrum.mode_variances(grid)).sum(axis=2)
    count = jnp.maximum(live.sum(), 1)
    excess = (excess.ravel()[grid.place] / count).at[0].set(1)  # the mean says nothing of it

    def newton(_: Array, log_power: Array) -> Array:  # on Whittle's likelihood
        unexplained = excess * jnp.exp(grid.splines @ (spectrum.log_power - log_power)) - 1
        slope = grid.splines.T @ unexplained - roughness() @ log_power
        return log_power + jnp.clip(grid.newton @ slope, -1, 1)

    log_power = jax.lax.fori_loop(0, 3, newton, spectrum.log_power)
    whitened = coefficients / jnp.sqrt(_power(log_power, grid))[:, None, :, None]
    scatter = 2 * jnp.einsum("kznc,kznd->kcd", whitened, whitened) + 1e-6 * jnp.eye(channels)

    pooled = _correlation(scatter.sum(axis=0))
    doubt = 1 / (1 + (pixels / (POOL_DOUBT * count)) ** 2)
    counts = (grid.pooling @ grid.counts)[:, None, None]
    rings = jnp.einsum("rk,kcd->rcd", grid.pooling, scatter) / counts
    own = counts / (counts + RING_DOUBT * count)
    correlations = own * _correlation(rings) + (1 - own) * pooled
    correlations += doubt * (
        _mixture(kernels * live * live[:, None], _correlation(rings)) - correlations
    )
    return _of_live_channels(log_power, correlations * _deviation_products(rings), live)


def restricted(spectrum: Spectrum, live: Live) -> Spectrum:
    covariances = spectrum.axes * spectrum.variances[:, None] @ spectrum.axes.mT
    return _of_live_channels(spectrum.log_power, covariances, live)


def _of_live_channels(
    log_power: Float[Array, " terms"], covariances: Float[Array, "rings c c"], live: Live
) -> Spectrum:
    usual = jnp.trace(covariances, axis1=1, axis2=2)[:, None, None] / len(live)
    covariances = jnp.where(live & live[:, None], covariances, usual * jnp.eye(len(live)))
    variances, axes = jnp.linalg.eigh(covariances)
    return Spectrum(log_power, axes, jnp.maximum(variances, LEAST_EIGENVALUE * variances[:, -1:]))


def _mixture(
    kernels: Float[Array, "kernels c c"], correlations: Float[Array, "rings c c"]
) -> Float[Array, "rings c c"]:
    """The nearest nonnegative mixture to each, with white noise for the rest of the diagonal."""
    identity = jnp.eye(kernels.shape[1])
    flat = (kernels * (1 - identity)).reshape(len(kernels), -1)
    gram = flat @ flat.T
    pull = jnp.maximum(correlations.reshape(len(correlations), -1) @ flat.T, 0)
    weights = jax.lax.fori_loop(
        0, 200, lambda _, now: now * pull / (now @ gram + 1e-9), jnp.full(pull.shape, 0.1)
    )
    weights /= jnp.maximum(1, weights.sum(axis=1, keepdims=True) / 0.99)
    return (weights @ flat).reshape(correlations.shape) + identity


def _deviation_products(covariance: Float[Array, "... c c"]) -> Float[Array, "... c c"]:
    deviations = jnp.sqrt(jnp.diagonal(covariance, axis1=-2, axis2=-1))
    return deviations[..., None] * deviations[..., None, :]


def _correlation(covariance: Float[Array, "... c c"]) -> Float[Array, "... c c"]:
    return covariance / _deviation_products(covariance)


def _power(log_power: Float[Array, " terms"], grid: Frequencies) -> Float[Array, "chunks size"]:
    return jnp.exp(grid.splines @ log_power).at[grid.order].get(mode="clip")


def analysed(field: Field, grid: Frequencies) -> Coefficients:
    waves = jnp.fft.rfft2(field, norm="ortho").reshape(len(field), -1).T
    waves = waves.at[grid.order].get(mode="fill", fill_value=0)
    return jnp.stack([waves.real, waves.imag], axis=1)


def synthesised(coefficients: Coefficients, grid: Frequencies, shape: tuple[int, ...]) -> Field:
    waves = jax.lax.complex(coefficients[:, 0], coefficients[:, 1]).reshape(-1, shape[0])
    return jnp.fft.irfft2(waves[grid.place].T.reshape(*shape[:2], -1), shape[1:], norm="ortho")
