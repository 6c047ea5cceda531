"""One pass over an image's patches.

The estimate's most similar patches give each patch a Gaussian prior over its pixels and bands. The
patch's own observed entries then pick the most probable values under it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from pltd_jax.core.patches.layout import Blocks
from pltd_jax.core.patches.matching import Matcher, Picture, pyramid
from pltd_jax.core.patches.styles import Patching, Style
from pltd_jax.ops.regression import solved

SLACK_FLOOR = 1e-7
SLACK_LENGTH = 5  # pixels
TAPER = 0.4  # in sides of the patch


class Canvas(NamedTuple):
    """Padded beyond its `size`, so that images of similar sizes share a program."""

    estimate: Picture
    colours: Float[Array, "height width colours"]  # what patches are compared by
    values: Picture
    observed: Bool[Array, "height width bands"]
    size: Int[Array, " 2"]
    noise: Float[Array, " bands"]  # variances
    spectra: Float[Array, "bands bands"]  # the slack's covariance


def conditioned(canvas: Canvas, blocks: Blocks, patching: Patching, style: Style) -> Picture:
    """The patches' weighted mean."""
    side, bands = patching.side, canvas.estimate.shape[2]
    most = min(side**2 * bands, patching.most or side**2 * bands)
    matcher = Matcher(canvas.colours, canvas.size, patching, style)
    library, values, observed = (
        array.reshape(-1, bands)
        for array in (pyramid(canvas.estimate, style.scales), canvas.values, canvas.observed)
    )
    places = np.indices((side, side)).reshape(2, -1).T
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    # Far pairs of pixels are where a covariance from few samples is mostly chance.
    taper = np.exp(-((apart / max(TAPER * side, style.least_taper)) ** 2) / 2)
    taper = jnp.kron(taper, jnp.ones((bands, bands)))
    field = jnp.kron(np.exp(-apart / SLACK_LENGTH), canvas.spectra)
    window = np.sin(np.pi * (places + 0.5) / side).prod(axis=1)

    def restored(own: Array, pixels: Array, weights: Array) -> tuple[Array, Array]:
        """One patch's most probable values, and how far those are trusted."""
        samples = library.at[pixels].get(mode="promise_in_bounds").reshape(len(pixels), -1)
        mean = weights @ samples
        samples = (samples - mean) * jnp.sqrt(weights)[:, None]
        variance = jnp.square(samples).sum() / samples.shape[1]
        slack = SLACK_FLOOR + style.slack * variance
        # The observed entries come first, and the rest are inert.
        real, entries = jax.lax.top_k(observed[own].ravel().astype(jnp.float32), most)
        cross = samples[:, entries].T @ samples * taper[entries] + slack * field[entries]
        gram = cross[:, entries] * real * real[:, None]
        gram += jnp.diag(style.nugget * slack + canvas.noise[entries % bands])
        surprise = (values[own].ravel() - mean)[entries] * real
        patch = mean + jnp.nan_to_num(solved(gram, surprise)) @ cross
        return patch.reshape(-1, bands), window / jnp.sqrt(variance + 1e-6)

    def block(corners: Array, wanted: Array) -> tuple[Array, Array]:
        own = matcher.pixels_of(corners)
        patches, trust = jax.vmap(restored)(own, *matcher.neighbours(corners))
        return own, _with_ones(patches) * (trust * wanted[:, None])[..., None]

    def add(turn: Array, sums: Array) -> Array:
        own, terms = jax.vmap(block)(blocks.corners[turn], blocks.wanted[turn])
        return sums.at[own].add(terms)

    start = 1e-9 * _with_ones(canvas.estimate.reshape(-1, bands))  # for pixels in no patch
    sums = jax.lax.fori_loop(0, blocks.turns, add, start)
    return (sums[:, :-1] / sums[:, -1:]).reshape(canvas.estimate.shape)


def _with_ones(values: Float[Array, "*pixels bands"]) -> Float[Array, "*pixels bands+1"]:
    """A last band of ones sums the weights."""
    return jnp.concatenate([values, jnp.ones_like(values[..., :1])], axis=-1)
