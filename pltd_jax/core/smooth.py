"""The most probable image under a smooth Gaussian prior with correlated bands.

Minimises, over the gaps, the sum over DCT frequencies f of q_f x_f' C^-1 x_f. The roughness q is
fixed, and the band covariance C is learned from the last solution's differences.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from pltd_jax.core.problem import Problem
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import Size, within
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Index, Tensor

Bands = Float[Array, "bands height width"]
Matrix = Float[Array, "bands bands"]

ROUNDS = 3
STEPS, STEPS_FOR_FEW_BANDS = 40, 20  # of the solver
# Added to a covariance whose mean diagonal is 1. Any less, and many bands stall the solver.
RIDGE = 1e-3


@single_precision()
@jit(light_below=1e5)
def smooth_fill(problem: Problem) -> Tensor:
    """The method `gaussian`. Far from the data it tends to the problem's band means."""
    flat = problem.merged()
    means = jnp.asarray(flat.band_means)
    planes = jnp.moveaxis(jnp.where(flat.observed, flat.values - means, 0), 2, 0)
    gaps = jnp.moveaxis(~flat.observed & within(flat.size, flat.shape), 2, 0)

    def improve(_: Index, state: tuple[Bands, Matrix]) -> tuple[Bands, Matrix]:
        planes = _most_probable(*state, gaps, flat.size)
        scatter = step_scatter(jnp.moveaxis(planes, 0, 2), flat.size)
        covariance = scatter / (scatter.diagonal().mean() + 1e-30) + RIDGE * jnp.eye(len(planes))
        return planes, covariance

    planes, _ = jax.lax.fori_loop(0, ROUNDS, improve, (planes, jnp.eye(len(planes))))
    return (jnp.moveaxis(planes, 0, 2) + means).reshape(problem.values.shape)


def step_scatter(image: Tensor, size: Size) -> Matrix:
    """Of the differences between neighbouring pixels."""
    inside, bands = within(size, image.shape), image.shape[2]
    down = (jnp.diff(image, axis=0) * inside[1:]).reshape(-1, bands)
    across = (jnp.diff(image, axis=1) * inside[:, 1:]).reshape(-1, bands)
    return down.T @ down + across.T @ across


def _most_probable(
    planes: Bands, covariance: Matrix, gaps: Bool[Array, "bands height width"], size: Size
) -> Bands:
    """Preconditioned conjugate gradients, starting from `planes`."""
    (down, rows), (across, columns) = map(_cosines, size, planes.shape[1:])
    variances, components = jnp.linalg.eigh(covariance)
    roughness = (rows[:, None] + columns + 0.05**2) ** 1.7
    precision = roughness / variances[:, None, None]
    # The observed entries pin down about their share of the modes, the softest first.
    some = jnp.linspace(0, size - 1, 24).round().astype(int).T
    sample = precision[:, some[0][:, None], some[1]]
    pinned = jnp.quantile(sample, 1 - gaps.sum() / size.prod() / len(planes))

    def filtered(gain: Bands, planes: Bands) -> Bands:
        spectrum = gain * (down @ (jnp.tensordot(components.T, planes, 1) @ across.T))
        return jnp.tensordot(components, down.T @ spectrum @ across, 1) * gaps

    energy, eased = (functools.partial(filtered, g) for g in (precision, 1 / (precision + pinned)))
    steps = STEPS if len(planes) > 4 else STEPS_FOR_FEW_BANDS
    change, _ = jax.scipy.sparse.linalg.cg(energy, -energy(planes), maxiter=steps, M=eased)
    return planes + change


def _cosines(count: Index, padded: int) -> tuple[Float[Array, "n n"], Float[Array, " n"]]:
    """The DCT of the first `count` entries, and the second difference's eigenvalues under it."""
    places = jnp.arange(padded)
    phases = places[:, None] * (2 * places + 1) % (4 * count)  # whole numbers keep it exact
    basis = jnp.cos(jnp.pi / 2 / count * phases) * jnp.sqrt((1 + (places[:, None] > 0)) / count)
    real = (places[:, None] < count) & (places < count)
    return basis * real, 2 - 2 * jnp.cos(jnp.pi * places / count)
