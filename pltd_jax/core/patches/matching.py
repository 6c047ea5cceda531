"""Finds, for each patch of an image, the patches nearby that look most like it.

Smaller copies of the image are searched too. Their edges are sharper than the estimate's own, and
their errors are others.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from pltd_jax.core.patches.styles import Patching, Style

SMALLER_REGION = 48  # the side in pixels that is searched in a smaller copy
DESCRIPTOR = 24  # the principal components of a patch that are compared
BRIGHTNESS = 0.7  # how much a patch's mean counts beside its pattern
SHARPENING = 0.15  # of the smaller copies
NOWHERE = 1e30  # the distance to a patch that does not exist

Picture = Float[Array, "height width bands"]


def pyramid(image: Picture, scales: tuple[float, ...]) -> Float[Array, "heights width bands"]:
    """The image at each scale, one below the other, and each padded to the full size."""
    height, width, bands = image.shape

    def resized(picture: Picture, scale: float, kernel: str) -> Picture:
        sides = (max(1, int(side * scale)) for side in (height, width))
        return jax.image.resize(picture, (*sides, bands), kernel)

    def copy(scale: float) -> Picture:
        small = resized(image, scale, "lanczos3")
        small += SHARPENING * (small - resized(resized(small, scale / 2, "linear"), scale, "cubic"))
        return jnp.pad(small, ((0, height - small.shape[0]), (0, width - small.shape[1]), (0, 0)))

    return jnp.concatenate([image if scale == 1 else copy(scale) for scale in scales])


class Matcher:
    """Traced. `colours` may be padded beyond its true `size`. Pixels are flat in its pyramid."""

    def __init__(
        self, colours: Picture, size: Int[Array, " 2"], patching: Patching, style: Style
    ) -> None:
        side, self._style, self._shape = patching.side, style, colours.shape[:2]
        square = np.arange(side * side).reshape(side, side)
        turned = [np.rot90(each, turns) for turns in (0, 2, 1, 3) for each in (square, square.T)]
        poses = np.reshape(turned, (8, -1))[: 8 if patching.turned else style.poses]
        self.layout = (square // side * self._shape[1] + square % side).ravel()
        self._layouts = jnp.asarray(self.layout[poses])
        self._colours = colours.reshape(-1, colours.shape[2])
        # How many rows and columns of patches each scale has
        self._counts = [(size * scale).astype(int) - side + 1 for scale in style.scales]

        basis = self._basis()
        self._bases = basis[poses].reshape(len(poses), -1, basis.shape[2])
        [descriptors] = jax.lax.conv_general_dilated(
            pyramid(colours, style.scales)[None],
            basis.reshape(side, side, *basis.shape[1:]),
            (1, 1),
            [(0, side - 1)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        # The barrier keeps the transposition out of the convolution, which it would slow 15-fold.
        self._descriptors = jnp.moveaxis(jax.lax.optimization_barrier(descriptors), 2, 0)

    def pixels_of(self, corners: Int[Array, "patches 2"]) -> Int[Array, "patches area"]:
        return corners[:, :1] * self._shape[1] + corners[:, 1:] + self.layout

    def neighbours(
        self, corners: Int[Array, "patches 2"]
    ) -> tuple[Int[Array, "patches neighbours area"], Float[Array, "patches neighbours"]]:
        """The neighbours' pixels, in the order of `layout`, and their weights."""
        own, middle = self.pixels_of(corners), (corners.min(axis=0) + corners.max(axis=0)) / 2
        regions = (self._region(level, middle) for level in range(len(self._counts)))
        others, places, real, factors = (
            jnp.concatenate(parts, axis=-1) for parts in zip(*regions, strict=True)
        )
        posed = jnp.einsum("pe,qed->pqd", self._colours[own].reshape(len(own), -1), self._bases)
        centre = posed.mean(axis=(0, 1))  # or float32 would lose the small distances
        posed, others = posed - centre, others - centre[:, None]
        norms = jnp.where(real, jnp.square(others).sum(axis=0), NOWHERE)
        distances = jnp.square(posed).sum(axis=2, keepdims=True) + (-2 * posed) @ others + norms
        distances, nearest = _least(distances * factors, self._style)

        pose, place = nearest // len(places), places[nearest % len(places)]
        usual = distances.mean(axis=1, keepdims=True, where=distances < NOWHERE / 2)
        weights = jnp.exp(-distances / (usual + 1e-12))
        # A patch's own pixels would only confirm its errors.
        weights = jnp.where((place == own[:, :1]) & (pose == 0) & (weights > 0), 0.1, weights)
        return place[..., None] + self._layouts[pose], weights / weights.sum(axis=1, keepdims=True)

    def _basis(self) -> Float[Array, "area colours descriptor"]:
        area, side = len(self.layout), self.layout[-1] % self._shape[1] + 1
        grid = np.mgrid[tuple(slice(0, size - side + 1, 3) for size in self._shape)]
        corners = jnp.asarray(grid.reshape(2, -1).T)
        real = (corners < self._counts[0]).all(axis=1, keepdims=True)
        damping = jnp.eye(area) - (1 - BRIGHTNESS) / area
        sample = (damping @ self._colours[self.pixels_of(corners)]).reshape(len(corners), -1)
        sample = (sample - sample.mean(axis=0, where=real)) * real
        leading = jnp.linalg.eigh(sample.T @ sample)[1][:, -DESCRIPTOR:]
        return jnp.tensordot(damping, leading.reshape(area, -1, leading.shape[1]), 1)

    def _region(self, level: int, middle: Float[Array, " 2"]) -> tuple[Array, ...]:
        """Its patches' descriptors, first pixels, whether they exist, and their distance factor."""
        (height, width), scale = self._shape, self._style.scales[level]
        region = SMALLER_REGION if level else self._style.region
        sides = [max(1, min(region, int(scale * n))) for n in self._shape]
        last = jnp.maximum(self._counts[level] - np.array(sides), 0)
        top, left = jnp.clip((middle * scale).astype(int) - np.array(sides) // 2, 0, last)
        rows, columns = top + jnp.arange(sides[0])[:, None], left + jnp.arange(sides[1])
        real = ((rows < self._counts[level][0]) & (columns < self._counts[level][1])).ravel()
        start, size = (0, level * height + top, left), (len(self._descriptors), *sides)
        return (
            jax.lax.dynamic_slice(self._descriptors, start, size).reshape(-1, len(real)),
            ((level * height + rows) * width + columns).ravel() * real,
            real,
            jnp.full(len(real), self._style.handicap if level else 1.0),
        )


def _least(
    distances: Float[Array, "patches poses places"], style: Style
) -> tuple[Float[Array, "patches neighbours"], Int[Array, "patches neighbours"]]:
    """A distance carries its place within its bin in its last bits, since argmin is slow."""
    flat, bins = distances.reshape(len(distances), -1), style.bins
    dealt = jnp.pad(flat, ((0, 0), (0, -flat.shape[1] % bins)), constant_values=NOWHERE)
    dealt = jnp.maximum(dealt, 1e-20).reshape(len(flat), -1, bins)
    last_bits = 2 ** dealt.shape[1].bit_length() - 1
    marked = dealt.view(jnp.int32) & ~last_bits | jnp.arange(dealt.shape[1])[:, None]
    negated, chosen = jax.lax.top_k(-marked.view(jnp.float32).min(axis=1), style.neighbours)
    turn = negated.view(jnp.int32) & last_bits
    return -negated, jnp.minimum(turn * bins + chosen, flat.shape[1] - 1)
