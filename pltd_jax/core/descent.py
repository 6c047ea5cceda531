"""Fits any Flax module to the observed entries with any Optax optimizer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray, PyTree

from pltd_jax.core.problem import Problem
from pltd_jax.core.solver import Metrics, Solver, State
from pltd_jax.errors import require
from pltd_jax.ops.tensors import Scalar, Tensor

Loss = Callable[[Array, Array], Array]


def descent(
    module: nn.Module, optimizer: optax.GradientTransformation, loss: Loss | None = None
) -> Solver:
    """Gradient descent on `module(problem)`, which returns the estimate.

    `loss(predictions, values)` gives each entry's loss, as `optax.huber_loss` does, and the mean
    over the observed entries is minimised. By default it is the squared error. If the module has a
    method `penalty(estimate, problem, step, key)`, that scalar is added.
    """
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
        estimate, variables = self.module.init_with_output(key, problem)
        require(
            (shape := getattr(estimate, "shape", None)) == problem.shape,
            f"the module returns shape {shape}, but the estimate has shape {problem.shape}.",
        )
        require(
            set(variables) == {"params"},
            f"the module has the collections {list(variables)}; it must have 'params' alone.",
        )
        params = variables["params"] if params is None else _like(variables["params"], params)
        return State(params, self.optimizer.init(params), jnp.int32(0), jnp.bool(False), key)

    def step(self, state: State, problem: Problem) -> tuple[State, Metrics]:
        given, problem = problem.values, problem.cleaned()
        key = jax.random.fold_in(state.key, state.step)
        # The squared error skips the gaps anyway, so it can do without a pass that zeroes them.
        target = problem.values if self.loss else jnp.asarray(given, problem.values.dtype)

        def terms(module: nn.Module) -> tuple[Scalar, Scalar]:
            loss, misfit = self._data_term(estimate := module(problem), problem, target)
            if hasattr(module, "penalty"):
                loss += module.penalty(estimate, problem, state.step, key)
            return loss, misfit

        def objective(params: PyTree) -> tuple[Scalar, Scalar]:
            apply = nn.apply(terms, self.module, mutable="intermediates")
            (loss, misfit), _ = apply({"params": params}, rngs=key)
            if self.weight_decay is not None:
                loss += self.weight_decay / 2 * optax.tree.norm(params, squared=True)
            return loss.astype(jnp.float32), misfit

        (loss, misfit), gradients = jax.value_and_grad(objective, has_aux=True)(state.params)
        searching = {"value": loss, "grad": gradients, "value_fn": lambda at: objective(at)[0]}
        updates, optimizer_state = optax.with_extra_args_support(self.optimizer).update(
            gradients, state.optimizer_state, state.params, **searching
        )
        state = state._replace(
            params=optax.apply_updates(state.params, updates),
            optimizer_state=optimizer_state,
            step=state.step + 1,
        )
        return state, Metrics(loss, misfit, optax.tree.norm(gradients), optax.tree.norm(updates))

    def estimate(self, state: State, problem: Problem) -> Tensor:
        params = _evaluation_params(state.optimizer_state, state.params)
        estimate: Any = self.module.apply({"params": params}, problem.cleaned(), rngs=state.key)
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
        total = squares = jnp.sum(jnp.real(errors * jnp.conj(errors)) * weights)
        count = jnp.maximum(problem.observed.sum(), 1)
        if self.loss is not None:
            losses = self.loss(jnp.where(observed, predictions, values), values)
            require(
                jnp.shape(losses) in ((), values.shape),
                f"the loss returns shape {jnp.shape(losses)}; it must be {values.shape} or ().",
            )
            total = jnp.sum(losses * weights, where=observed) if losses.ndim else losses * count
        divisor: dict[str, Any] = {"per_observed": count, "per_entry": values.size, "half_sum": 2}
        return total / divisor[self.data_term], squares / count


def _like(fresh: PyTree, params: PyTree) -> PyTree:
    needed, given = (jax.tree.map(jnp.shape, tree) for tree in (fresh, params))
    require(given == needed, f"params has the shapes {given}, but the module needs {needed}.")
    return jax.tree.map(lambda own, leaf: jnp.asarray(leaf, own.dtype), fresh, params)


def _evaluation_params(state: optax.OptState, params: PyTree) -> PyTree:
    """The parameters to predict with: schedule-free methods train elsewhere than they report."""

    def is_schedule_free(node: object) -> bool:
        return isinstance(node, optax.contrib.ScheduleFreeState)

    def masked(node: object) -> bool:
        return isinstance(node, optax.MaskedNode)

    # With two learning rates there are two states, each with the other's parameters masked.
    for part in filter(is_schedule_free, jax.tree.leaves(state, is_leaf=is_schedule_free)):
        own = jax.tree.map(lambda z, y: z if masked(z) else y, part.z, params, is_leaf=masked)
        averaged = optax.contrib.schedule_free_eval_params(part, own)
        params = jax.tree.map(lambda x, y: y if masked(x) else x, averaged, params, is_leaf=masked)
    return params
