"""The U-Net whose parameter counts are those that the DTR paper lists. Channels are last."""

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from pltd_jax.fitting.convolution import Convolution, Maps
from pltd_jax.fitting.initializers import by_fan_in
from pltd_jax.methods.neural.layers import Layer

WIDEST = 1024


class UNet(nn.Module):
    """The image's sides must be multiples of 2 ** (levels - 1)."""

    convolve: Convolution
    levels: int
    width: int  # of the first level; each further one doubles it

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        skips: list[Maps] = []
        for level in range(self.levels):
            image = _pooled(image) if level else image
            for _ in range(2):
                image = Layer(self.convolve, min(WIDEST, self.width << level), 3, biased=True)(
                    image
                )
                # Batch normalisation, of a batch that is one image.
                image = nn.relu(nn.InstanceNorm(epsilon=1e-5)(image[None])[0])
            skips.append(image)
        for skip in reversed(skips[:-1]):
            width = skip.shape[2]
            image = jnp.concatenate([Doubling(self.convolve, width)(image), skip], axis=2)
            for _ in range(2):
                image = nn.relu(Layer(self.convolve, width, 3, biased=True)(image))
        return image


class Doubling(nn.Module):
    """A transposed convolution of size 4 and stride 2: one product, and an overlapping sum."""

    convolve: Convolution
    outputs: int

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        (height, width, inputs), draw = image.shape, by_fan_in(16 * self.outputs)
        kernel = self.param("kernel", draw, (4, 4, inputs, self.outputs))
        taps = self.convolve(image, jnp.moveaxis(kernel, 2, 0).reshape(1, 1, inputs, -1))
        taps = taps.reshape(height, width, 4, 4, -1).transpose(0, 2, 1, 3, 4)
        doubled = _overlapped(_overlapped(taps, 2), 0)
        return doubled + self.param("bias", draw, (self.outputs,))


def _overlapped(taps: Float[Array, "..."], axis: int) -> Array:
    """Merges `axis` with the four taps after it: tap t of entry i lands on 2i + t - 1."""

    def tap(number: int, shift: int) -> Array:
        array = lax.index_in_dim(taps, number, axis + 1, keepdims=False)
        edges = [(0, 0, 0)] * array.ndim
        edges[axis] = (shift, -shift, 0)
        return lax.pad(array, jnp.zeros((), array.dtype), edges)

    pairs = jnp.stack([tap(1, 0) + tap(3, 1), tap(2, 0) + tap(0, -1)], axis + 1)
    return lax.collapse(pairs, axis, axis + 2)


def _pooled(image: Maps) -> Maps:
    height, width, channels = image.shape
    return image.reshape(height // 2, 2, width // 2, 2, channels).max(axis=(1, 3))
