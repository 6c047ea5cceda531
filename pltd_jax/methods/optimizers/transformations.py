"""Builds the Optax transformation that a method's settings describe."""

import functools
import re
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import PyTree

from pltd_jax.core.low_rank import FACTORS
from pltd_jax.core.optimizers import WARMUP_STEPS, clip_by_running_norm, schedule
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import Optimizer
from pltd_jax.plugins import fingerprint_of

sgd = functools.partial(optax.sgd, momentum=0.9)
schedule_free = functools.partial(optax.contrib.schedule_free_adamw, warmup_steps=WARMUP_STEPS)
# The rate scales the first length that the line search tries.
lbfgs = functools.partial(
    optax.lbfgs, linesearch=optax.scale_by_zoom_linesearch(8, initial_guess_strategy="one")
)


def prodigy(learning_rate: Any, b1: float = 0.9, b2: float = 0.999, **options: Any) -> Any:
    return optax.contrib.prodigy(learning_rate, (b1, b2), **options)


def transformation(config: Descending) -> optax.GradientTransformationExtraArgs:
    inner = _at_rate(config, config.learning_rate)
    if config.factor_learning_rate is not None:
        inner = optax.partition(
            {"factors": _at_rate(config, config.factor_learning_rate), "rest": inner},
            lambda params: {name: "factors" if name == FACTORS else "rest" for name in params},
        )
    return optax.chain(*[] if config.clip is None else [clip_by_running_norm(config.clip)], inner)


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
    scheduled = (
        schedule(config.schedule, rate, config.steps) if config.optimizer.scheduled else rate
    )
    rates = [] if rate is None else [scheduled]
    return config.optimizer.builder()(*rates, **config.options())
