"""The layers that these networks are built from."""

import flax.linen as nn
from jaxtyping import Array, Float

from pltd_jax.ops.convolution import Convolution, Maps
from pltd_jax.ops.initializers import by_fan_in


class Layer(nn.Module):
    """A convolution that starts as in PyTorch. Of size 1, it is a dense layer on each pixel."""

    convolve: Convolution
    outputs: int
    size: int = 1
    biased: bool = False

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        inputs = image.shape[self.convolve.channel_axis]
        draw = by_fan_in(self.size**2 * inputs)
        kernel = self.param("kernel", draw, (self.size, self.size, inputs, self.outputs))
        bias = self.param("bias", draw, (self.outputs,)) if self.biased else None
        return self.convolve(image, kernel, bias)


def normalised(maps: Float[Array, "*sides channels"]) -> Float[Array, "*sides channels"]:
    """Batch normalisation, of a batch that is one image. Its weights join the calling module's."""
    return nn.InstanceNorm(epsilon=1e-5)(maps[None])[0]
