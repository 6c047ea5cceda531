"""What the presets add to Optax."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PyTree

from pltd_jax.ops.tensors import Scalar

WARMUP_STEPS = 20


def schedule(shape: str, rate: Any, steps: int) -> optax.Schedule:
    def rate_at(step: Any) -> Scalar:
        warmup, done = jnp.minimum(1, (step + 1) / WARMUP_STEPS), step / steps
        shapes = {
            "constant": jnp.ones(()),
            "trapezoid": warmup * jnp.minimum(1, 2 * (1 - done) + 0.02),
            "cosine": warmup * (1 + jnp.cos(jnp.pi * done)) / 2,
        }
        return shapes[shape] * rate

    return rate_at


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


def clip_by_running_norm(limit: float, decay: float = 0.9) -> optax.GradientTransformation:
    """Cuts the gradient's norm to `limit` times the running mean of the norms let through."""

    def update(gradients: PyTree, mean: Array, _params: PyTree = None) -> tuple[PyTree, Array]:
        norm = optax.tree.norm(gradients)
        mean = jnp.where(mean > 0, mean, norm)
        allowed = jnp.minimum(norm, limit * mean)
        clipped = optax.tree.scale(jnp.where(norm > allowed, allowed / norm, 1), gradients)
        return clipped, decay * mean + (1 - decay) * allowed

    return optax.GradientTransformation(lambda _params: jnp.zeros(()), update)
