"""Learns on held-out entries to tell an error's size from signs that need no truth."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float64

from pltd_jax.data.shapes import Cube, CubeMask, Noise
from pltd_jax.data.uncertainty import NINETY_PERCENT
from pltd_jax.stages.judge import Judge
from pltd_jax.stages.tune.signs import FLOOR, KRIGING_SLOPES, Stages, signs_of

RIDGE, RIDGE_AN_ENTRY = 10.0, 0.05
DEEPER = 2  # how far the logarithm of kriging's variance is trusted beyond what was held out
ENOUGH_ENTRIES = 200_000
# A few large errors widen every interval. Those that cover more are narrowed, but only so far.
MOST_COVERED, LEAST_LEVEL = 0.93, 0.7


class ErrorModel(NamedTuple):
    """The logarithm of the expected squared error is linear in the signs, within their range."""

    level: float
    slopes: Float64[np.ndarray, " signs"]
    lowest: Float64[np.ndarray, " signs"]
    highest: Float64[np.ndarray, " signs"]
    ceiling: float = 0.0  # of that logarithm

    @classmethod
    def of(cls, trial: Stages, judge: Judge) -> "ErrorModel":
        values, held = judge.values, judge.held
        if not held.any():
            return cls(np.log(values[trial.observed].var() + FLOOR), *np.zeros((3, 0)))
        signs = np.stack([sign[held] for sign in signs_of(trial)], axis=1).astype(float)
        errors = np.square(values[held] - trial.final[held], dtype=float) + FLOOR
        some = np.s_[:: -(-len(errors) // ENOUGH_ENTRIES)]
        expected: Any
        if trial.spread is None:
            (lowest, highest), expected, ridge = np.quantile(signs, (0, 1), axis=0), 0, RIDGE
        else:  # the errors of one area are alike, so they are far less evidence than they seem
            lowest, highest = np.quantile(signs, (0, 0.995), axis=0)
            highest[0] += DEEPER
            expected, ridge = np.array(KRIGING_SLOPES), RIDGE_AN_ENTRY * len(errors[some])
        signs = signs.clip(lowest, highest)
        slopes = _log_linear_fit((signs - signs.mean(axis=0))[some], errors[some], expected, ridge)
        # The fit follows the typical entry, but the total lies in the few worst: match that.
        shape = np.exp(signs @ slopes)
        level = errors.sum() / shape.sum()
        if trial.spread is None:
            widest = np.quantile(errors / shape, MOST_COVERED) / NINETY_PERCENT**2
            return cls(np.log(np.clip(widest, LEAST_LEVEL * level, level)), slopes, lowest, highest)
        # One odd area can sway the total, but not a quantile.
        level = np.sqrt(level * np.quantile(errors / shape, 0.9) / NINETY_PERCENT**2)
        return cls(np.log(level), slopes, lowest, highest, np.log(np.quantile(errors, 0.98)))

    def squared(self, stages: Stages) -> Cube:
        logarithm = np.full(stages.final.shape, self.level, np.float32)
        for slope, low, high, sign in zip(*self[1:4], signs_of(stages), strict=False):
            logarithm += slope * np.clip(sign, low, high)
        return np.exp(np.minimum(logarithm, self.ceiling))


def less_noise(errors: Cube, noise: Noise, observed: CubeMask) -> Cube:
    """Held-out values are noisy too, and that part of their error is not the estimate's."""
    errors = np.maximum(errors - noise, 0.1 * errors)
    return np.where(observed, errors * noise / (errors + noise + FLOOR), errors)


def _log_linear_fit(
    signs: Float64[np.ndarray, "entries signs"],
    errors: Float64[np.ndarray, " entries"],
    expected: Any,
    ridge: float,
) -> Float64[np.ndarray, " signs"]:
    """The slopes of the log-variance under which the errors are most probable."""
    from scipy.optimize import minimize

    design = np.column_stack([np.ones(len(signs)), signs])
    start = np.append(np.log(errors.mean()), np.broadcast_to(expected, signs.shape[1]))
    pull = ridge * (np.arange(design.shape[1]) > 0)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logarithm, moved = design @ weights, weights - start
        ratio = errors * np.exp(-logarithm.clip(-50, 50))
        return np.sum(logarithm + ratio) + pull @ moved**2, design.T @ (
            1 - ratio
        ) + 2 * pull * moved

    return minimize(cost, start, jac=True, method="L-BFGS-B").x[1:]
