"""Tensor algebra: unfoldings, thresholds and differences.

Transforms are products with a matrix. They cost little beside the singular values, and XLA's FFT
for CPUs fails on some arrays with a side of one.
"""

import functools
from collections.abc import Mapping
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, Inexact, Int

Tensor = Float[Array, "height width bands"]
Scalar = Float[Array, ""]
Index = Int[Array, ""]
AnyOrder = Float[Array, "*shape"]
Matrices = Inexact[Array, "*batch rows columns"]
Transform = Literal["fft", "dct"]


def unfold(tensor: AnyOrder, axis: int) -> Float[Array, "side others"]:
    return jnp.moveaxis(tensor, axis, 0).reshape(tensor.shape[axis], -1)


def fold(matrix: Float[Array, "side others"], axis: int, shape: tuple[int, ...]) -> AnyOrder:
    return jnp.moveaxis(matrix.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)


def square_unfold(tensor: Tensor, axis: int) -> Float[Array, "rows columns slices"]:
    """Rotates `axis` to the front, and reshapes the frontal slices to be nearly square.

    A slice of pixels x bands has its pixels cut into equal runs, which are laid beside the bands.
    Any other cut would misalign the bands, and so raise the rank. Axis 0 changes nothing.
    """
    if axis == 0:
        return tensor
    pixels, bands = tensor.shape[2 - axis], tensor.shape[2]
    runs = min(
        (count for count in range(1, pixels + 1) if pixels % count == 0),
        key=lambda count: pixels // count + count * bands,
    )
    sides = (pixels // runs, runs * bands) if axis == 1 else (runs * bands, pixels // runs)
    return tensor.transpose(np.roll(range(3), -axis)).reshape(*sides, -1, order="F")


def square_fold(
    square: Float[Array, "rows columns slices"], axis: int, shape: tuple[int, ...]
) -> Tensor:
    rotated = square.reshape(shape[axis:] + shape[:axis], order="F")
    return rotated.transpose(np.roll(range(3), axis))


def shrink(values: AnyOrder, threshold: Scalar | float) -> AnyOrder:
    """Soft thresholding: the proximal map of the l1 norm."""
    return values - jnp.clip(values, -threshold, threshold)


def shrink_singular_values(matrices: Matrices, threshold: Float[Array, "..."] | float) -> Matrices:
    """The proximal map of the nuclear norm. A threshold for each matrix is shaped batch x 1 x 1.

    It takes the singular vectors from the smaller Gram matrix, which is faster than an SVD.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return shrink_singular_values(matrices.mT, threshold).mT
    _, vectors = jnp.linalg.eigh(matrices @ matrices.conj().mT, symmetrize_input=False)
    components = vectors.conj().mT @ matrices
    # Not the eigenvalues' roots: in float32 those are noise below 3e-4 of the largest.
    singular_values = jnp.linalg.norm(components, axis=-1, keepdims=True)
    kept = jnp.where(singular_values > threshold, 1 - threshold / singular_values, 0)
    return vectors @ (kept * components)


def shrink_tubal(tensor: Tensor, threshold: Scalar | float, transform: Transform) -> Tensor:
    """t-SVD thresholding: shrinks the frontal slices after a transform along the third axis.

    The FFT is unnormalised and the DCT orthonormal.
    """
    depth = tensor.shape[2]
    identity = np.eye(depth, dtype=np.float32)
    if transform == "dct":
        basis = scipy.fft.dct(identity, axis=0, norm="ortho")
        slices = shrink_singular_values(jnp.einsum("kd,ijd->kij", basis, tensor), threshold)
        return jnp.einsum("kij,kd->ijd", slices, basis)
    # Half the slices suffice, since the others are their conjugates.
    waves, units = scipy.fft.rfft(identity, axis=0), identity[: depth // 2 + 1, : depth // 2 + 1]
    real, imaginary = jnp.einsum("pkd,ijd->pkij", np.stack([waves.real, waves.imag]), tensor)
    slices = shrink_singular_values(jax.lax.complex(real, imaginary), threshold)
    inverse = scipy.fft.irfft(np.stack([units, 1j * units]), depth)
    return jnp.einsum("pkij,pkd->ijd", jnp.stack([slices.real, slices.imag]), inverse)


def difference(tensor: AnyOrder, axis: int) -> AnyOrder:
    """Forward and circular."""
    return jnp.roll(tensor, -1, axis) - tensor


def difference_adjoint(tensor: AnyOrder, axis: int) -> AnyOrder:
    return jnp.roll(tensor, 1, axis) - tensor


def solve_smoothing(right_side: AnyOrder, weights: Mapping[int, Scalar | float]) -> AnyOrder:
    """Solves (I + sum of weight D'D) x = right_side, where D differences along a weight's axis."""
    frequencies = np.indices(right_side.shape, np.float32, sparse=True)
    eigenvalues = 1 + sum(
        weight * 4 * np.sin(np.pi * frequencies[axis] / right_side.shape[axis]) ** 2
        for axis, weight in weights.items()
    )
    spectrum = functools.reduce(_hartley, weights, right_side)
    return functools.reduce(_hartley, weights, spectrum / eigenvalues)


def _hartley(tensor: AnyOrder, axis: int) -> AnyOrder:
    """It diagonalises D'D as the FFT does, but is real, and its own inverse."""
    waves = scipy.fft.fft(np.eye(tensor.shape[axis], dtype=np.float32), norm="ortho")
    return jnp.moveaxis(jnp.tensordot(waves.real - waves.imag, tensor, (1, axis)), 0, axis)
