"""What some Optax optimizers need besides a gradient. Each is known by its state."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree

from pltd_jax.ops.tensors import Scalar

LINE_SEARCH = optax.ScaleByZoomLinesearchState, optax.ScaleByBacktrackingLinesearchState
SCHEDULE_FREE, SAM = optax.contrib.ScheduleFreeState, optax.contrib.SAMState
CURVATURE = optax.contrib.HutchinsonState


class Slow(NamedTuple):
    """Lookahead's second copy of the parameters, which Optax would keep beside the first."""

    inner: optax.OptState
    params: PyTree


class Averaged(NamedTuple):
    params: PyTree
    steps: Scalar


def averaging(decay: float) -> optax.GradientTransformation:
    """Last in a chain, it changes no step, and the estimate is that of the parameters' average."""

    def update(updates: PyTree, state: Any, params: PyTree = None) -> tuple[PyTree, Averaged]:
        steps, now = state.steps + 1, optax.apply_updates(params, updates)
        share = jnp.clip(10 / steps, 1 - decay, 1)  # a longer memory would hold an early fit back
        return updates, Averaged(optax.incremental_update(now, state.params, share), steps)

    return optax.GradientTransformation(lambda params: Averaged(params, jnp.float32(0)), update)


def parts(state: optax.OptState, kind: Any) -> list[Any]:
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]


def with_plain_params(optimizer: optax.GradientTransformation) -> Any:
    """The same optimizer, which takes extra arguments, and no `LookaheadParams`."""
    inner = optax.with_extra_args_support(optimizer)

    def quiet(record: logging.LogRecord) -> bool:
        return "has no attribute `fast`" not in record.getMessage()

    def init(params: PyTree) -> optax.OptState:
        logging.getLogger("absl").addFilter(quiet)
        try:
            state = inner.init(params)
        finally:
            logging.getLogger("absl").removeFilter(quiet)
        is_bare = parts(state, optax.LookaheadState) and not parts(state, Slow)
        return Slow(state, params) if is_bare else state

    def update(gradients: PyTree, state: Any, params: PyTree = None, **extras: Any) -> Any:
        if not isinstance(state, Slow):
            return inner.update(gradients, state, params, **extras)
        both: Any = optax.LookaheadParams(params, state.params)
        both, after = inner.update(gradients, state.inner, both, **extras)
        return both.fast, Slow(after, optax.apply_updates(state.params, both.slow))

    return optax.GradientTransformationExtraArgs(init, update)


def updated(
    optimizer: optax.GradientTransformationExtraArgs,
    state: optax.OptState,
    params: PyTree,
    objective: Callable[[PyTree], Scalar],
    value: Any,
    gradients: PyTree,
) -> tuple[PyTree, optax.OptState, Any]:
    """The updates, the next state, and how many gradients the step took in all."""
    probes = []

    def probe(at: PyTree, index: int) -> PyTree:
        probes.append(index)
        return descending(jax.grad(objective)(at))

    extras = {"value": value, "grad": gradients, "value_fn": objective}
    if parts(state, CURVATURE):
        extras["obj_fn"] = objective
    if parts(state, SAM):  # it refuses any other
        extras = {"grad_fn": probe}
    updates, after = optimizer.update(gradients, state, params, **extras)
    trials = sum(part.info.num_linesearch_steps for part in parts(after, LINE_SEARCH))
    # A product with the Hessian costs about two gradients, and each draws a new key.
    pairs = zip(parts(state, CURVATURE), parts(after, CURVATURE), strict=True)
    products = sum(2 * jnp.any(old.key != new.key) for old, new in pairs)
    return updates, after, 1 + len(probes) + trials + products


def descending(gradients: PyTree) -> PyTree:
    """For complex parameters, JAX's gradient is the conjugate of the steepest direction."""
    return jax.tree.map(lambda leaf: leaf.conj() if jnp.iscomplexobj(leaf) else leaf, gradients)


def evaluation_params(state: optax.OptState, params: PyTree) -> PyTree:
    """The parameters to predict with: some optimizers train elsewhere than they report."""

    def masked(node: object) -> bool:
        return isinstance(node, optax.MaskedNode)

    def either(first: PyTree, marks: PyTree, second: PyTree) -> PyTree:
        trees = marks, first, second
        return jax.tree.map(lambda mark, a, b: b if masked(mark) else a, *trees, is_leaf=masked)

    # With two learning rates there are two states, each with the other's parameters masked.
    for part in parts(state, (SCHEDULE_FREE, Slow, SAM, Averaged)):
        if isinstance(part, SCHEDULE_FREE):
            own = optax.contrib.schedule_free_eval_params(part, either(params, part.z, part.z))
        elif isinstance(part, Slow | Averaged):
            own = part.params
        elif part.cache is not None:  # between its steps, SAM stands at an adversarial point
            own = optax.tree.where(part.steps_since_sync > 0, part.cache, params)
        else:
            continue
        params = either(own, own, params)
    return params
