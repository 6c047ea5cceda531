"""Two penalties on an image's differences. Both work on planes, which vectorise best."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from pltd_jax.ops.tensors import Scalar, Tensor

Planes = Float[Array, "bands height width"]
Steps = Float[Array, "bands block_rows block width"]
Matrices = Float[Array, "bands bands blocks"]

BLOCK = 8  # pixels
BANDS_AT_ONCE = 8  # as good as all bands, at a cost that does not grow with them


def draw_view(image: Tensor, key: PRNGKeyArray) -> tuple[Planes, Int[Array, " 2"]]:
    """The bands that this step's priors look at, and the offset of its blocks."""
    planes = jnp.moveaxis(image, 2, 0)
    draws = jax.random.uniform(key, (2 + len(planes),), jnp.float32)
    if len(planes) > BANDS_AT_ONCE:
        planes = planes[jax.lax.top_k(draws[2:], BANDS_AT_ONCE)[1]]
    return planes, (draws[:2] * (BLOCK + 1)).astype(jnp.int32)


def edge_prior(planes: Planes, floor: float) -> Scalar:
    """Half the mean log-determinant of the structure tensor: least for change in one direction."""
    if min(planes.shape[1:]) < 6:
        return jnp.float32(0)
    # The determinant is the same along the diagonals of 2x2 cells as along their axes.
    right = planes[:, 1:, 1:] - planes[:, :-1, :-1]
    left = planes[:, 1:, :-1] - planes[:, :-1, 1:]
    tensor = jnp.stack([_total(right * right), _total(right * left), _total(left * left)])
    first, mixed, second = _blur(tensor / (2 * len(planes)))
    determinant = jnp.maximum(first * second - mixed**2, 0) + floor * (first + second + floor)
    return jnp.log(determinant).mean() / 2


def band_prior(planes: Planes, floor: float, offset: Int[Array, " 2"]) -> Scalar:
    """The mean log-eigenvalue of the bands' local covariance: least if they change together."""
    bands, height, width = planes.shape
    rows, columns = (height - 1) // BLOCK - 1, (width - 1) // BLOCK - 1
    if min(rows, columns) < 1:
        return jnp.float32(0)
    size = bands, BLOCK * rows + 1, BLOCK * columns + 1
    window = jax.lax.dynamic_slice(planes, (jnp.zeros_like(offset[0]), *offset), size)
    corner = window[:, :-1, :-1]
    steps = jnp.concatenate([window[:, 1:, :-1] - corner, window[:, :-1, 1:] - corner], axis=1)
    return _mean_log_eigenvalue(steps.reshape(bands, 2 * rows, BLOCK, -1), jnp.float32(floor))


@jax.custom_jvp
def _mean_log_eigenvalue(steps: Steps, floor: Scalar) -> Scalar:
    return _invert(_covariances(steps, floor))[1].mean() / len(steps)


@_mean_log_eigenvalue.defjvp
def _with_slope(at: tuple[Steps, Scalar], along: tuple[Steps, Scalar]) -> tuple[Scalar, Scalar]:
    """The gradient, 2 C^-1 d, spelled out: far cheaper than derived, and itself differentiable."""
    steps, (bands, rows) = jax.lax.optimization_barrier(at[0]), at[0].shape[:2]
    inverse, log_determinant = _invert(_covariances(steps, at[1]))
    by_floor = jnp.trace(inverse).mean() / bands
    inverse = jnp.repeat(inverse, BLOCK, axis=2).reshape(bands, bands, rows, 1, -1)
    inverse = jax.lax.optimization_barrier(inverse)
    gradient = 2 * sum(inverse[:, band] * steps[band] for band in range(bands))
    slope = jnp.sum(gradient / steps.size * along[0]) + by_floor * along[1]
    return log_determinant.mean() / bands, slope


def _covariances(steps: Steps, floor: Scalar) -> Matrices:
    bands = len(steps)
    by_column = sum(steps[:, None, :, row] * steps[:, :, row] for row in range(BLOCK))
    covariance = jnp.reshape(by_column, (bands, bands, -1, BLOCK)).sum(axis=3) / BLOCK**2
    return covariance + floor * jnp.eye(bands, dtype=steps.dtype)[..., None]


def _total(planes: Planes) -> Float[Array, "height width"]:
    """Written as additions, which fuse with their neighbours where a reduction would not."""
    return functools.reduce(jnp.add, list(planes))


def _blur(planes: Planes) -> Planes:
    """Two passes of an unpadded 3x3 box."""
    for axis in (1, 2):
        size = planes.shape[axis] - 4
        # Without a barrier XLA fuses the passes, and computes each input 25 times.
        planes = jax.lax.optimization_barrier(planes)
        shifts = [jax.lax.slice_in_dim(planes, tap, tap + size, axis=axis) for tap in range(5)]
        planes = (shifts[0] + shifts[4] + 2 * (shifts[1] + shifts[3]) + 3 * shifts[2]) / 9
    return jax.lax.optimization_barrier(planes)


def _invert(matrices: Matrices) -> tuple[Matrices, Float[Array, " blocks"]]:
    """Inverses and log-determinants by Gauss-Jordan sweeps, all blocks at once."""

    def sweep(matrices: Matrices, index: Array) -> tuple[Matrices, Array]:
        here = (jnp.arange(len(matrices)) == index)[:, None]
        pivot = jnp.maximum(matrices[index, index], 1e-12)
        line = jnp.where(here, -1, matrices[index])
        return jnp.where(here | here[:, None], 0, matrices) - line[:, None] * line / pivot, pivot

    swept, pivots = jax.lax.scan(sweep, matrices, jnp.arange(len(matrices)))
    return -swept, jnp.log(pivots).sum(axis=0)
