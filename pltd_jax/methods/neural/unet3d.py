"""The U-Net with filters that also slide along the bands, built from 2-D convolutions."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from pltd_jax.methods.neural.layers import Layer, normalised
from pltd_jax.methods.neural.unet import WIDEST, Doubling, pooled
from pltd_jax.ops.convolution import Convolution, Maps

Volume = Float[Array, "_ _ _ _"]  # slices x height x width x channels


class UNet3d(nn.Module):
    """Takes the image as a volume of one channel, and returns one of the same shape.

    All three of its sides must be multiples of 2 ** (levels - 1).
    """

    convolve: Convolution
    levels: int
    width: int  # of the first level; each further one doubles it

    @nn.compact
    def __call__(self, image: Maps) -> Maps:
        volume = jnp.moveaxis(image, 2, 0)[..., None]
        skips: list[Volume] = []
        for level in range(self.levels):
            if level:
                volume = jax.vmap(pooled)(jnp.maximum(volume[::2], volume[1::2]))
            for _ in range(2):
                volume = Layer3d(self.convolve, min(WIDEST, self.width << level))(volume)
                volume = nn.relu(normalised(volume))
            skips.append(volume)
        for skip in reversed(skips[:-1]):
            width = skip.shape[3]
            # A transposed convolution of size 4x4x2: each slice gives two.
            pairs = _on_each_slice(Doubling)(self.convolve, 2 * width)(volume)
            doubled = jnp.stack(jnp.split(pairs, 2, axis=3), axis=1).reshape(skip.shape)
            volume = jnp.concatenate([doubled, skip], axis=3)
            for _ in range(2):
                volume = nn.relu(Layer3d(self.convolve, width)(volume))
        volume = _on_each_slice(Layer)(self.convolve, 1, biased=True)(volume)
        return jnp.moveaxis(volume[..., 0], 0, 2)


class Layer3d(nn.Module):
    """A 3x3x3 convolution: a 3x3 one on each slice, stacked between its two neighbours."""

    convolve: Convolution
    outputs: int

    @nn.compact
    def __call__(self, volume: Volume) -> Volume:
        padded = jnp.pad(volume, ((1, 1), (0, 0), (0, 0), (0, 0)))
        stacked = jnp.concatenate([padded[:-2], volume, padded[2:]], axis=3)
        return _on_each_slice(Layer)(self.convolve, self.outputs, 3, biased=True)(stacked)


def _on_each_slice(module: type[nn.Module]) -> type[nn.Module]:
    """With the same weights."""
    return nn.vmap(module, variable_axes={"params": None}, split_rngs={"params": False})
