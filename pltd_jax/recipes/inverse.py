"""An image seen through an operator: its measurement, its plain inverse, and a fit's problem."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from feature_export.cache import Tokens
from pltd_jax.core import Problem
from pltd_jax.data.measurement import Measurement
from pltd_jax.data.observation import Observation
from pltd_jax.ops.tensors import Tensor
from pltd_jax.plugins import Plugin, needs_two

DAMPING, ROUNDS = 0.02, 20  # of the plain least squares


def measure(operator: Plugin, image: Any, seed: Any) -> Any:
    return operator.code(image, *[jax.random.key(seed)] * needs_two(operator.code))


@jax.enable_x64(False)
@functools.partial(jax.jit, static_argnums=0)
def simulated(operator: Plugin, image: Tensor, seed: Any) -> Any:
    """It takes the derivative too, so that an operator with none fails before any fit."""
    return jax.vjp(lambda each: jnp.asarray(measure(operator, each, seed)), image)[0]


@jax.enable_x64(False)
@functools.partial(jax.jit, static_argnums=(0, 1))
def least_squares(
    operator: Plugin, shape: tuple[int, ...], values: Any, observed: Any, seed: Any
) -> Tensor:
    """Damped, from the flat image that fits best, with the operator linearised at mid-grey."""

    def real(measured: Any) -> Any:
        return jnp.stack([jnp.real(measured), jnp.imag(measured)]) * observed

    ones = jnp.ones(shape)
    grey, slope = jax.linearize(lambda image: real(measure(operator, image, seed)), ones / 2)
    back, missed, flat = jax.linear_transpose(slope, ones), real(values) - grey, slope(ones)
    energy = jnp.vdot(flat, flat)
    level = jnp.vdot(flat, missed) / (energy + 1e-12)
    change, _ = jax.scipy.sparse.linalg.cg(
        lambda image: back(slope(image))[0] + DAMPING * energy / ones.size * image,
        back(missed - level * flat)[0],
        maxiter=ROUNDS,
    )
    return 0.5 + level + change


@dataclass(frozen=True)
class _Scaled:
    """The operator on a fit's scale. It holds no array, so that problems can share a batch."""

    operator: Plugin

    def __call__(self, estimate: Tensor, problem: Problem) -> Any:
        own = problem.extra
        return (
            measure(self.operator, estimate * own["span"] + own["low"], own["seed"]) / own["unit"]
        )


def problem_through(seen: Observation, measured: Measurement, tokens: Tokens | None) -> Problem:
    low, span = (np.float32(each / measured.peak) for each in (seen.lows, seen.spans))
    unit = np.float32(span.max() or 1)
    extra = {"low": low, "span": span, "unit": unit, "seed": np.uint32(measured.seed)}
    arrays: Any = measured.values / unit, measured.observed, tokens
    more: Any = {"shape": seen.shape, "band_means": seen.band_means, "extra": extra}
    return Problem(*arrays, operator=_Scaled(measured.operator), **more)
