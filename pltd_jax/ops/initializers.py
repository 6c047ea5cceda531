"""Starting values as PyTorch draws them, since the papers' settings were tuned on those."""

import math

import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer
from jaxtyping import Array, PRNGKeyArray


def symmetric_uniform(bound: float) -> Initializer:
    def draw(key: PRNGKeyArray, shape: tuple[int, ...], dtype: type = jnp.float32) -> Array:
        return jax.random.uniform(key, (math.prod(shape),), dtype, -bound, bound).reshape(shape)

    return draw  # type: ignore[return-value]


def by_fan_in(fan_in: int) -> Initializer:
    """For the weights and the biases of dense and convolution layers."""
    return symmetric_uniform(fan_in**-0.5)
