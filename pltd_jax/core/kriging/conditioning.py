"""The gaps of a Gaussian field given its other entries, by preconditioned conjugate gradients.

A filter alone cannot precondition this: beside the data the field is held fast, and deep in a
cloud it swings as widely as the prior. So long waves get terms of their own, which act only there.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from pltd_jax.core.kriging.frequencies import RINGS, Frequencies
from pltd_jax.core.kriging.spectrum import Field, Gains, Spectrum, analysed, synthesised
from pltd_jax.ops.planes import distances
from pltd_jax.ops.tensors import Index, Scalar

# In pixels: the shortest and the longest wave of a term, and the depth at which it acts in full.
LONG_WAVES = ((12, 50, 8), (40, 400, 30))
MOST_PINNED = 0.1  # scattered gaps reach it
FREE_MEAN = 100  # times the variance of the longest waves


class Waves(NamedTuple):
    down: Float[Array, "height rows"]  # Hartley's basis, which is real
    across: Float[Array, "width columns"]
    frequency: Int[Array, "rows columns"]  # flat indices
    gain: Float[Array, "rows columns"]


class Gaps(NamedTuple):
    mask: Bool[Array, "channels height width"]
    depth: Field  # to the nearest pixel with an observed band of that date
    pinned: Float[Array, ""]  # the share of the modes, softest first, that the data holds fast

    @classmethod
    def of(
        cls,
        mask: Bool[Array, "channels height width"],
        frames: Int[np.ndarray, " channels"],
        counted: Bool[Array, "channels height width"],
    ) -> "Gaps":
        """`counted` leaves out the margin."""
        frame = np.unique(frames, return_inverse=True)[1]
        clear = jnp.zeros((frame.max() + 1, *mask.shape[1:]), bool).at[frame].max(~mask & counted)
        depth = jax.vmap(lambda plane: distances(plane, LONG_WAVES[-1][2]))(clear)[frame]
        gaps = (mask & counted).sum()
        usual = depth.sum(where=counted) / jnp.maximum(1, gaps)
        pinned = jnp.minimum(0.3 / jnp.maximum(1, usual) ** 2, 1 - gaps / (counted.sum() + 1))
        return cls(mask, depth, pinned.clip(0.002, MOST_PINNED))

    def in_stripes(self, holds: Bool[Array, ""]) -> "Gaps":
        """Counted as deeper, they are solved in a third fewer steps. Scattered gaps are not."""
        deeper = jnp.where(holds, 2, 1)
        return Gaps(self.mask, self.depth * deeper, self.pinned / deeper**3)


def conditioned(
    spectrum: Spectrum,
    grid: Frequencies,
    gaps: Gaps,
    field: Field,
    is_draw: Bool[Array, ""],
    key: PRNGKeyArray,
    steps: Index,
    tolerance: Scalar,
    guess: Field | float = jnp.nan,
) -> Field:
    """A draw of the gaps, or else their mean, sought from the `guess` where that is not NaN.

    It stops when a step gains less than `tolerance` a gap, in twice the logarithm of the density.
    """
    # The clear part of a cloudy date need not have the whole date's mean.
    precisions = (1 / spectrum.mode_variances(grid)).at[0, 0].divide(FREE_MEAN)
    sample = precisions[:, precisions.shape[1] // 2]
    softened = 1 / (precisions + jnp.quantile(sample, gaps.pinned))
    axes, power = spectrum.axes[grid.ring], jnp.exp(grid.splines @ spectrum.log_power)

    ring_precisions = spectrum.axes / spectrum.variances[:, None] @ spectrum.axes.mT
    by_power = (precisions[..., :1] * spectrum.variances[grid.ring, None, :1])[:, None]

    def energy(field: Field) -> Field:
        """As `filtered` by the precisions, in one product."""
        waves = jnp.einsum("kznc,kcd->kznd", analysed(field, grid), ring_precisions[grid.ring])
        return synthesised(waves * by_power, grid, field.shape) * gaps.mask

    def filtered(field: Field, gains: Gains) -> Field:
        modes = jnp.einsum("kznc,kcd->kznd", analysed(field, grid), axes) * gains[:, None]
        return synthesised(jnp.einsum("kznd,kcd->kznc", modes, axes), grid, field.shape)

    def eased(residual: Field) -> Field:
        total = filtered(residual, softened)
        for shortest, longest, depth in LONG_WAVES:
            waves = _waves(field.shape[1:], shortest, longest)
            ring = np.abs(RINGS + np.log(2 * shortest)).argmin()
            covariance = spectrum.axes[ring] * spectrum.variances[ring] @ spectrum.axes[ring].T
            reach = 1 - jnp.square(1 - jnp.minimum(gaps.depth / depth, 1))
            sizes = waves.down.T @ (reach * residual @ waves.across)
            sizes = jnp.tensordot(covariance, sizes, 1) * power[waves.frequency] * waves.gain
            total += reach * (waves.down @ sizes @ waves.across.T)
        return total * gaps.mask

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, _, field, residual, direction, before = state
        descent = eased(residual)
        size = jnp.vdot(residual, descent) + 1e-30
        direction = descent + size / before * direction
        pushed = energy(direction)
        length = size / (jnp.vdot(direction, pushed) + 1e-30)
        field, residual = field + length * direction, residual - length * pushed
        return count + 1, length * size, field, residual, direction, size

    def from_prior() -> Field:
        deviations = jax.lax.rsqrt(precisions.at[0, 0].set(jnp.inf))
        return filtered(jax.random.normal(key, field.shape), deviations)

    # A draw is one from the prior, plus the mean of what that leaves unexplained.
    prior = jax.lax.cond(is_draw, from_prior, lambda: jnp.zeros_like(field))
    start = jnp.where(gaps.mask, jnp.nan_to_num(guess - prior), field - prior)
    residual, enough = -energy(start), tolerance * gaps.mask.sum()
    state: Any = jnp.int32(0), jnp.float32(jnp.inf), start, residual, 0 * start, jnp.float32(1)
    state = jax.lax.while_loop(lambda now: (now[0] < steps) & (now[1] > enough), step, state)
    return prior + state[2]


def _waves(shape: tuple[int, ...], shortest: float, longest: float) -> Waves:
    height, width = shape

    def along(size: int) -> tuple[np.ndarray, np.ndarray]:
        cycles = np.arange(-(size // shortest), size // shortest + 1, dtype=int)
        phase = 2 * np.pi / size * np.outer(np.arange(size), cycles)
        return (np.cos(phase) + np.sin(phase)) / np.sqrt(size), np.abs(cycles)

    (down, rows), (across, columns) = along(height), along(width)
    radius = np.hypot(rows[:, None] / height, columns / width) + 1e-4
    gain = np.maximum(0, 1 - (radius * shortest) ** 2) / (1 + (radius * longest) ** -2.5) / 2
    return Waves(down, across, rows[:, None] * (width // 2 + 1) + columns, gain)  # type: ignore[arg-type]
