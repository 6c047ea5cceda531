"""Fits one photograph under three masks at two learning rates, all in one compiled call."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from skimage import data

from pltd_jax import core, draw_mask, score, tokens

clean = data.astronaut()[40:232:4, 130:322:4].astype(np.float32) / 255
masks = [draw_mask("random", clean.shape, rate) for rate in (0.1, 0.3, 0.6)]
problems = [core.Problem(clean * mask, mask, tokens(clean * mask, mask)) for mask in masks]
batch = jax.tree.map(lambda *leaves: jnp.stack(leaves), *problems)


def fit(problem: core.Problem, rate: float) -> Float[Array, "height width bands"]:
    solver = core.pltd(optax.adam(rate), rank=16, widths=(16,))
    return core.solve(solver, problem, jax.random.key(0), steps=150).estimate


over_rates = jax.vmap(fit, in_axes=(None, 0))
estimates = jax.jit(jax.vmap(over_rates, in_axes=(0, None)))(batch, jnp.array([1e-3, 1e-2]))
psnr = np.array([[score(clean, np.asarray(each)).psnr for each in row] for row in estimates])
print("PSNR, with a row for each mask and a column for each rate:", psnr.round(1), sep="\n")
