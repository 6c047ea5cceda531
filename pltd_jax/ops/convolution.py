"""One convolution with zero padding, in the form that is fastest on each platform.

XLA's convolution suits accelerators. On a CPU its gradients run 3 to 20 times slower than matrix
products, so there every form is built from products, whose gradients are products too.
"""

import functools
from dataclasses import dataclass
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Maps = Float[Array, "_ _ _"]  # height x width, with channels at a Convolution's `channel_axis`
Kernel = Float[Array, "size size inputs outputs"]

THIN = 16  # channels; with no more on one side, nine shifted copies of that side are cheap


@dataclass(frozen=True)
class Convolution:
    """Applies 1x1 and 3x3 kernels.

    On a CPU, channels go first in networks of thin and 1x1 layers, and last in wide ones: each is
    a third faster so than the other way. With `bfloat16` the operands are rounded to that type.
    """

    platform: str
    channel_axis: Literal[0, 2] = 2
    bfloat16: bool = False

    def __call__(self, image: Maps, kernel: Kernel, bias: Array | None = None) -> Maps:
        if self.bfloat16:
            image, kernel = image.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
        if self.platform == "cpu":
            result = self._by_products(image.astype(jnp.float32), kernel.astype(jnp.float32))
        else:
            result = self.arranged(reference(self.channels_last(image), kernel), 2)
        return result.astype(jnp.float32) + (0 if bias is None else self.per_channel(bias))

    def arranged(self, image: Maps, channel_axis: int) -> Maps:
        """An image whose channels are at `channel_axis`, in this layout."""
        return jnp.moveaxis(image, channel_axis, self.channel_axis)

    def channels_last(self, image: Maps) -> Float[Array, "height width channels"]:
        return jnp.moveaxis(image, self.channel_axis, 2)

    def per_channel(self, values: Float[Array, " channels"]) -> Maps:
        return self.arranged(values[None, None], 2)

    def _by_products(self, image: Maps, kernel: Kernel) -> Maps:
        size, _, inputs, outputs = kernel.shape
        height, width, _ = self.channels_last(image).shape

        def mixed(weights: Array, maps: Maps, source: int, target: int) -> Maps:
            """weights @ maps, with the channels moved from one axis to another for free."""
            rows = (
                maps.reshape(len(maps), -1) if source == 0 else maps.reshape(height * width, -1).T
            )
            if target == 0:
                # Folding a transposition of the weights into the product picks a slower kernel.
                return (jax.lax.optimization_barrier(weights) @ rows).reshape(-1, height, width)
            return (rows.T @ weights.T).reshape(height, width, -1)

        axis = self.channel_axis
        if size == 1:
            return mixed(kernel[0, 0].T, image, axis, axis)
        if inputs <= min(THIN, outputs):
            taps = _spread(_spread(jnp.moveaxis(image, axis, 0), -1), -2)
            return mixed(kernel.reshape(-1, outputs).T, taps.reshape(-1, height, width), 0, axis)
        if outputs <= THIN:
            taps = mixed(kernel.swapaxes(2, 3).reshape(-1, inputs), image, axis, 0)
            return self.arranged(
                _collect(_collect(taps.reshape(3, 3, -1, height, width), -2), -1), 0
            )
        return self.arranged(_winograd(self.channels_last(image), kernel), 2)


def reference(
    image: Float[Array, "height width inputs"], kernel: Kernel
) -> Float[Array, "height width outputs"]:
    """The plain form, which accelerators use and the others are tested against."""
    precision = jax.lax.Precision.HIGH  # TensorFloat-32 on a GPU, as in PyTorch
    if len(kernel) == 1:  # vmap would turn a convolution into a slower, grouped one
        return jnp.matmul(image, kernel[0, 0], precision=precision)
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        image[None], kernel, (1, 1), "SAME", dimension_numbers=layout, precision=precision
    )[0]


def _shifted(array: Array, axis: int, tap: int) -> Array:
    """What tap 0, 1 or 2 of a kernel sees along a negative `axis`."""
    edges = [(0, 0, 0)] * array.ndim
    edges[axis] = (1 - tap, tap - 1, 0)
    return jax.lax.pad(array, jnp.zeros((), array.dtype), edges)


def _spread(array: Array, axis: int) -> Array:
    return jnp.stack([_shifted(array, axis, tap) for tap in range(3)])


def _collect(taps: Array, axis: int) -> Array:
    return functools.reduce(jnp.add, (_shifted(taps[tap], axis, tap) for tap in range(3)))


def _toom_cook() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The transforms of tile, kernel and result for 4x4 outputs from 36 products, not 144.

    Polynomials are multiplied by their values at five points and at infinity (Winograd's F(4, 3)).
    """
    points = np.array([0, 1, -1, 2, -0.5])  # these keep float32's error smallest

    def values_at_points(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    along_one_axis = (
        np.linalg.inv(values_at_points(6)).T,
        values_at_points(3),
        values_at_points(4).T,
    )
    tile, kernel, result = (np.kron(matrix, matrix).astype(np.float32) for matrix in along_one_axis)
    return tile, kernel, result


def _winograd(
    image: Float[Array, "height width inputs"], kernel: Kernel
) -> Float[Array, "height width outputs"]:
    height, width, inputs = image.shape
    rows, columns = -(-height // 4), -(-width // 4)
    of_tile, of_kernel, of_result = _toom_cook()

    def transformed(matrix: np.ndarray, stack: Array) -> Array:
        return (matrix @ stack.reshape(len(stack), -1)).reshape(-1, *stack.shape[1:])

    # 6x6 tiles that overlap by two: each 4x4 block, and the rim of its next neighbours.
    padded = jnp.pad(image, ((1, 4 * rows + 3 - height), (1, 4 * columns + 3 - width), (0, 0)))
    tiles = padded.reshape(rows + 1, 4, columns + 1, 4, inputs).transpose(1, 3, 0, 2, 4)
    tiles = jnp.concatenate([tiles[:, :, :-1], tiles[:2, :, 1:]], axis=0)
    tiles = jnp.concatenate([tiles[:, :, :, :-1], tiles[:, :2, :, 1:]], axis=1)
    products = transformed(of_tile, tiles.reshape(36, -1, inputs)) @ transformed(
        of_kernel, kernel.reshape(9, inputs, -1)
    )
    blocks = transformed(of_result, products).reshape(4, 4, rows, columns, -1)
    return blocks.transpose(2, 0, 3, 1, 4).reshape(4 * rows, 4 * columns, -1)[:height, :width]
