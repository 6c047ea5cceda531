"""Fully-connected tensor network (Zheng, Huang, Zhao, Zhao and Jiang, AAAI 2021).

Fits one factor for each axis, each bonded to every other, by proximal alternating least squares,
and raises the ranks whenever the fit settles. A bond's rank is by default the square root of its
shorter axis, rounded, from 2 to 5. The bond between rows and columns takes what is left of one
parameter for every 25 entries, up to the authors' largest rank, 50.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.data.survey import Survey
from pltd_jax.errors import require
from pltd_jax.methods.classical.factored import (
    Factored,
    full_order,
    full_shape,
    parameter_budget,
)
from pltd_jax.methods.classical.iteration import Step, is_near, misfit, paste
from pltd_jax.methods.classical.networks import Bond, Factor, Network
from pltd_jax.methods.config import Count, Positive, Weight
from pltd_jax.ops.tensors import AnyOrder, Index

RAISES = 5  # each rank starts this far below its last value, or at 1


class State(NamedTuple):
    image: AnyOrder
    # Shaped for the last ranks, with zeros beyond the present ones, which a refit leaves at zero.
    factors: list[Factor]
    raises_left: Int[Array, ""]


@dataclass(frozen=True, kw_only=True)
class Fctn(Factored):
    steps: Count = 1000
    # The last rank of each pair of axes: 12, 13, 23, or for video 12, 13, 14, 23, 24, 34.
    ranks: tuple[Count, ...]
    proximal_weight: Positive = 0.1
    raise_tolerance: Positive = 1e-2  # the relative change at which the ranks rise
    tolerance: Weight = 1e-5  # the relative change at which the fit stops

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        shape = full_shape(survey)
        ranks = {
            bond: min(5, max(2, round(math.sqrt(min(shape[axis] for axis in bond)))))
            for bond in _bonds(shape)
        }
        rows, columns, *_ = map(math.prod, Network(shape, ranks | {(0, 1): 1}).factor_shapes())
        ranks[0, 1] = min(50, max(2, round(parameter_budget(survey) / (rows + columns))))
        return cls(ranks=tuple(ranks.values()))

    def check(self, survey: Survey) -> None:
        bonds = len(_bonds(full_shape(survey)))
        cause = f"this data needs {bonds} ranks, one for each pair of axes, not {self.ranks}."
        require(len(self.ranks) == bonds, cause)

    def start(self, problem: Problem, key: PRNGKeyArray) -> State:
        image, raises = full_order(problem).values, jnp.int32(RAISES)
        factors = self._network(image.shape).draw(jax.random.uniform, key)
        return State(image, [each * _in_use(each.shape, raises) for each in factors], raises)

    def iterate(self, state: State, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        problem, network = full_order(problem), self._network(state.image.shape)
        factors, weight = list(state.factors), self.proximal_weight
        for axis, factor in enumerate(state.factors):
            factors[axis] = network.refit(factors, axis, state.image, factor, weight)
        model = network.contract(factors)
        image = paste((model + weight * state.image) / (1 + weight), problem)
        settled = is_near(image, state.image, self.raise_tolerance)
        raises_left = jnp.maximum(state.raises_left - settled, 0)
        for axis, value in enumerate(jax.random.uniform(key, (len(factors),))):
            shape = factors[axis].shape
            new = _in_use(shape, raises_left) & ~_in_use(shape, state.raises_left)
            factors[axis] = jnp.where(new, value, factors[axis])
        return Step(
            State(image, factors, raises_left),
            misfit(model, problem),
            is_near(image, state.image, self.tolerance) & (state.raises_left == 0),
        )

    def parameters(self, params: State) -> list[Factor]:
        return params.factors

    def floats_for_ranks(self, survey: Survey) -> int:
        return self._network(full_shape(survey)).floats()

    def _network(self, shape: tuple[int, ...]) -> Network:
        return Network(shape, dict(zip(_bonds(shape), self.ranks, strict=True)))


def _in_use(shape: tuple[int, ...], raises_left: Int[Array, ""]) -> Bool[Array, "1 ..."]:
    """Which entries of a factor lie within the present ranks."""
    within = [
        place < jnp.maximum(1, rank - raises_left)
        for place, rank in zip(np.indices(shape[1:]), shape[1:], strict=True)
    ]
    return jnp.stack(within).all(axis=0, keepdims=True)


def _bonds(shape: tuple[int, ...]) -> list[Bond]:
    return list(itertools.combinations(range(len(shape)), 2))
