"""g's first layer, applied to each latent term without building it.

The layer is linear, so channels can be mixed before a term is blown up to full size. That equals
the literal formula, and saves three quarters of the paper's arithmetic.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from pltd_jax.core.low_rank import Factored
from pltd_jax.ops.convolution import Convolution, Kernel, Maps


def convolve_low_rank(latent: Factored, kernel: Kernel, convolve: Convolution) -> Maps:
    """The convolution of L, as one of its few maps."""
    folded = kernel if latent.mixing is None else latent.mixing @ kernel
    return convolve(convolve.arranged(latent.maps, 0), folded)


def convolve_tokens(
    tokens: Float[Array, "rows columns inputs"],
    kernel: Kernel,
    size: tuple[int, int],
    convolve: Convolution,
) -> Maps:
    """The convolution of the tokens upsampled bilinearly to `size`."""
    down, across = (_upsampling(tokens.shape[axis], size[axis], len(kernel)) for axis in (0, 1))
    mixed = jnp.einsum("rci,abio->arbco", tokens, kernel)
    # The larger product comes last, and leaves the channels where they belong.
    if convolve.channel_axis == 0:
        return jnp.tensordot(jnp.einsum("har,arbco->ohbc", down, mixed), across, ((2, 3), (1, 2)))
    return jnp.tensordot(down, jnp.einsum("wbc,arbco->arwo", across, mixed), 2)


def _upsampling(tokens: int, pixels: int, taps: int) -> Float[np.ndarray, "pixels taps tokens"]:
    """The bilinear weights that each tap of a zero-padded kernel sees."""
    centres = (np.arange(pixels) + 0.5) * tokens / pixels - 0.5
    weights = np.maximum(
        0, 1 - np.abs(np.clip(centres, 0, tokens - 1)[:, None] - np.arange(tokens))
    )
    padded = np.pad(weights.astype(np.float32), ((taps // 2, taps // 2), (0, 0)))
    return np.stack([padded[tap : tap + pixels] for tap in range(taps)], axis=1)
