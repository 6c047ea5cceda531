"""Builds the Optax transformation that a method's settings describe."""

import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import PyTree

from pltd_jax.core import protocols
from pltd_jax.core.low_rank import FACTORS
from pltd_jax.core.optimizers import WARMUP_STEPS, clip_by_running_norm, schedule
from pltd_jax.plugins import fingerprint_of

Build = Callable[..., optax.GradientTransformation]

sgd = functools.partial(optax.sgd, momentum=0.9)
schedule_free = functools.partial(optax.contrib.schedule_free_adamw, warmup_steps=WARMUP_STEPS)


def prodigy(learning_rate: Any, b1: float = 0.9, b2: float = 0.999, **options: Any) -> Any:
    return optax.contrib.prodigy(learning_rate, **{"betas": (b1, b2), **options})


def sam(learning_rate: Any, b1: float = 0.9, b2: float = 0.999, rho: float = 0.05) -> Any:
    """Adam, on the gradient at a distance of `rho` uphill."""
    uphill = optax.chain(optax.contrib.normalize(), optax.sgd(rho))
    return optax.contrib.sam(optax.adam(learning_rate, b1, b2), uphill, opaque_mode=True)


def lookahead(
    learning_rate: Any,
    b1: float = 0.9,
    b2: float = 0.999,
    sync_period: int = 5,
    slow_step_size: float = 0.5,
) -> Any:
    return optax.lookahead(optax.adam(learning_rate, b1, b2), sync_period, slow_step_size)


def transformation(
    build: Build, rates: tuple[Any, Any], shape: str | None, steps: int, clip: Any
) -> optax.GradientTransformationExtraArgs:
    """`rates` are the usual one and that of the factors. With no `shape`, they are constant."""

    def at_rate(rate: Any) -> optax.GradientTransformation:
        given = [] if rate is None else [schedule(shape, rate, steps) if shape else rate]
        return protocols.with_plain_params(build(*given))

    inner = at_rate(rates[0])
    if rates[1] is not None:
        inner = optax.partition(
            {"factors": at_rate(rates[1]), "rest": inner},
            lambda params: {name: "factors" if name == FACTORS else "rest" for name in params},
        )
    return optax.chain(*[] if clip is None else [clip_by_running_norm(clip)], inner)


def needs_of(build: Callable[[], optax.GradientTransformation]) -> set[str]:
    """Which of the special kinds it is, or holds."""
    state = jax.eval_shape(lambda tree: protocols.with_plain_params(build()).init(tree), _sample())
    kinds = {
        "line_search": protocols.LINE_SEARCH,
        "plain_rate": (*protocols.LINE_SEARCH, protocols.SCHEDULE_FREE),
        "whole_objective": (protocols.SAM, protocols.CURVATURE),
    }
    return {name for name, kind in kinds.items() if protocols.parts(state, kind)}


def traced_step(build: Build, scalars: dict[str, float]) -> str:
    """A digest of one step's computation. It makes no array, and so does not start XLA."""

    def step(params: PyTree, scalars: dict[str, Any]) -> PyTree:
        built = build(scalars)
        return protocols.updated(built, built.init(params), params, optax.tree.sum, 0.0, params)[:2]

    with jax.enable_x64(False):
        traced = jax.make_jaxpr(step)(_sample(), scalars)
    return fingerprint_of([re.sub(r" at 0x\w+", "", str(traced)), traced.consts])


def _sample() -> PyTree:
    ones = functools.partial(np.ones, dtype=np.float32)
    return {"kernel_0": ones((3, 3, 2, 2)), "bias_0": ones(2), FACTORS: {"rows": ones((4, 2))}}
