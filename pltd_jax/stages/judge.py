"""Weighs estimates against each other on held-out entries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pltd_jax.data.shapes import Cube, CubeMask

DOUBT = 0.25  # how far a weight is expected to lie from its default
BLOCK = 8  # pixels; the errors within a block are not independent evidence


@dataclass(frozen=True)
class Judge:
    """Knows the observed values that a trial has not seen."""

    values: Cube
    held: CubeMask

    def error(self, estimate: Cube) -> float:
        """The sum of squares."""
        return float(np.square(self.values[self.held] - estimate[self.held], dtype=float).sum())

    def lead(self, estimate: Cube, rival: Cube) -> float:
        """By how many standard errors `estimate` is the better one."""
        own, other = (np.square((self.values - each)[self.held]) for each in (estimate, rival))
        gains = self._by_block(other - own)
        return float(gains.sum() / (np.linalg.norm(gains) or 1))

    def weights(self, base: Cube, others: Sequence[Cube], default: float) -> list[float]:
        """For `blend`. They leave the default only as far as the evidence is firm."""
        from scipy.optimize import nnls

        start = base[self.held].astype(float)
        moves = np.stack([other[self.held] - start for other in others], axis=1)
        wanted = self.values[self.held] - start
        weights = np.full(len(others), default)
        for _ in range(2):  # the noise is what the weights leave unexplained
            missed = wanted - moves @ weights
            scatter = sum(np.square(self._by_block(move * missed)).sum() for move in moves.T)
            noise = scatter / (np.square(moves).sum() or 1)
            pull = np.sqrt(noise + 1e-20) / DOUBT * np.eye(len(others))
            goals = np.append(wanted, default * pull.diagonal())
            weights, _ = nnls(np.vstack([moves, pull]), goals)
        return weights.round(2).tolist()

    def _by_block(self, terms: Float[np.ndarray, " held"]) -> Float[np.ndarray, " blocks"]:
        rows, columns, _ = np.nonzero(self.held)
        return np.bincount(rows // BLOCK * self.held.shape[1] + columns // BLOCK, terms)


def blend(base: Cube, others: Sequence[Cube], weights: Sequence[float]) -> Cube:
    """Moves `base` towards each of the others by its weight."""
    return sum((w * (other - base) for other, w in zip(others, weights, strict=True)), base)
