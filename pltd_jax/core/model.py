"""X = g(L + S): the paper's Eq. 4, with g's first layer folded into the two latent terms."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax.core.descent import Loss, descent
from pltd_jax.core.folding import convolve_low_rank, convolve_tokens
from pltd_jax.core.low_rank import FACTORS, LowRank, smoothed
from pltd_jax.core.priors import band_prior, draw_view, edge_prior
from pltd_jax.core.problem import Problem
from pltd_jax.core.solver import Solver
from pltd_jax.errors import require, require_known
from pltd_jax.ops.convolution import Convolution, Kernel
from pltd_jax.ops.initializers import by_fan_in, symmetric_uniform
from pltd_jax.ops.tensors import Index, Scalar, Tensor

CHANNELS_WITHOUT_TOKENS = 384  # the width of the paper's backbone
# The sizes of g's first, inner and last kernels
TRANSFORMS = {
    "conv": (3, 3, 3),
    "per_pixel": (1, 1, 1),
    "conv_first": (3, 1, 1),
    "conv_ends": (3, 1, 3),
}


def pltd(
    optimizer: optax.GradientTransformation, *, loss: Loss | None = None, **model: Any
) -> Solver:
    """`descent(PLTD(**model), optimizer, loss)`: Eq. 4 alone, with no fill or patches after it."""
    return descent(PLTD(**model), optimizer, loss)


class PLTD(nn.Module):
    """Maps a Problem to its estimate. S is the problem's tokens; without them, X = g(L).

    The defaults are for a fit without priors, which needs smoother factors than the presets have.
    """

    rank: int | None = None  # of L; None: in proportion to the image
    widths: Sequence[int] = (24, 24, 24)  # of g's hidden layers
    low_rank: str | None = "block_term"  # or cp, tucker or slice_wise; None: X = g(S)
    terms: int = 16  # of block_term
    smoothness: float | None = 2.5  # how fast the factors' DCT coefficients fall off
    token_deviation: float | None = 0.3  # centre the tokens and scale them to this
    transform: str = "per_pixel"  # which of g's layers are 3x3: see TRANSFORMS
    spectral_rank: int | None = None  # g ends in so many channels, which map linearly to bands
    centred: bool = True  # add the problem's band means to g's output
    edge_weight: float | None = None  # of the prior that continues edges
    edge_floor: float = 1e-4  # squared differences below a floor count as flat
    band_weight: float | None = None  # of the prior that makes bands change together
    band_floor: float = 3e-5
    mixed_precision: bool = False  # bfloat16 operands in the hidden layers
    platform: str | None = None  # whose form of convolution to use; None: JAX's default backend
    mixing_bound: float | None = None  # of the first values of L's vectors of channels

    @nn.compact
    def __call__(self, problem: Problem) -> Tensor:
        problem = problem.cleaned()
        tokens, (height, width), bands = (
            problem.tokens,
            problem.shape[:2],
            math.prod(problem.shape[2:]),
        )
        require_known("transform", self.transform, TRANSFORMS)
        require(self.low_rank or tokens is not None, "low_rank=None needs a problem with tokens.")
        counts = self.terms, min(self.widths, default=0), self.rank, self.spectral_rank
        require(
            all(count is None or count > 0 for count in counts),
            "rank, terms, spectral_rank and each of the widths must be positive.",
        )
        channels = CHANNELS_WITHOUT_TOKENS if tokens is None else tokens.shape[2]
        widths = (channels, *self.widths, self.spectral_rank or bands)
        first, inner, last = TRANSFORMS[self.transform]
        (kernel, bias), *later = (
            self._layer(index, size, *widths[index : index + 2])
            for index, size in enumerate((first, *[inner] * (len(self.widths) - 1), last))
        )
        platform = self.platform or jax.default_backend()
        convolve = Convolution(platform, 0 if platform == "cpu" and inner == 1 else 2)
        hidden_layer = dataclasses.replace(convolve, bfloat16=self.mixed_precision)
        image = convolve.per_channel(bias)
        if tokens is not None:
            if self.token_deviation is not None:
                tokens -= tokens.mean(axis=(0, 1))
                tokens *= self.token_deviation * jax.lax.rsqrt(tokens.var() + 1e-20)
            image += convolve_tokens(tokens, kernel, (height, width), convolve)
        if self.low_rank:
            form = self.low_rank, self.rank, self.terms, self.smoothness, self.mixing_bound
            latent = LowRank((height, width, channels), *form, name=FACTORS)()
            image += convolve_low_rank(latent, kernel, convolve)
        for kernel, bias in later:
            image = hidden_layer(nn.leaky_relu(image), kernel, bias)
        if self.spectral_rank is not None:
            image = convolve(image, self._spectra(self.spectral_rank, bands)[None, None])
        if self.centred:
            image += convolve.arranged(jnp.asarray(problem.band_means).reshape(1, 1, -1), 2)
        return convolve.channels_last(image).reshape(problem.shape)

    def penalty(self, estimate: Tensor, problem: Problem, step: Index, key: PRNGKeyArray) -> Scalar:
        total, (planes, offset) = (
            jnp.float32(0),
            draw_view(estimate.reshape(*estimate.shape[:2], -1), key),
        )
        if self.edge_weight is not None:
            total += self.edge_weight * edge_prior(planes, self.edge_floor)
        if self.band_weight is not None:
            total += self.band_weight * band_prior(planes, self.band_floor, offset)
        return total

    def _layer(
        self, index: int, size: int, inputs: int, outputs: int
    ) -> tuple[Kernel, Float[Array, " outputs"]]:
        draw = by_fan_in(size * size * inputs)
        kernel = self.param(f"kernel_{index}", draw, (size, size, inputs, outputs))
        return kernel, self.param(f"bias_{index}", draw, (outputs,))

    def _spectra(self, rank: int, bands: int) -> Float[Array, "rank bands"]:
        spectra = self.param("spectra", symmetric_uniform((0.75 / rank) ** 0.5), (bands, rank))
        return (spectra if self.smoothness is None else smoothed(spectra, 0.75 * self.smoothness)).T
