"""Deep tensor representation (Zhou, Zhao, Wang, Luo, Wang, Bai and Yan, arXiv 2407.05267)."""

from dataclasses import dataclass
from typing import Annotated, Self

import flax.linen as nn
import numpy as np
import pydantic

from pltd_jax.core import Problem
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.methods.config import Count
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.methods.neural.unet import UNet
from pltd_jax.ops.convolution import Convolution
from pltd_jax.ops.tensors import Tensor


@dataclass(frozen=True, kw_only=True)
class Dtr(Descending):
    levels: Annotated[int, pydantic.Field(gt=0, le=8)] = 2  # the U-Net's resolutions
    width: Count = 64  # of its first level
    layers: Annotated[int, pydantic.Field(ge=0, le=100)] = 2  # of the per-pixel transform
    latent_channels: Count  # of the noise
    sigmoid: bool = True  # after the U-Net; the paper does not say

    @classmethod
    def configure(cls, observation: Observation, preset: str) -> Self:
        return cls(
            steps=7000,
            learning_rate=1e-3,
            data_term="half_sum",
            latent_channels=observation.shape[2],
        )

    def extra(self, observation: Observation, seed: int) -> Cube:
        cell = 2 ** (self.levels - 1)
        canvas = [size + -size % cell for size in observation.shape[:2]]
        shape = (*canvas, self.latent_channels)
        return np.random.default_rng(seed).random(shape, np.float32) / 10

    def network(self, platform: str) -> nn.Module:
        return DtrNetwork(self, Convolution(platform, 2, self.mixed_precision))

    def floats_per_pixel(self, bands: int) -> int:
        return 50 * self.width + 10 * (bands + self.latent_channels)


class DtrNetwork(nn.Module):
    """`problem.extra` is the fixed noise, on a canvas that the pooling divides."""

    config: Dtr
    convolve: Convolution

    @nn.compact
    def __call__(self, problem: Problem) -> Tensor:
        config, convolve = self.config, self.convolve
        height, width, bands = problem.values.shape
        image = UNet(convolve, config.levels, config.width)(problem.extra)[:height, :width]
        image = Layer(convolve, bands, biased=True)(image)
        image = nn.sigmoid(image) if config.sigmoid else image
        for index in range(config.layers):
            image = Layer(convolve, bands)(nn.leaky_relu(image) if index else image)
        return image
