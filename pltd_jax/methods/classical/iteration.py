"""What the classical methods share: their solver, the penalty's schedule and stopping tests."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, Bool, PRNGKeyArray, PyTree

from pltd_jax.core import Metrics, Problem, Solver, State
from pltd_jax.data.survey import Survey
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.config import Positive, Weight
from pltd_jax.ops.tensors import AnyOrder, Index, Scalar, Tensor

Growth = Annotated[float, pydantic.Field(ge=1, allow_inf_nan=False)]


class Step(NamedTuple):
    state: PyTree
    misfit: Scalar
    converged: Bool[Array, ""]


class Classical(Iterative, Solver):
    """Its own solver, whose `params` are all that `iterate` carries from step to step."""

    def start(self, problem: Problem, key: PRNGKeyArray) -> PyTree:
        raise NotImplementedError

    def iterate(self, state: Any, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        raise NotImplementedError

    def solver(self, platform: str) -> Solver:
        return self

    def parameters(self, params: Any) -> Any:
        return ()

    def init(self, problem: Problem, key: PRNGKeyArray, params: PyTree = None) -> State:
        params = self.start(problem, key) if params is None else params
        return State(params, (), jnp.int32(0), jnp.bool(False), key)

    def step(self, state: State, problem: Problem) -> tuple[State, Metrics]:
        key = jax.random.fold_in(state.key, state.step)
        params, loss, converged = self.iterate(state.params, problem, state.step, key)
        keep_if_converged = functools.partial(jnp.where, state.converged)
        moved = jax.tree.map(keep_if_converged, state[:4], (params, (), state.step + 1, converged))
        return State._make((*moved, *state[4:])), Metrics(loss, loss)

    def estimate(self, state: State, problem: Problem) -> Tensor:
        return state.params.image


@dataclass(frozen=True, kw_only=True)
class Admm(Classical):
    penalty: Positive  # of the augmented Lagrangian, at the first step
    growth: Growth = 1.1  # of the penalty, at each step
    largest_penalty: Positive = 1e10
    tolerance: Weight  # of the method's stopping test

    def penalty_at(self, index: Index) -> Scalar:
        return jnp.minimum(self.penalty * self.growth**index, self.largest_penalty)


def paste(estimate: AnyOrder, problem: Problem) -> AnyOrder:
    return jnp.where(problem.observed, problem.values, estimate)


def misfit(estimate: AnyOrder, problem: Problem) -> Scalar:
    """The mean squared error per observed entry."""
    return jnp.mean((estimate - problem.values) ** 2, where=problem.observed)


def all_within(tolerance: float, *errors: AnyOrder) -> Bool[Array, ""]:
    return jnp.stack([jnp.abs(error).max() for error in errors]).max() <= tolerance


def is_near(new: AnyOrder, old: AnyOrder, tolerance: Scalar | float) -> Bool[Array, ""]:
    """Whether the change is at most this share of the old norm."""
    return jnp.sum((new - old) ** 2) <= tolerance**2 * jnp.sum(old**2)


def is_colour(survey: Survey) -> bool:
    """Whether the authors' settings for colour apply, rather than those for spectral data."""
    return survey.shape[2] <= 4
