"""Completion by the tensor nuclear norm (Lu, Feng, Lin and Yan, IJCAI 2018).

Minimises the nuclear norms of the frontal slices after an FFT along the bands, subject to the
observed entries. The settings are the authors' for every shape, but for a tolerance that float32
can reach.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from pltd_jax.config import Count, Positive, Weight
from pltd_jax.fitting.algorithm import Algorithm, Sample, Step, Tensor
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.classical.iteration import AdmmConfig, Index, all_within, misfit
from pltd_jax.methods.classical.tensors import Transform, shrink_tubal
from pltd_jax.observation import Observation


@dataclass(frozen=True, kw_only=True)
class TnnConfig(AdmmConfig):
    steps: Count = 500
    penalty: Positive = 1e-4
    tolerance: Weight = 1e-4  # of any entry's change, and of its misfit
    transform: Transform = "fft"


class State(NamedTuple):
    image: Tensor
    multiplier: Tensor  # zero in the gaps


class TnnAdmm(Algorithm[TnnConfig]):
    def start(self, sample: Sample, key: PRNGKeyArray) -> State:
        return State(sample.values, jnp.zeros_like(sample.values))

    def step(self, state: State, sample: Sample, index: Index, key: PRNGKeyArray) -> Step:
        penalty = self.config.penalty_at(index)
        # In the gaps, the paper's slack variable amounts to keeping the last image.
        target = jnp.where(sample.observed, sample.values + state.multiplier / penalty, state.image)
        image = shrink_tubal(target, 1 / penalty, self.config.transform)
        residual = jnp.where(sample.observed, sample.values - image, 0)
        return Step(
            State(image, state.multiplier + penalty * residual),
            misfit(image, sample),
            all_within(self.config.tolerance, image - state.image, residual),
        )

    def estimate(self, state: State, sample: Sample) -> Tensor:
        return state.image


class Tnn(Iterative[TnnConfig]):
    config_type = TnnConfig

    def configure(self, observation: Observation, preset: str) -> TnnConfig:
        return TnnConfig()

    def algorithm(self) -> type[TnnAdmm]:
        return TnnAdmm
