"""Deep tensor representation (Zhou, Zhao, Wang, Luo, Wang, Bai and Yan, arXiv 2407.05267)."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic

from pltd_jax.core import Problem
from pltd_jax.core.low_rank import FACTORS
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.data.survey import Survey
from pltd_jax.errors import require
from pltd_jax.methods.config import Count, Settings
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.neural.densenet import DenseNet
from pltd_jax.methods.neural.hlrtf import Slices
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.methods.neural.unet import UNet
from pltd_jax.methods.neural.unet3d import UNet3d
from pltd_jax.methods.neural.vnet import VNet
from pltd_jax.ops.convolution import Convolution, Maps
from pltd_jax.ops.tensors import Tensor

ONE_LEVEL = ("nmf", "densenet")
SLICE_MAKERS = ("nmf", "unet3d")  # these give a slice for each latent channel, and not each band


@dataclass(frozen=True, kw_only=True)
class Dtr(Descending):
    generator: Literal["unet", "nmf", "vnet", "densenet", "unet3d"] = "unet"  # Table III
    levels: Annotated[int, pydantic.Field(gt=0, le=8)] = 2  # the generator's resolutions
    width: Count = 64  # of a U-Net's first level; the other generators scale with it
    layers: Annotated[int, pydantic.Field(ge=0, le=100)] = 2  # of the per-pixel transform
    latent_channels: Count  # of the noise; for `nmf`, the slices
    sigmoid: bool = True  # after the generator; the paper does not say

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        return cls(
            steps=7000,
            learning_rate=1e-3,
            data_term="half_sum",
            latent_channels=survey.shape[2],
        )

    def changed(self, settings: Settings) -> Self:
        """Another generator brings its own defaults. A setting that it would ignore is refused."""
        generator = self.parse("generator", settings.get("generator", self.generator))
        if generator != self.generator:
            levels = 1 if generator in ONE_LEVEL else Dtr.levels
            settings = {"levels": levels, "sigmoid": generator != "nmf", **settings}
        config = super().changed(settings)
        require(
            generator not in ONE_LEVEL or config.levels == 1,
            f"generator '{generator}' would ignore levels={config.levels}; "
            "leave that out, or run this generator on its own.",
        )
        return config

    def check(self, survey: Survey) -> None:
        super().check(survey)
        bands = survey.shape[2]
        require(
            self.layers or self.generator not in SLICE_MAKERS or self.latent_channels == bands,
            f"generator '{self.generator}' with layers=0 needs latent_channels={bands}.",
        )

    def extra(self, observation: Observation, seed: int) -> Cube | None:
        shape = self._noise_shape(observation.shape)
        return shape and np.random.default_rng(seed).random(shape, np.float32) / 10

    def traced_extra(self, problem: Problem, shape: tuple[int, ...], key: Any) -> Any:
        noise = self._noise_shape(shape)
        return noise and jax.random.uniform(jax.random.fold_in(key, 1), noise) / 10

    def _noise_shape(self, shape: tuple[int, ...]) -> Any:
        canvas = [size + -size % 2 ** (self.levels - 1) for size in shape[:2]]
        return None if self.generator == "nmf" else (*canvas, self._noise_channels())

    def network(self, platform: str) -> nn.Module:
        return DtrNetwork(self, Convolution(platform, 2, self.mixed_precision))

    def floats_per_pixel(self, bands: int) -> int:
        channels = self._noise_channels()
        per_width = {"unet": 50, "nmf": 0, "vnet": 50, "densenet": 250, "unet3d": 110 * channels}
        return per_width[self.generator] * self.width + 10 * (bands + channels)

    def floats_for_ranks(self, survey: Survey) -> int:
        if self.generator != "nmf":
            return 0
        height, width, _ = survey.shape
        return 6 * self.latent_channels * self.rank(width) * (height + width)

    def rank(self, columns: int) -> int:
        """Of a slice of `nmf`. At the default width it is HLRTF's, a fifth of the columns."""
        return max(1, columns * self.width // (5 * Dtr.width))

    def _noise_channels(self) -> int:
        cell = 2 ** (self.levels - 1) if self.generator == "unet3d" else 1
        return self.latent_channels + -self.latent_channels % cell


class DtrNetwork(nn.Module):
    """`problem.extra` is the fixed noise, on a canvas that the pooling divides."""

    config: Dtr
    convolve: Convolution

    @nn.compact
    def __call__(self, problem: Problem) -> Tensor:
        config, convolve = self.config, self.convolve
        height, width, bands = problem.values.shape
        image = self._generated(problem)[:height, :width]
        if config.generator not in SLICE_MAKERS:
            image = Layer(convolve, bands, biased=True)(image)
        image = nn.sigmoid(image) if config.sigmoid else image
        for index in range(config.layers):
            image = Layer(convolve, bands)(nn.leaky_relu(image) if index else image)
        return image

    @nn.nowrap
    def _generated(self, problem: Problem) -> Maps:
        config, convolve, noise = self.config, self.convolve, problem.extra
        half = max(1, config.width // 2)
        match config.generator:
            case "unet":
                return UNet(convolve, config.levels, config.width)(noise)
            case "vnet":
                return VNet(convolve, config.levels, half)(noise)
            case "densenet":
                return DenseNet(convolve, half)(noise)
            case "unet3d":
                slices = UNet3d(convolve, config.levels, config.width)(noise)
                return slices[..., : config.latent_channels]
            case "nmf":
                height, width, _ = problem.values.shape
                factors = Slices(config.latent_channels, config.rank(width), name=FACTORS)
                return jnp.moveaxis(factors(height, width), 0, 2)
