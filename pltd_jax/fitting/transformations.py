"""Builds the Optax transformation that a config describes."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PyTree

from pltd_jax.config import DescentConfig
from pltd_jax.errors import InputError
from pltd_jax.fitting.optimizers import Optimizer

WARMUP_STEPS = 20
FACTORS = "low_rank"  # the top-level parameters that `factor_learning_rate` applies to


def transformation(config: DescentConfig) -> optax.GradientTransformationExtraArgs:
    inner = _at_rate(config, config.learning_rate)
    if config.factor_learning_rate is not None:
        inner = optax.partition(
            {"factors": _at_rate(config, config.factor_learning_rate), "rest": inner},
            lambda params: {name: "factors" if name == FACTORS else "rest" for name in params},
        )
    if config.clip is None or config.optimizer.line_search:
        return optax.chain(inner)
    return optax.chain(clip_by_running_norm(config.clip), inner)


def evaluation_params(state: optax.OptState, params: PyTree) -> PyTree:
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


def clip_by_running_norm(limit: float, decay: float = 0.9) -> optax.GradientTransformation:
    """Cuts the gradient's norm to `limit` times the running mean of the norms let through."""

    def update(gradients: PyTree, mean: Array, _params: PyTree = None) -> tuple[PyTree, Array]:
        norm = optax.tree.norm(gradients)
        mean = jnp.where(mean > 0, mean, norm)
        allowed = jnp.minimum(norm, limit * mean)
        clipped = optax.tree.scale(jnp.where(norm > allowed, allowed / norm, 1), gradients)
        return clipped, decay * mean + (1 - decay) * allowed

    return optax.GradientTransformation(lambda _params: jnp.zeros(()), update)


def sgd(learning_rate: optax.Schedule) -> optax.GradientTransformation:
    return optax.sgd(learning_rate, momentum=0.9)


def muon(learning_rate: optax.Schedule, b2: float) -> optax.GradientTransformation:
    """Muon on the layers' kernels and Adam on the rest. Optax's default would skip convolutions."""

    def axes(path: tuple[Any, ...], leaf: Array) -> optax.contrib.MuonDimensionNumbers | None:
        if not path[-1].key.startswith("kernel") or leaf.ndim < 2:
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(leaf.ndim - 1)), leaf.ndim - 1)

    return optax.contrib.muon(
        learning_rate,
        beta=0.9,
        adam_b2=b2,
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(axes, params),
        consistent_rms=0.6,  # three times the usual: kernels gain from larger steps than factors
    )


def schedule_free(learning_rate: float, b2: float) -> optax.GradientTransformation:
    return optax.contrib.schedule_free_adamw(learning_rate, warmup_steps=WARMUP_STEPS, b2=b2)


def lbfgs(learning_rate: float) -> optax.GradientTransformation:
    """The rate scales the first length that the line search tries."""
    search = optax.scale_by_zoom_linesearch(max_linesearch_steps=8, initial_guess_strategy="one")
    return optax.lbfgs(learning_rate, linesearch=search)


@functools.cache
def try_out(optimizer: Optimizer) -> None:
    """Traces one step of a user's optimizer, so that its faults show before any fit."""
    config = DescentConfig(steps=1, optimizer=optimizer, learning_rate=optimizer.learning_rate)

    def one_step(params: PyTree) -> PyTree:
        built = transformation(config)
        extras = {"value": 0.0, "grad": params, "value_fn": optax.tree.sum}
        return built.update(params, built.init(params), params, **extras)

    try:
        jax.eval_shape(one_step, {"layer": {"kernel": jnp.ones((3, 3, 2, 2))}})
    except Exception as error:  # a user's code can raise anything
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise InputError(
            f"optimizer '{optimizer.name}' failed with {cause}.\n"
            "It must be a function from a learning-rate schedule to an Optax transformation."
        ) from error


def _at_rate(config: DescentConfig, rate: float) -> optax.GradientTransformation:
    def schedule(step: Int[Array, ""]) -> Float[Array, ""]:
        warmup, done = jnp.minimum(1, (step + 1) / WARMUP_STEPS), step / config.steps
        shapes = {
            "constant": jnp.ones(()),
            "trapezoid": warmup * jnp.minimum(1, 2 * (1 - done) + 0.02),
            "cosine": warmup * (1 + jnp.cos(jnp.pi * done)) / 2,
        }
        return rate * shapes[config.schedule]

    optimizer = config.optimizer
    options = {"b2": config.beta2} if optimizer.takes_b2 else {}
    return optimizer.builder()(schedule if optimizer.scheduled else rate, **options)
