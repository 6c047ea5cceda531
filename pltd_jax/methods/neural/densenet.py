"""One block of DenseNet-B (Huang, Liu, van der Maaten and Weinberger, CVPR 2017)."""

import flax.linen as nn
import jax.numpy as jnp

from pltd_jax.methods.neural.layers import Layer, normalised
from pltd_jax.ops.convolution import Convolution, Maps

DEPTH = 9  # layers; the nearest to the DTR paper's parameter count


class DenseNet(nn.Module):
    """Each layer sees the outputs of all those before it. Channels are last."""

    convolve: Convolution
    growth: int  # the channels that a layer adds

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        image = Layer(self.convolve, 2 * self.growth, 3)(image)
        for _ in range(DEPTH):
            bottleneck = Layer(self.convolve, 4 * self.growth)(nn.relu(normalised(image)))
            added = Layer(self.convolve, self.growth, 3)(nn.relu(normalised(bottleneck)))
            image = jnp.concatenate([image, added], axis=2)
        return nn.relu(normalised(image))
