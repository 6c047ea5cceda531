"""What an experiment needs round a method: a mask, and the scores of `pltd_jax.score`."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from pltd_jax.data.metrics import SSIM_WINDOW
from pltd_jax.errors import require
from pltd_jax.ops.planes import Planes, along_both
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Scalar


def random_mask(
    key: PRNGKeyArray, shape: tuple[int, ...], rate: Scalar | float
) -> Bool[Array, "..."]:
    """True at this share of the entries, to the nearest one."""
    count = int(np.prod(shape))
    return (jax.random.permutation(key, count) < jnp.round(rate * count)).reshape(shape)


def psnr(truth: Planes, estimate: Planes) -> Scalar:
    """In dB for a peak of 1: the mean over the bands that are not exact."""
    errors = jnp.square(jnp.subtract(*_pair(truth, estimate))).mean(axis=(0, 1))
    exact = errors == 0
    decibels = jnp.where(exact, 0, -10 * jnp.log10(jnp.where(exact, 1, errors)))
    return jnp.where(exact.all(), jnp.inf, decibels.sum() / jnp.maximum((~exact).sum(), 1))


@single_precision()
def ssim(truth: Planes, estimate: Planes) -> Scalar:
    """For a peak of 1: the mean over the bands. NaN for an image smaller than the window."""
    x, y = _pair(truth, estimate)

    def windows(count: int) -> Float[Array, "inner count"]:
        half = SSIM_WINDOW // 2
        apart = np.arange(half, count - half)[:, None] - np.arange(count)
        weights = np.exp(-((apart / 1.5) ** 2) / 2) * (np.abs(apart) <= half)
        return jnp.asarray(weights / weights.sum(axis=1, keepdims=True))

    moments = jnp.stack([x, y, x * y, x * x + y * y], axis=2)
    down, across = map(windows, x.shape[:2])
    x, y, product, squares = jnp.moveaxis(along_both(down, across, moments), 2, 0)
    brightness = (2 * x * y + 0.01**2) / (x * x + y * y + 0.01**2)
    pattern = (2 * (product - x * y) + 0.03**2) / (squares - x * x - y * y + 0.03**2)
    return (brightness * pattern).mean()


def _pair(truth: Planes, estimate: Planes) -> tuple[Planes, Planes]:
    shapes = jnp.shape(truth), jnp.shape(estimate)
    require(shapes[0] == shapes[1], f"cannot compare shapes {shapes[0]} and {shapes[1]}.")
    return jnp.asarray(truth, jnp.float32), jnp.asarray(estimate, jnp.float32)
