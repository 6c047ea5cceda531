"""Tensor correlated total variation (Wang, Peng, Qin, Wang and Meng, TPAMI 2023).

Minimises the mean tensor nuclear norm of the image's gradients, subject to the observed entries.
Up to four bands are taken for colour, and differenced along the rows and columns; more are
differenced along the bands too.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax.config import Count, Positive, Weight
from pltd_jax.fitting.algorithm import Algorithm, Sample, Scalar, Step, Tensor
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.classical.iteration import AdmmConfig, Index, all_within, is_colour, misfit
from pltd_jax.methods.classical.tensors import (
    Transform,
    difference,
    difference_adjoint,
    shrink_tubal,
    solve_smoothing,
)
from pltd_jax.observation import Observation

Gradients = Float[Array, "axes height width bands"]


@dataclass(frozen=True, kw_only=True)
class TctvConfig(AdmmConfig):
    steps: Count = 500
    penalty: Positive = 1e-4
    tolerance: Weight = 1e-4  # of any entry's change, and of its misfit
    transform: Transform = "dct"
    along_bands: bool  # whether the bands are differenced too


class State(NamedTuple):
    image: Tensor
    multiplier: Tensor  # zero in the gaps
    low_rank: Gradients
    gradient_multipliers: Gradients


class TctvAdmm(Algorithm[TctvConfig]):
    def start(self, sample: Sample, key: PRNGKeyArray) -> State:
        # The authors start from noise. The problem is convex, so zeros serve as well.
        zeros = jnp.zeros((len(self._axes), *sample.values.shape))
        return State(sample.values, jnp.zeros_like(sample.values), zeros, zeros)

    def step(self, state: State, sample: Sample, index: Index, key: PRNGKeyArray) -> Step:
        penalty = self.config.penalty_at(index)
        offsets = state.gradient_multipliers / penalty
        target = jnp.where(sample.observed, sample.values + state.multiplier / penalty, state.image)
        pull = sum(map(difference_adjoint, state.low_rank - offsets, self._axes))
        image = solve_smoothing(target + pull, dict.fromkeys(self._axes, 1.0))
        gradients = self._gradients(image)
        low_rank = self._shrink(gradients + offsets, 1 / (len(self._axes) * penalty))
        residual = jnp.where(sample.observed, sample.values - image, 0)
        multiplier = state.multiplier + penalty * residual
        return Step(
            State(image, multiplier, low_rank, penalty * (offsets + gradients - low_rank)),
            misfit(image, sample),
            all_within(self.config.tolerance, image - state.image, residual),
        )

    def estimate(self, state: State, sample: Sample) -> Tensor:
        return state.image

    @property
    def _axes(self) -> range:
        return range(3 if self.config.along_bands else 2)

    def _gradients(self, image: Tensor) -> Gradients:
        return jnp.stack([difference(image, axis) for axis in self._axes])

    def _shrink(self, gradients: Gradients, threshold: Scalar) -> Gradients:
        if self.config.transform == "dct":  # the authors scale it to the FFT's gain
            threshold /= math.sqrt(gradients.shape[-1])
        return jax.vmap(lambda each: shrink_tubal(each, threshold, self.config.transform))(
            gradients
        )


class Tctv(Iterative[TctvConfig]):
    config_type = TctvConfig

    def configure(self, observation: Observation, preset: str) -> TctvConfig:
        return TctvConfig(along_bands=not is_colour(observation))

    def algorithm(self) -> type[TctvAdmm]:
        return TctvAdmm

    def floats_per_pixel(self, config: TctvConfig, bands: int) -> int:
        return 40 * bands
