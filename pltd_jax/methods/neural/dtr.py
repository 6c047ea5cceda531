"""Deep tensor representation (Zhou, Zhao, Wang, Luo, Wang, Bai and Yan, arXiv 2407.05267)."""

from dataclasses import dataclass
from typing import Annotated

import flax.linen as nn
import numpy as np
import pydantic

from feature_export.cache import FeatureCache
from pltd_jax.config import Count, DescentConfig
from pltd_jax.fitting.algorithm import Sample, Tensor
from pltd_jax.fitting.descent import Descent, Network
from pltd_jax.methods.base import Iterative, Job
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.methods.neural.unet import UNet
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube


@dataclass(frozen=True, kw_only=True)
class DtrConfig(DescentConfig):
    levels: Annotated[int, pydantic.Field(gt=0, le=8)] = 2  # the U-Net's resolutions
    width: Count = 64  # of its first level
    layers: Annotated[int, pydantic.Field(ge=0)] = 2  # of the per-pixel transform
    latent_channels: Count  # of the noise
    sigmoid: bool = True  # after the U-Net; the paper does not say


class DtrNetwork(Network):
    """`sample.extra` is the fixed noise, on a canvas that the pooling divides."""

    config: DtrConfig

    @nn.compact
    def __call__(self, sample: Sample) -> Tensor:
        config, convolve = self.config, self.convolution()
        height, width, bands = sample.values.shape
        image = UNet(convolve, config.levels, config.width)(sample.extra)[:height, :width]
        image = Layer(convolve, bands, biased=True)(image)
        image = nn.sigmoid(image) if config.sigmoid else image
        for index in range(config.layers):
            image = Layer(convolve, bands)(nn.leaky_relu(image) if index else image)
        return image


class DtrDescent(Descent):
    network = DtrNetwork


class Dtr(Iterative[DtrConfig]):
    config_type = DtrConfig

    def configure(self, observation: Observation, preset: str) -> DtrConfig:
        return DtrConfig(
            steps=7000,
            learning_rate=1e-3,
            data_term="half_sum",
            latent_channels=observation.shape[2],
        )

    def extra(self, job: Job[DtrConfig], cache: FeatureCache) -> Cube:
        cell = 2 ** (job.config.levels - 1)
        canvas = [size + -size % cell for size in job.observation.shape[:2]]
        shape = (*canvas, job.config.latent_channels)
        return np.random.default_rng(job.seed).random(shape, np.float32) / 10

    def algorithm(self) -> type[Descent]:
        return DtrDescent

    def floats_per_pixel(self, config: DtrConfig, bands: int) -> int:
        return 50 * config.width + 10 * (bands + config.latent_channels)
