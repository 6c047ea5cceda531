"""The frequencies of a periodic grid, in order of their radius and cut into equal chunks.

A spectrum has one matrix between channels for each ring of frequencies. In chunks, applying them
all is one batched product.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int
from scipy.linalg import block_diag

LOWEST, HIGHEST = np.log(1 / 700), np.log(0.71)  # cycles a pixel
RINGS = np.linspace(np.log(1 / 200), np.log(0.6), 14)
RING_WIDTH = 0.28  # in the logarithm of the radius
MOST_CHUNKS = 256
RADIAL_KNOTS, ANGULAR_KNOTS = 12, 6


class Frequencies(NamedTuple):
    order: Int[Array, "chunks size"]  # flat indices; the last chunk ends in some beyond the grid
    place: Int[Array, " frequencies"]  # of each in `order`
    ring: Int[Array, " chunks"]  # the nearest
    pooling: Float[Array, "rings chunks"]  # how much each chunk tells of each ring
    counts: Float[Array, " chunks"]  # of real numbers
    splines: Float[Array, "frequencies terms"]  # a basis for the logarithm of the power
    newton: Float[Array, "terms terms"]  # the inverse of its penalised Gram matrix


@functools.lru_cache(maxsize=4)
def frequencies_of(channels: int, height: int, width: int) -> Frequencies:
    down, across = np.meshgrid(np.fft.fftfreq(height), np.fft.rfftfreq(width), indexing="ij")
    radius = np.log(np.hypot(np.hypot(down, across), 0.7 / max(height, width))).ravel()
    total, by_radius = len(radius), np.argsort(radius, kind="stable")
    chunks = min(MOST_CHUNKS, math.ceil(total / max(channels, 16)))
    size = math.ceil(total / chunks)
    chunks = math.ceil(total / size)
    order = np.append(by_radius, [total] * (chunks * size - total)).astype(int).reshape(-1, size)
    counts = 2.0 * (order < total).sum(axis=1)
    middle = 2 * np.append(radius, 0)[order].sum(axis=1) / counts
    splines = splines_at(radius, np.arctan2(down, across).ravel())

    parts = (
        order,
        np.argsort(by_radius),
        np.abs(middle[:, None] - RINGS).argmin(axis=1),
        np.stack([_pooling(middle - ring, counts, 4 * channels + 24) for ring in RINGS]),
        counts,
        splines,
        np.linalg.inv(splines.T @ splines + roughness()),
    )
    single: Any = (part.astype(np.int32 if part.dtype == int else np.float32) for part in parts)
    return Frequencies(*single)


def splines_at(
    radius: Float[np.ndarray, " n"], angle: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "n terms"]:
    """Piecewise linear in the radius's logarithm, with the two lowest harmonics of the angle."""

    def hats(knots: int) -> Float[np.ndarray, "n knots"]:
        position = np.interp(radius, (LOWEST, HIGHEST), (0, knots - 1))
        return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(knots)))

    waves = [wave(turns * angle)[:, None] for turns in (2, 4) for wave in (np.cos, np.sin)]
    return np.hstack([hats(RADIAL_KNOTS), *(wave * hats(ANGULAR_KNOTS) for wave in waves)])


def roughness() -> Float[np.ndarray, "terms terms"]:
    """Favours a power law, and directions that are weak and alike at all scales."""
    bends = np.diff(np.eye(RADIAL_KNOTS), 2, axis=0)
    steps = np.diff(np.eye(ANGULAR_KNOTS), axis=0)
    return block_diag(100 * bends.T @ bends, *[5000 * steps.T @ steps + np.eye(ANGULAR_KNOTS)] * 4)


def _pooling(
    apart: Float[np.ndarray, " chunks"], counts: Float[np.ndarray, " chunks"], enough: int
) -> Float[np.ndarray, " chunks"]:
    """A bell round one ring, widened until it holds enough numbers for a covariance."""
    for width in RING_WIDTH * 1.2 ** np.arange(25):
        if (weights := np.exp(-((apart / width) ** 2) / 2)) @ counts >= enough:
            break
    return weights
