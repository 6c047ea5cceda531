"""What every iterative method provides, and the plainest loop over it."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import NamedTuple

import jax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from pltd_jax.core.problem import Problem
from pltd_jax.errors import require
from pltd_jax.ops.tensors import Scalar, Tensor


class State(NamedTuple):
    """Checkpoints hold these fields, but for the key, in this order."""

    params: PyTree
    optimizer_state: PyTree
    step: Int[Array, ""]  # how many were taken
    converged: Bool[Array, ""]  # if so, further steps change nothing
    key: PRNGKeyArray
    variables: PyTree = None  # a module's collections besides `params`, such as `batch_stats`


class Metrics(NamedTuple):
    """Of the state that a step began with."""

    loss: Scalar  # what is minimised, with any priors
    misfit: Scalar  # the mean squared error per observed entry, without the weights
    gradient_norm: Scalar | None = None
    update_norm: Scalar | None = None
    evaluations: Scalar | None = None  # of the gradient in this step, with those of a line search


class Solver(ABC):
    """Three pure functions of one fit."""

    @abstractmethod
    def init(self, problem: Problem, key: PRNGKeyArray, params: PyTree = None) -> State:
        """The first state: at `params` if they are given, and else at random ones."""

    @abstractmethod
    def step(self, state: State, problem: Problem) -> tuple[State, Metrics]: ...

    @abstractmethod
    def estimate(self, state: State, problem: Problem) -> Tensor:
        """The image that this state stands for. The observed values are not pasted into it."""


class Solution(NamedTuple):
    estimate: Tensor
    losses: Float[Array, " steps"]
    state: State


def solve(
    solver: Solver, problem: Problem, key: PRNGKeyArray, steps: int = 300, *, params: PyTree = None
) -> Solution:
    """Takes a fixed number of steps, so that it can be differentiated. `params` starts it warm."""
    require(
        isinstance(steps, Integral) and steps >= 0,
        f"steps is {steps}; it must be a whole number of 0 or more, and static under jit.",
    )

    @jax.jit
    def run(problem: Problem, key: PRNGKeyArray, params: PyTree) -> Solution:
        def step(state: State, _: None) -> tuple[State, Scalar]:
            state, metrics = solver.step(state, problem)
            return state, metrics.loss

        state, losses = jax.lax.scan(step, solver.init(problem, key, params), length=steps)
        return Solution(solver.estimate(state, problem), losses, state)

    return run(problem, key, params)
