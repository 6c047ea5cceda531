"""Tensor correlated total variation (Wang, Peng, Qin, Wang and Meng, TPAMI 2023).

Minimises the mean tensor nuclear norm of the image's gradients, subject to the observed entries.
Up to four bands are taken for colour, and differenced along the rows and columns; more are
differenced along the bands too.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.data.survey import Survey
from pltd_jax.methods.classical.iteration import Admm, Step, all_within, is_colour, misfit
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.ops.tensors import (
    Index,
    Scalar,
    Tensor,
    Transform,
    difference,
    difference_adjoint,
    shrink_tubal,
    solve_smoothing,
)

Gradients = Float[Array, "axes height width bands"]


class State(NamedTuple):
    image: Tensor
    multiplier: Tensor  # zero in the gaps
    low_rank: Gradients
    gradient_multipliers: Gradients


@dataclass(frozen=True, kw_only=True)
class Tctv(Admm):
    steps: Count = 500
    penalty: Positive = 1e-4
    tolerance: Weight = 1e-4  # of any entry's change, and of its misfit
    transform: Transform = "dct"
    along_bands: bool  # whether the bands are differenced too

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        return cls(along_bands=not is_colour(survey))

    def floats_per_pixel(self, bands: int) -> int:
        return 40 * bands

    def rivals(self) -> list[Settings]:
        return [{"transform": "fft"}]

    def start(self, problem: Problem, key: PRNGKeyArray) -> State:
        # The authors start from noise. The problem is convex, so zeros serve as well.
        zeros = jnp.zeros((len(self._axes), *problem.values.shape))
        return State(problem.values, jnp.zeros_like(problem.values), zeros, zeros)

    def iterate(self, state: State, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        penalty = self.penalty_at(index)
        offsets = state.gradient_multipliers / penalty
        target = jnp.where(
            problem.observed, problem.values + state.multiplier / penalty, state.image
        )
        pull = sum(map(difference_adjoint, state.low_rank - offsets, self._axes))
        image = solve_smoothing(target + pull, dict.fromkeys(self._axes, 1.0))
        gradients = self._gradients(image)
        low_rank = self._shrink(gradients + offsets, 1 / (len(self._axes) * penalty))
        residual = jnp.where(problem.observed, problem.values - image, 0)
        multiplier = state.multiplier + penalty * residual
        return Step(
            State(image, multiplier, low_rank, penalty * (offsets + gradients - low_rank)),
            misfit(image, problem),
            all_within(self.tolerance, image - state.image, residual),
        )

    @property
    def _axes(self) -> range:
        return range(3 if self.along_bands else 2)

    def _gradients(self, image: Tensor) -> Gradients:
        return jnp.stack([difference(image, axis) for axis in self._axes])

    def _shrink(self, gradients: Gradients, threshold: Scalar) -> Gradients:
        if self.transform == "dct":  # the authors scale it to the FFT's gain
            threshold /= math.sqrt(gradients.shape[-1])
        return jax.vmap(lambda each: shrink_tubal(each, threshold, self.transform))(gradients)
