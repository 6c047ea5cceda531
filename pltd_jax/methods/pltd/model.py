"""X = g(L + S): the paper's Eq. 4, with g's first layer folded into the two latent terms."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from pltd_jax.fitting.algorithm import Sample, Scalar, Tensor
from pltd_jax.fitting.convolution import Kernel
from pltd_jax.fitting.descent import Descent, Network
from pltd_jax.fitting.initializers import by_fan_in, symmetric_uniform
from pltd_jax.fitting.priors import band_prior, draw_view, edge_prior
from pltd_jax.fitting.transformations import FACTORS
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.methods.pltd.folding import convolve_low_rank, convolve_tokens
from pltd_jax.methods.pltd.low_rank import LowRank, smoothed

CHANNELS_WITHOUT_TOKENS = 384  # the width of the paper's backbone


class PltdNetwork(Network):
    """`sample.extra` is the token grid, or None when the latent tensor is low-rank only."""

    config: PltdConfig

    @nn.compact
    def __call__(self, sample: Sample) -> Tensor:
        config, tokens = self.config, sample.extra
        height, width, bands = sample.values.shape
        channels = CHANNELS_WITHOUT_TOKENS if tokens is None else tokens.shape[2]
        widths = (channels, *config.widths, config.spectral_rank or bands)
        (kernel, bias), *later = (
            self._layer(index, size, *widths[index : index + 2])
            for index, size in enumerate(config.kernel_sizes)
        )
        narrow = self.platform == "cpu" and config.transform != "conv"
        hidden_layer = self.convolution(channel_axis=0 if narrow else 2)
        convolve = dataclasses.replace(hidden_layer, bfloat16=False)
        image = convolve.per_channel(bias)
        if tokens is not None:
            image += convolve_tokens(tokens, kernel, (height, width), convolve)
        if config.latent != "features":
            latent = LowRank(config, (height, width, channels), name=FACTORS)()
            image += convolve_low_rank(latent, kernel, convolve)
        for kernel, bias in later:
            image = hidden_layer(nn.leaky_relu(image), kernel, bias)
        if config.spectral_rank is not None:
            image = convolve(image, self._spectra(config.spectral_rank, bands)[None, None])
        if config.centred:
            image += convolve.arranged(sample.band_means, 2)
        return convolve.channels_last(image)

    def penalty(
        self, image: Tensor, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray
    ) -> Scalar:
        config, total = self.config, jnp.zeros(())
        planes, offset = draw_view(image, key)
        if config.edge_weight is not None:
            total += config.edge_weight * edge_prior(planes, config.edge_floor)
        if config.band_weight is not None:
            total += config.band_weight * band_prior(planes, config.band_floor, offset)
        return total

    def _layer(
        self, index: int, size: int, inputs: int, outputs: int
    ) -> tuple[Kernel, Float[Array, " outputs"]]:
        draw = by_fan_in(size * size * inputs)
        kernel = self.param(f"kernel_{index}", draw, (size, size, inputs, outputs))
        return kernel, self.param(f"bias_{index}", draw, (outputs,))

    def _spectra(self, rank: int, bands: int) -> Float[Array, "rank bands"]:
        spectra = self.param("spectra", symmetric_uniform((0.75 / rank) ** 0.5), (bands, rank))
        smoothness = self.config.smoothness
        return (spectra if smoothness is None else smoothed(spectra, 0.75 * smoothness)).T


class PltdDescent(Descent):
    network = PltdNetwork
