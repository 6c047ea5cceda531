"""Forward operators of four inverse problems. Those that take a key draw their code from it."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from pltd_jax.ops.tensors import Tensor


def blur(image: Tensor, deviation: float = 1.5) -> Tensor:
    """Gaussian, with the image mirrored at its edges."""
    radius = math.ceil(3 * deviation)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    for _ in range(2):
        rows = np.pad(np.arange(len(image)), radius, "symmetric")
        matrix = np.zeros((len(image),) * 2, np.float32)
        for shift, tap in enumerate(taps / taps.sum()):
            matrix[np.arange(len(image)), rows[shift : shift + len(image)]] += tap
        image = jnp.einsum("ij,jkb->kib", matrix, image)
    return image


def downsample(image: Tensor, factor: int = 2) -> Float[Array, "rows columns bands"]:
    """The means of square blocks. A last block that is not whole repeats the edge."""
    margins = [(0, -side % factor) for side in image.shape[:2]]
    whole = jnp.pad(image, [*margins, (0, 0)], "edge")
    return whole.reshape(len(whole) // factor, factor, -1, factor, image.shape[2]).mean(axis=(1, 3))


def coded(image: Tensor, key: PRNGKeyArray) -> Float[Array, "height width 1"]:
    """One snapshot: the mean of the bands, each behind a half-open mask moved by a column."""
    height, width, bands = image.shape
    mask = jax.random.bernoulli(key, shape=(height, width + bands - 1))
    code = jnp.stack([mask[:, band : band + width] for band in range(bands)], axis=2)
    return jnp.mean(2 * code * image, axis=2, keepdims=True)


def fourier(
    image: Tensor, key: PRNGKeyArray, share: float = 0.25
) -> Complex[Array, "rows width bands"]:
    """A share of the rows of each band's spectrum, as in MRI. A third of them are the lowest."""
    count, frequencies = math.ceil(share * len(image)), np.abs(np.fft.fftfreq(len(image)))
    lowest = np.argsort(frequencies, kind="stable")[: math.ceil(count / 3)]
    chances = jax.random.uniform(key, (len(image),)).at[lowest].set(2)
    rows = jnp.sort(jax.lax.top_k(chances, count)[1])
    return jnp.fft.fft2(image, axes=(0, 1), norm="ortho")[rows]
