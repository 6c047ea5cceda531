"""Builds the Optax transformation that a method's settings describe."""

import functools
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PyTree

from pltd_jax.core.low_rank import FACTORS
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import Optimizer
from pltd_jax.ops.tensors import Index, Scalar
from pltd_jax.plugins import fingerprint_of

WARMUP_STEPS = 20

sgd = functools.partial(optax.sgd, momentum=0.9)
schedule_free = functools.partial(optax.contrib.schedule_free_adamw, warmup_steps=WARMUP_STEPS)
# The rate scales the first length that the line search tries.
lbfgs = functools.partial(
    optax.lbfgs, linesearch=optax.scale_by_zoom_linesearch(8, initial_guess_strategy="one")
)


def prodigy(learning_rate: Any, b1: float = 0.9, b2: float = 0.999, **options: Any) -> Any:
    return optax.contrib.prodigy(learning_rate, (b1, b2), **options)


def muon(learning_rate: Any, b1: float = 0.9, b2: float = 0.999, **options: Any) -> Any:
    """Muon on the layers' kernels and Adam on the rest. Optax's default would skip convolutions."""

    def axes(path: tuple[Any, ...], leaf: Array) -> optax.contrib.MuonDimensionNumbers | None:
        if not path[-1].key.startswith("kernel") or leaf.ndim < 2:
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(leaf.ndim - 1)), leaf.ndim - 1)

    # Three times the usual RMS: kernels gain from larger steps than factors.
    options = {"beta": b1, "adam_b1": b1, "consistent_rms": 0.6, **options}
    kernels = functools.partial(jax.tree.map_with_path, axes)
    return optax.contrib.muon(
        learning_rate, adam_b2=b2, muon_weight_dimension_numbers=kernels, **options
    )


def transformation(config: Descending) -> optax.GradientTransformationExtraArgs:
    inner = _at_rate(config, config.learning_rate)
    if config.factor_learning_rate is not None:
        inner = optax.partition(
            {"factors": _at_rate(config, config.factor_learning_rate), "rest": inner},
            lambda params: {name: "factors" if name == FACTORS else "rest" for name in params},
        )
    return optax.chain(*[] if config.clip is None else [clip_by_running_norm(config.clip)], inner)


def clip_by_running_norm(limit: float, decay: float = 0.9) -> optax.GradientTransformation:
    """Cuts the gradient's norm to `limit` times the running mean of the norms let through."""

    def update(gradients: PyTree, mean: Array, _params: PyTree = None) -> tuple[PyTree, Array]:
        norm = optax.tree.norm(gradients)
        mean = jnp.where(mean > 0, mean, norm)
        allowed = jnp.minimum(norm, limit * mean)
        clipped = optax.tree.scale(jnp.where(norm > allowed, allowed / norm, 1), gradients)
        return clipped, decay * mean + (1 - decay) * allowed

    return optax.GradientTransformation(lambda _params: jnp.zeros(()), update)


@functools.cache
def traced_step(optimizer: Optimizer, arguments: tuple[tuple[str, Any], ...]) -> str:
    """A digest of one step's computation. It makes no array, and so does not start XLA."""
    own = optimizer.own_settings()
    config = Descending(steps=100, optimizer=optimizer, arguments=arguments, **own)

    def step(params: PyTree, scalars: dict[str, Any]) -> PyTree:
        built = transformation(config.with_scalars(scalars))
        extras = {"value": 0.0, "grad": params, "value_fn": optax.tree.sum}
        return built.update(params, built.init(params), params, **extras)

    ones = functools.partial(np.ones, dtype=np.float32)
    params = {"kernel_0": ones((3, 3, 2, 2)), "bias_0": ones(2), FACTORS: {"rows": ones((4, 2))}}
    with jax.enable_x64(False):
        traced = jax.make_jaxpr(step)(params, config.scalars())
    return fingerprint_of([re.sub(r" at 0x\w+", "", str(traced)), traced.consts])


def _at_rate(config: Descending, rate: Any) -> optax.GradientTransformation:
    def schedule(step: Index) -> Scalar:
        warmup, done = jnp.minimum(1, (step + 1) / WARMUP_STEPS), step / config.steps
        shapes = {
            "constant": jnp.ones(()),
            "trapezoid": warmup * jnp.minimum(1, 2 * (1 - done) + 0.02),
            "cosine": warmup * (1 + jnp.cos(jnp.pi * done)) / 2,
        }
        return shapes[config.schedule] * rate

    rates = [] if rate is None else [schedule if config.optimizer.scheduled else rate]
    return config.optimizer.builder()(*rates, **config.options())
