"""V-Net (Milletari, Navab and Ahmadi, 3DV 2016) in two dimensions. Channels are last."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from pltd_jax.methods.neural.layers import Layer, normalised
from pltd_jax.methods.neural.unet import WIDEST
from pltd_jax.ops.convolution import Convolution, Maps

LONGEST_STAGE = 3  # convolutions


class VNet(nn.Module):
    """The image's sides must be multiples of 2 ** (levels - 1)."""

    convolve: Convolution
    levels: int
    width: int  # of the first level; each further one doubles it

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        skips: list[Maps] = []
        for level in range(self.levels):
            width = min(WIDEST, self.width << level)
            image = self._stage(self._halved(image, width) if level else image, width, level)
            skips.append(image)
        for level, skip in reversed(list(enumerate(skips[:-1]))):
            image = jnp.concatenate([self._doubled(image, skip.shape[2]), skip], axis=2)
            image = self._stage(image, image.shape[2], level)
        return image

    def _stage(self, image: Maps, outputs: int, level: int) -> Maps:
        """It learns a residual. The input's channels are repeated or cut to fit that."""
        shortcut = image[..., np.arange(outputs) % image.shape[2]]
        for index in range(min(level + 1, LONGEST_STAGE)):
            image = normalised(Layer(self.convolve, outputs, 3)(_prelu(image) if index else image))
        return _prelu(image + shortcut)

    def _halved(self, image: Maps, outputs: int) -> Maps:
        """A convolution of size 2 and stride 2 is a dense layer on each 2x2 block."""
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        blocks = image.reshape(rows, 2, columns, 2, -1).swapaxes(1, 2).reshape(rows, columns, -1)
        return _prelu(normalised(Layer(self.convolve, outputs)(blocks)))

    def _doubled(self, image: Maps, outputs: int) -> Maps:
        """The transpose of such a convolution."""
        rows, columns, _ = image.shape
        blocks = Layer(self.convolve, 4 * outputs)(image).reshape(rows, columns, 2, 2, outputs)
        return _prelu(normalised(blocks.swapaxes(1, 2).reshape(2 * rows, 2 * columns, outputs)))


def _prelu(image: Maps) -> Maps:
    return nn.PReLU(negative_slope_init=0.25)(image)
