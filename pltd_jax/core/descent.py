"""Fits any Flax module to the observed entries with any Optax optimizer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree

from pltd_jax.core.modules import settled, streams, training
from pltd_jax.core.problem import Problem
from pltd_jax.core.protocols import descending, evaluation_params, updated, with_plain_params
from pltd_jax.core.solver import Metrics, Solver, State
from pltd_jax.errors import require
from pltd_jax.ops.tensors import Scalar, Tensor
from pltd_jax.plugins import refuse_nnx

Loss = Callable[[Array, Array], Array]


def descent(
    module: nn.Module, optimizer: optax.GradientTransformation, loss: Loss | None = None
) -> Solver:
    """Gradient descent on `module(problem)`, which returns the estimate.

    `loss(predictions, values)` gives each entry's loss, as `optax.huber_loss` does, and the mean
    over the observed entries is minimised. By default it is the squared error. If the module has a
    method `penalty(estimate, problem, step, key)`, that scalar is added.
    """
    refuse_nnx(module)
    require(isinstance(module, nn.Module), f"{module!r} is not an instance of a Flax Linen module.")
    require(hasattr(optimizer, "update"), f"{optimizer!r} is not an Optax transformation.")
    return Descent(module, optimizer, loss)


@dataclass(frozen=True, eq=False)
class Descent(Solver):
    module: nn.Module
    optimizer: optax.GradientTransformation
    loss: Loss | None = None
    data_term: str = "per_observed"  # what the sum of the entries' losses is divided by
    weight_decay: float | None = None

    def init(self, problem: Problem, key: PRNGKeyArray, params: PyTree = None) -> State:
        problem = problem.cleaned()
        estimate, variables = nn.init_with_output(training, self.module)(streams(key), problem)
        require(
            (shape := getattr(estimate, "shape", None)) == problem.shape,
            f"the module returns shape {shape}, but the estimate has shape {problem.shape}.",
        )
        require("params" in variables, "the module has no parameters to fit.")
        params = variables["params"] if params is None else _like(variables["params"], params)
        others = {name: each for name, each in variables.items() if name != "params"}
        optimizer_state = with_plain_params(self.optimizer).init(params)
        return State(params, optimizer_state, jnp.int32(0), jnp.bool(False), key, others or None)

    def step(self, state: State, problem: Problem) -> tuple[State, Metrics]:
        given, problem = problem.values, problem.cleaned()
        key, others = jax.random.fold_in(state.key, state.step), state.variables or {}
        # The squared error skips the gaps anyway, so it can do without a pass that zeroes them.
        target = problem.values if self.loss else jnp.asarray(given, problem.values.dtype)

        def terms(module: nn.Module) -> tuple[Scalar, Scalar]:
            loss, misfit = self._data_term(estimate := training(module, problem), problem, target)
            if hasattr(module, "penalty"):
                loss += module.penalty(estimate, problem, state.step, key)
            return loss, misfit

        def objective(params: PyTree) -> tuple[Scalar, tuple[Scalar, PyTree]]:
            apply = nn.apply(terms, self.module, mutable=["intermediates", *others])
            (loss, misfit), changed = apply({"params": params, **others}, rngs=streams(key))
            if self.weight_decay is not None:
                loss += self.weight_decay / 2 * optax.tree.norm(params, squared=True)
            return loss.astype(jnp.float32), (misfit, _kept(others, changed))

        (loss, (misfit, variables)), slopes = jax.value_and_grad(objective, has_aux=True)(
            state.params
        )
        updates, optimizer_state, evaluations = updated(
            with_plain_params(self.optimizer),
            state.optimizer_state,
            state.params,
            lambda at: objective(at)[0],
            loss,
            descending(slopes),
        )
        state = state._replace(
            params=optax.apply_updates(state.params, updates),
            optimizer_state=optimizer_state,
            step=state.step + 1,
            variables=variables or None,
        )
        norms = optax.tree.norm(slopes), optax.tree.norm(updates)
        return state, Metrics(loss, misfit, *norms, jnp.float32(evaluations))

    def estimate(self, state: State, problem: Problem) -> Tensor:
        problem, others = problem.cleaned(), state.variables or {}
        variables = {"params": evaluation_params(state.optimizer_state, state.params), **others}
        apply = nn.apply(settled, self.module, mutable=list(others))
        if "batch_stats" in others:
            fresh = apply(variables, problem, True, rngs=streams(state.key))[1]
            variables["batch_stats"] = fresh["batch_stats"]
        estimate: Tensor = apply(variables, problem, False, rngs=streams(state.key))[0]
        return estimate

    def _data_term(
        self, estimate: Tensor, problem: Problem, target: Array
    ) -> tuple[Scalar, Scalar]:
        """As `data_term` scales it, and the squared error per observed entry."""

        def planes(array: Array) -> Array:
            """Like the priors, so that the gradient is never transposed there and back."""
            return array if problem.operator or self.loss else jnp.moveaxis(array, 2, 0)

        observed, values = planes(problem.observed), planes(target)
        predictions, weights = planes(problem.measure(estimate)), jnp.float32(1)
        if problem.weights is not None:
            weights = planes(jnp.broadcast_to(jnp.float32(problem.weights), problem.values.shape))
        errors = jnp.where(observed, predictions - values, 0)
        squares = jnp.real(errors * jnp.conj(errors))
        total, count = jnp.sum(squares * weights), jnp.maximum(problem.observed.sum(), 1)
        if self.loss is not None:
            losses = self.loss(jnp.where(observed, predictions, values), values)
            require(
                jnp.shape(losses) in ((), values.shape),
                f"the loss returns shape {jnp.shape(losses)}; it must be {values.shape} or ().",
            )
            require(
                losses.ndim or problem.weights is None,
                "the problem has weights, so the loss must return each entry's, not their mean.",
            )
            total = jnp.sum(losses * weights, where=observed) if losses.ndim else losses * count
        divisor: dict[str, Any] = {"per_observed": count, "per_entry": values.size, "half_sum": 2}
        return total / divisor[self.data_term], squares.sum() / count


def _kept(before: PyTree, after: PyTree) -> PyTree:
    """The module's state after a call. What it sows only grows, so that stays as it was."""
    layout: Any = jax.tree.structure
    return before | {
        name: after[name] for name in before if layout(before[name]) == layout(after[name])
    }


def _like(fresh: PyTree, params: PyTree) -> PyTree:
    needed, given = (jax.tree.map(jnp.shape, tree) for tree in (fresh, params))
    require(given == needed, f"params has the shapes {given}, but the module needs {needed}.")
    return jax.tree.map(lambda own, leaf: jnp.asarray(leaf, own.dtype), fresh, params)
