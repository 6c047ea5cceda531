"""Enlarges a picture twofold, by fitting an image whose halving is the picture."""

import jax
import numpy as np
import optax
from jaxtyping import Array, Float
from skimage import data

from pltd_jax import core, score


def halve(image: Float[Array, "24 24 3"]) -> Float[Array, "12 12 3"]:
    return image.reshape(12, 2, 12, 2, 3).mean(axis=(1, 3))


sharp = data.astronaut()[60:108:2, 180:228:2].astype(np.float32) / 255
small = halve(sharp)
problem = core.Problem(small, np.ones(small.shape, bool), operator=halve, shape=sharp.shape)
solver = core.pltd(optax.adam(1e-2), rank=16, widths=(16, 16))
solution = core.solve(solver, problem, jax.random.key(0), steps=400)

enlarged = score(sharp, np.asarray(solution.estimate)).psnr
repeated = score(sharp, small.repeat(2, axis=0).repeat(2, axis=1)).psnr
print(f"enlarged: {enlarged:.1f} dB, with each pixel repeated: {repeated:.1f} dB")
