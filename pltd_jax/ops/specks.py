"""Kriging of a lone pixel, with the covariance of the clear windows round it.

It is in NumPy, since loading JAX takes longer than filling a hundred such pixels.
"""

import numpy as np
from jaxtyping import Bool, Float, Float64
from numpy.lib.stride_tricks import sliding_window_view

Bands = Float64[np.ndarray, " bands"]
Covariance = Float64[np.ndarray, "bands*pixels bands*pixels"]

RADIUS, REACH = 2, 28  # pixels: of a window, and within which others are learned from
SIDE = 2 * RADIUS + 1
LENGTH = 1.5  # pixels, of the smooth field that stands in where there are few examples


def kriged(
    values: Float[np.ndarray, "height width bands"],
    observed: Bool[np.ndarray, "height width bands"],
    pixel: tuple[int, ...],
) -> tuple[Bands, Bands]:
    """A pixel's values and their variances. The arrays have a margin of RADIUS unknown pixels."""
    bands, window = values.shape[2], tuple(slice(at, at + SIDE) for at in pixel)
    own, known = (each[window].reshape(-1, bands).T for each in (values, observed))
    shares, given = known / np.maximum(1, known.sum(axis=1, keepdims=True)), known.ravel()
    levels = (own * shares).sum(axis=1, keepdims=True)
    own = ((own - levels) * known).ravel()

    area = tuple(slice(max(0, at - REACH), at + REACH + SIDE) for at in pixel)
    clear = sliding_window_view(observed[area].all(axis=2), (SIDE, SIDE)).all(axis=(2, 3))
    windows = sliding_window_view(values[area], (SIDE, SIDE), (0, 1))[clear]
    windows = windows.reshape(-1, *known.shape)
    departures = windows - np.einsum("wbp,bp->wb", windows, shares)[..., None]
    examples = departures.reshape(-1, own.size) if clear.any() else own[None]
    # Those that look like its own window count most.
    distances = np.abs(np.square(examples) @ given - examples @ (2 * own) + own @ own)
    weights = (distances + 0.1 * distances.mean() + 1e-20) ** -2
    weights /= weights.sum()

    examples = examples * np.sqrt(weights)[:, None]
    scatter = examples.T @ examples
    covariance = scatter + _smooth_field(scatter, bands) * given.sum() / len(examples)
    wanted = SIDE**2 * np.arange(bands) + SIDE**2 // 2
    slopes = np.linalg.solve(covariance[given][:, given], covariance[given][:, wanted])
    misses = np.eye(own.size)[:, wanted]
    misses[given] -= slopes
    flattery = 1 + min(1, given.sum() * weights @ weights)  # of errors on what was learned from
    return levels[:, 0] + own[given] @ slopes, flattery * np.square(examples @ misses).sum(0)


def _smooth_field(scatter: Covariance, bands: int) -> Covariance:
    """Of the same size, and with the same ties between the bands."""
    between = np.einsum("apbp->ab", scatter.reshape(bands, SIDE**2, bands, -1)) / SIDE**2
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T
    apart = np.linalg.norm(places[:, None] - places, axis=2) / LENGTH
    in_space = 1 + (1 + apart) * np.exp(-apart) + 0.02 * np.eye(SIDE**2)
    return np.kron(between + np.diag(1e-3 * between.diagonal() + 1e-14), in_space)
