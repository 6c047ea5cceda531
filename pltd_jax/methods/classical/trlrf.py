"""Tensor ring with low-rank factors (Yuan, Li, Mandic, Cao and Zhao, AAAI 2019).

Fits a tensor ring, with a nuclear norm on each unfolding of each core. The settings are those of
the authors' image experiments. The rank is the one in their range, 4 to 12, that comes nearest to
one parameter for every 25 entries.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.data.survey import Survey
from pltd_jax.methods.classical.factored import (
    Factored,
    full_order,
    full_shape,
    parameter_budget,
)
from pltd_jax.methods.classical.iteration import Admm, Growth, Step, is_near, misfit, paste
from pltd_jax.methods.classical.networks import Factor, Network
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.ops.tensors import (
    AnyOrder,
    Index,
    Scalar,
    fold,
    shrink_singular_values,
    unfold,
)

Copies = Float[Array, "3 side rank rank"]  # of a core, one for each of its unfoldings


class State(NamedTuple):
    image: AnyOrder
    cores: list[Factor]
    low_rank: list[Copies]
    multipliers: list[Copies]


@dataclass(frozen=True, kw_only=True)
class Trlrf(Admm, Factored):
    steps: Count = 500
    penalty: Positive = 10.0
    growth: Growth = 1.015
    largest_penalty: Positive = 100.0
    tolerance: Weight = 1e-5  # of the relative change
    rank: Count
    fit_weight: Positive = 3.0  # of the squared error, against the nuclear norms

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        rank = math.sqrt(parameter_budget(survey) / sum(full_shape(survey)))
        return cls(rank=min(12, max(4, round(rank))))

    def rivals(self) -> list[Settings]:
        return [{"rank": math.ceil(self.rank * factor)} for factor in (0.5, 1.5)]

    def start(self, problem: Problem, key: PRNGKeyArray) -> State:
        shape = full_order(problem).values.shape
        image_key, cores_key = jax.random.split(key)
        cores = self._ring(shape).draw(jax.random.normal, cores_key)
        signs = [jnp.stack(3 * [jnp.sign(core)]) for core in cores]
        image = jax.random.uniform(image_key, shape)
        return State(image, cores, list(map(jnp.zeros_like, signs)), signs)

    def iterate(self, state: State, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        problem, ring = full_order(problem), self._ring(state.image.shape)
        penalty = self.penalty_at(index)
        stiffness = 3 * penalty / self.fit_weight
        cores, low_rank, multipliers = list(state.cores), [], []
        for axis, multiplier in enumerate(state.multipliers):
            offsets = multiplier / penalty
            anchor = (state.low_rank[axis] + offsets).mean(axis=0)
            cores[axis] = ring.refit(cores, axis, state.image, anchor, stiffness)
            low_rank.append(_shrink_unfoldings(cores[axis] - offsets, 1 / penalty))
            multipliers.append(multiplier + penalty * (low_rank[axis] - cores[axis]))
        model = ring.contract(cores)
        image = paste(model, problem)
        return Step(
            State(image, cores, low_rank, multipliers),
            misfit(model, problem),
            is_near(image, state.image, self.tolerance),
        )

    def parameters(self, params: State) -> list[Factor]:
        return params.cores

    def floats_for_ranks(self, survey: Survey) -> int:
        return self._ring(full_shape(survey)).floats()

    def _ring(self, shape: tuple[int, ...]) -> Network:
        bonds = [(axis, (axis + 1) % len(shape)) for axis in range(len(shape))]
        return Network(shape, dict.fromkeys(bonds, self.rank))


def _shrink_unfoldings(copies: Copies, threshold: Scalar) -> Copies:
    return jnp.stack(
        [
            fold(shrink_singular_values(unfold(copy, axis), threshold), axis, copy.shape)
            for axis, copy in enumerate(copies)
        ]
    )
