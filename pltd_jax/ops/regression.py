"""Least squares, and features for a smooth function of a few variables."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from pltd_jax.ops.planes import sampled

Inputs = Float[Array, "points inputs"]

CENTRES = 200


def solved(gram: Float[Array, "n n"], goal: Float[Array, "n ..."]) -> Float[Array, "n ..."]:
    """For a positive definite `gram`. Its gradient reuses the factor, and never goes through it."""
    factor = jax.lax.linalg.cholesky(jax.lax.stop_gradient(gram), symmetrize_input=False)

    def solve(_: object, vector: Array) -> Array:
        return jax.scipy.linalg.cho_solve((factor, True), vector)

    return jax.lax.custom_linear_solve(lambda vector: gram @ vector, goal, solve, symmetric=True)


def bells(
    examples: Inputs, real: Bool[Array, " points"], width: float
) -> Callable[[Inputs], Float[Array, "points centres"]]:
    """Round some of the `real` examples. `width` is in deviations of those."""
    centres = examples[sampled(real, CENTRES)[0]]
    spread = width**2 * centres.var(axis=0).sum() + 1e-12

    def features(points: Inputs) -> Float[Array, "points centres"]:
        squares = (
            (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
        )
        heights = 1 / (1 + jnp.maximum(squares, 0) / spread) ** 2 + 1e-12
        return heights / jnp.linalg.norm(heights, axis=1, keepdims=True)

    return features
