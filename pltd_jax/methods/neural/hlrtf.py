"""Hierarchical low-rank tensor factorization (Luo, Zhao, Meng and Jiang, CVPR 2022)."""

import math
from dataclasses import dataclass
from typing import Self

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.core.low_rank import FACTORS
from pltd_jax.data.survey import Survey
from pltd_jax.methods.config import Count, Weight
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.ops.convolution import Convolution
from pltd_jax.ops.initializers import by_fan_in
from pltd_jax.ops.tensors import Index, Scalar, Tensor


@dataclass(frozen=True, kw_only=True)
class Hlrtf(Descending):
    expand: Count  # latent slices per band
    shrink: Count  # the width over a slice's rank
    variation_weight: Weight

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        """The authors expand 80 bands once and colour ten times; between, to 80 slices or more."""
        return cls(
            steps=4000,
            learning_rate=3e-3,
            weight_decay=1e-7,
            data_term="per_entry",
            expand=min(10, math.ceil(80 / survey.shape[2])),
            shrink=5,
            variation_weight=1e-9,
        )

    def network(self, platform: str) -> nn.Module:
        return HlrtfNetwork(self, Convolution(platform, 0, self.mixed_precision))

    def floats_per_pixel(self, bands: int) -> int:
        return (8 * self.expand + 6) * bands


class Slices(nn.Module):
    count: int
    rank: int

    @nn.compact
    def __call__(self, height: int, width: int) -> Array:
        draw = by_fan_in(self.count)
        rows = self.param("rows", draw, (self.count, height, self.rank))
        return rows @ self.param("columns", draw, (self.count, self.rank, width))


class HlrtfNetwork(nn.Module):
    config: Hlrtf
    convolve: Convolution

    @nn.compact
    def __call__(self, problem: Problem) -> Tensor:
        height, width, bands = problem.values.shape
        count, rank = self.config.expand * bands, max(1, width // self.config.shrink)
        convolve = self.convolve
        latent = Slices(count, rank, name=FACTORS)(height, width)
        hidden = nn.leaky_relu(Layer(convolve, count)(latent))
        return convolve.channels_last(Layer(convolve, bands, name="spectra")(hidden))

    def penalty(self, image: Tensor, problem: Problem, index: Index, key: PRNGKeyArray) -> Scalar:
        """The total variation of the three factors that span the image's axes."""
        params = self.variables["params"]
        steps = (
            jnp.diff(params[FACTORS]["rows"], axis=1),
            jnp.diff(params[FACTORS]["columns"], axis=2),
            jnp.diff(params["spectra"]["kernel"], axis=3),
        )
        return self.config.variation_weight * jnp.stack([abs(each).sum() for each in steps]).sum()
