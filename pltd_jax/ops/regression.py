"""A smooth function of a few variables, fitted to examples."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from pltd_jax.ops.planes import sampled

Inputs = Float[Array, "points inputs"]
Outputs = Float[Array, "points outputs"]

CENTRES = 200


def regressed(
    inputs: Inputs,
    outputs: Outputs,
    real: Bool[Array, " points"],
    width: float = 0.5,
    ridge: float = 1e-4,
) -> Callable[[Inputs], Outputs]:
    """Ridge regression on bells round some of the `real` examples.

    `width` is in deviations of the inputs, and `ridge` is per example.
    """
    share = real / jnp.maximum(real.sum(), 1)
    centres, mean = inputs[sampled(real, CENTRES)[0]], share @ outputs
    spread = width**2 * (share @ jnp.square(inputs - share @ inputs)).sum() + 1e-12

    def features(points: Inputs) -> Float[Array, "points centres"]:
        squares = (
            (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
        )
        bells = 1 / (1 + jnp.maximum(squares, 0) / spread) ** 2
        return bells / jnp.linalg.norm(bells, axis=1, keepdims=True)

    design = features(inputs)
    gram = design.T * share @ design + ridge * jnp.eye(CENTRES)
    weights = jnp.linalg.solve(gram, design.T * share @ (outputs - mean))
    return lambda points: mean + features(points) @ weights
