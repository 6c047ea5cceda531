"""The U-Net whose parameter counts are those that the DTR paper lists. Channels are last."""

import flax.linen as nn
import jax.numpy as jnp

from pltd_jax.methods.neural.layers import Layer, normalised
from pltd_jax.ops.convolution import Convolution, Maps
from pltd_jax.ops.initializers import by_fan_in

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
            image = pooled(image) if level else image
            for _ in range(2):
                image = Layer(self.convolve, min(WIDEST, self.width << level), 3, biased=True)(
                    image
                )
                image = nn.relu(normalised(image))
            skips.append(image)
        for skip in reversed(skips[:-1]):
            width = skip.shape[2]
            image = jnp.concatenate([Doubling(self.convolve, width)(image), skip], axis=2)
            for _ in range(2):
                image = nn.relu(Layer(self.convolve, width, 3, biased=True)(image))
        return image


class Doubling(nn.Module):
    """A transposed convolution of size 4 and stride 2: tap t of entry i lands on 2i + t - 1.

    It runs as one 3x3 convolution whose outputs are the four pixels of each 2x2 block.
    """

    convolve: Convolution
    outputs: int

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        (height, width, inputs), draw = image.shape, by_fan_in(16 * self.outputs)
        kernel = self.param("kernel", draw, (4, 4, inputs, self.outputs))
        # Along an axis, even pixels see the taps (3, 1, none) and odd ones (none, 2, 0).
        taps = jnp.pad(kernel, ((1, 1), (1, 1), (0, 0), (0, 0))).reshape(3, 2, 3, 2, inputs, -1)
        taps = taps[::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5).reshape(3, 3, inputs, -1)
        blocks = self.convolve(image, taps).reshape(height, width, 2, 2, -1)
        doubled = blocks.swapaxes(1, 2).reshape(2 * height, 2 * width, -1)
        return doubled + self.param("bias", draw, (self.outputs,))


def pooled(image: Maps) -> Maps:
    height, width, channels = image.shape
    return image.reshape(height // 2, 2, width // 2, 2, channels).max(axis=(1, 3))
