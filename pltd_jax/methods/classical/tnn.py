"""Completion by the tensor nuclear norm (Lu, Feng, Lin and Yan, IJCAI 2018).

Minimises the nuclear norms of the frontal slices after an FFT along the bands, subject to the
observed entries. The settings are the authors' for every shape, but for a tolerance that float32
can reach.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.methods.classical.iteration import Admm, Step, all_within, misfit
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.ops.tensors import Index, Tensor, Transform, shrink_tubal


class State(NamedTuple):
    image: Tensor
    multiplier: Tensor  # zero in the gaps


@dataclass(frozen=True, kw_only=True)
class Tnn(Admm):
    steps: Count = 500
    penalty: Positive = 1e-4
    tolerance: Weight = 1e-4  # of any entry's change, and of its misfit
    transform: Transform = "fft"

    def rivals(self) -> list[Settings]:
        return [{"transform": "dct"}]

    def start(self, problem: Problem, key: PRNGKeyArray) -> State:
        return State(problem.values, jnp.zeros_like(problem.values))

    def iterate(self, state: State, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        penalty = self.penalty_at(index)
        # In the gaps, the paper's slack variable amounts to keeping the last image.
        target = jnp.where(
            problem.observed, problem.values + state.multiplier / penalty, state.image
        )
        image = shrink_tubal(target, 1 / penalty, self.transform)
        residual = jnp.where(problem.observed, problem.values - image, 0)
        return Step(
            State(image, state.multiplier + penalty * residual),
            misfit(image, problem),
            all_within(self.tolerance, image - state.image, residual),
        )
