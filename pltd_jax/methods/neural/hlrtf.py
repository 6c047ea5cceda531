"""Hierarchical low-rank tensor factorization (Luo, Zhao, Meng and Jiang, CVPR 2022)."""

import math
from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from pltd_jax.config import Count, DescentConfig, Weight
from pltd_jax.fitting.algorithm import Sample, Scalar, Tensor
from pltd_jax.fitting.descent import Descent, Network
from pltd_jax.fitting.initializers import by_fan_in
from pltd_jax.fitting.transformations import FACTORS
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.observation import Observation


@dataclass(frozen=True, kw_only=True)
class HlrtfConfig(DescentConfig):
    expand: Count  # latent slices per band
    shrink: Count  # the width over a slice's rank
    variation_weight: Weight


class Slices(nn.Module):
    count: int
    rank: int

    @nn.compact
    def __call__(self, height: int, width: int) -> Array:
        draw = by_fan_in(self.count)
        rows = self.param("rows", draw, (self.count, height, self.rank))
        return rows @ self.param("columns", draw, (self.count, self.rank, width))


class HlrtfNetwork(Network):
    config: HlrtfConfig

    @nn.compact
    def __call__(self, sample: Sample) -> Tensor:
        height, width, bands = sample.values.shape
        count, rank = self.config.expand * bands, max(1, width // self.config.shrink)
        convolve = self.convolution(channel_axis=0)
        latent = Slices(count, rank, name=FACTORS)(height, width)
        hidden = nn.leaky_relu(Layer(convolve, count)(latent))
        return convolve.channels_last(Layer(convolve, bands, name="spectra")(hidden))

    def penalty(
        self, image: Tensor, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray
    ) -> Scalar:
        """The total variation of the three factors that span the image's axes."""
        params = self.variables["params"]
        steps = (
            jnp.diff(params[FACTORS]["rows"], axis=1),
            jnp.diff(params[FACTORS]["columns"], axis=2),
            jnp.diff(params["spectra"]["kernel"], axis=3),
        )
        return self.config.variation_weight * jnp.stack([abs(each).sum() for each in steps]).sum()


class HlrtfDescent(Descent):
    network = HlrtfNetwork


class Hlrtf(Iterative[HlrtfConfig]):
    config_type = HlrtfConfig

    def configure(self, observation: Observation, preset: str) -> HlrtfConfig:
        """The authors expand 80 bands once and colour ten times; between, to 80 slices or more."""
        return HlrtfConfig(
            steps=4000,
            learning_rate=3e-3,
            weight_decay=1e-7,
            data_term="per_entry",
            expand=min(10, math.ceil(80 / observation.shape[2])),
            shrink=5,
            variation_weight=1e-9,
        )

    def algorithm(self) -> type[Descent]:
        return HlrtfDescent

    def floats_per_pixel(self, config: HlrtfConfig, bands: int) -> int:
        return (8 * config.expand + 6) * bands
