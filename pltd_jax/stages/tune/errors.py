"""Learns on held-out entries to tell an error's size from signs that need no truth."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from pltd_jax.data.shapes import Cube, CubeMask, Noise
from pltd_jax.stages.judge import Judge

FLOOR = 1e-8  # squares below this, on the scale of 0 to 1, count as none
RIDGE = 10.0
ENOUGH_ENTRIES = 200_000


class Stages(NamedTuple):
    """One restoration as it took shape. Where its stages disagree, it is unsure."""

    observed: CubeMask
    smooth: Cube
    fitted: Cube
    final: Cube
    spread: Cube | None = None  # kriging's own variance


class ErrorModel(NamedTuple):
    """The logarithm of the expected squared error is linear in the signs, within their range."""

    level: float
    slopes: Float64[np.ndarray, " signs"]
    lowest: Float64[np.ndarray, " signs"]
    highest: Float64[np.ndarray, " signs"]

    @classmethod
    def of(cls, trial: Stages, judge: Judge) -> "ErrorModel":
        values, held = judge.values, judge.held
        if not held.any():
            return cls(np.log(values[trial.observed].var() + FLOOR), *np.zeros((3, 0)))
        signs = np.stack([sign[held] for sign in _signs(trial)], axis=1).astype(float)
        errors = np.square(values[held] - trial.final[held], dtype=float) + FLOOR
        some = np.s_[:: -(-len(errors) // ENOUGH_ENTRIES)]
        slopes = _log_linear_fit((signs - signs.mean(axis=0))[some], errors[some])[1:]
        # The fit follows the typical entry, but the total lies in the few worst: match that.
        level = np.log(errors.sum() / np.exp(signs @ slopes).sum())
        return cls(level, slopes, signs.min(axis=0), signs.max(axis=0))

    def squared(self, stages: Stages) -> Cube:
        logarithm = np.full(stages.final.shape, self.level, np.float32)
        for slope, low, high, sign in zip(*self[1:], _signs(stages), strict=False):
            logarithm += slope * np.clip(sign, low, high)
        return np.exp(np.minimum(logarithm, 0))


def less_noise(errors: Cube, noise: Noise, observed: CubeMask) -> Cube:
    """Held-out values are noisy too, and that part of their error is not the estimate's."""
    errors = np.maximum(errors - noise, 0.1 * errors)
    return np.where(observed, errors * noise / (errors + noise + FLOOR), errors)


def _signs(stages: Stages) -> Iterator[Cube]:
    """Logarithms of the local detail, of the stages' disagreement, and of the lack of data."""
    from scipy import ndimage

    observed, smooth, fitted, final, spread = stages

    def near(squares: Cube, radius: float) -> Cube:
        return np.log(ndimage.gaussian_filter(squares, radius, axes=(0, 1)) + FLOOR)

    def all_bands(cube: Cube) -> Cube:
        return cube.mean(axis=2, keepdims=True)

    def energy(taps: list[float]) -> Cube:
        return np.add(*(ndimage.correlate1d(final, taps, axis) ** 2 for axis in (0, 1)))

    detail, grain = energy([-0.5, 0, 0.5]), energy([1, -2, 1])
    distances = [ndimage.distance_transform_edt(~band) for band in np.moveaxis(observed, 2, 0)]
    signs = (
        near(detail, 0.7),
        near(all_bands(detail), 3),
        near(grain, 1.5),
        near(grain, 6),
        np.log(grain.mean(axis=(0, 1)) + FLOOR),
        near((final - fitted) ** 2, 1.5),
        near((final - smooth) ** 2, 0.7),
        np.log(np.maximum(np.stack(distances, axis=2), 1), dtype=np.float32),
        np.log1p(observed.sum(axis=2, keepdims=True) - observed, dtype=np.float32),
        np.log(
            ndimage.gaussian_filter(all_bands(observed), 1.5, axes=(0, 1)) + 0.1 * observed.mean()
        ),
    )
    of_kriging = () if spread is None else (near(spread, 3),)
    return (np.broadcast_to(sign, final.shape) for sign in (*signs, *of_kriging))


def _log_linear_fit(
    signs: Float64[np.ndarray, "entries signs"], errors: Float64[np.ndarray, " entries"]
) -> Float64[np.ndarray, " signs+1"]:
    """The level and slopes of the log-variance under which the errors are most probable."""
    from scipy.optimize import minimize

    design = np.column_stack([np.ones(len(signs)), signs])
    ridge = RIDGE * (np.arange(design.shape[1]) > 0)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logarithm = design @ weights
        ratio = errors * np.exp(-logarithm.clip(-50, 50))
        total = np.sum(logarithm + ratio) + ridge @ weights**2
        return total, design.T @ (1 - ratio) + 2 * ridge * weights

    start = np.log(errors.mean()) * (ridge == 0)
    return minimize(cost, start, jac=True, method="L-BFGS-B").x
