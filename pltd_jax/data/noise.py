"""Estimates the noise in the observed entries, from close pairs of them where the image is flat."""

import numpy as np
from jaxtyping import Float32

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Noise

ENOUGH_PAIRS = 1000
NEAREST_FIRST = sorted(
    ((down, across) for down in range(4) for across in range(-3, 4) if (down, across) > (0, 0)),
    key=lambda offset: np.hypot(*offset),
)
MEDIAN_TO_DEVIATION = 1.4826
MISFIT = 0.02  # about how closely a fit follows clean values


def band_weights(noise: Noise) -> Float32[np.ndarray, " bands"]:
    """For the squared errors of a fit: 1 for a clean band, and less for a noisy one."""
    return MISFIT**2 / (MISFIT**2 + noise)


def noise_variances(observation: Observation) -> Noise:
    from scipy import ndimage

    centred = (observation.values - observation.band_means) * observation.observed
    total, weight = (
        ndimage.gaussian_filter(cube.mean(axis=2), 2) for cube in (centred, observation.observed)
    )
    slope = ndimage.gaussian_gradient_magnitude(total / (weight + 1e-9), 1)
    bands = np.moveaxis(np.where(observation.observed, observation.values, np.nan), 2, 0)
    return np.array([_variance(band, slope) for band in bands], np.float32)


def _variance(band: np.ndarray, slope: np.ndarray) -> float:
    # Saturated values show no noise.
    band = np.where((band > np.nanmin(band)) & (band < np.nanmax(band)), band, np.nan)
    padded, (height, width) = np.pad(band, 3, constant_values=np.nan), band.shape
    differences, slopes = np.zeros(0), np.zeros(0)
    for down, across in NEAREST_FIRST:
        step = np.abs(band - padded[3 + down :, 3 + across :][:height, :width])
        paired = ~np.isnan(step)
        differences, slopes = np.append(differences, step[paired]), np.append(slopes, slope[paired])
        if len(differences) >= ENOUGH_PAIRS:
            break
    if not len(differences):
        return 0.0
    flattest = differences[slopes <= np.quantile(slopes, 0.25)]  # or texture would count as noise
    return (MEDIAN_TO_DEVIATION * np.median(flattest)) ** 2 / 2
