"""The most probable image under a smooth Gaussian prior with correlated bands.

Minimises, over the gaps, the sum over DCT frequencies f of q_f x_f' C^-1 x_f. The roughness q is
fixed, and the band covariance C is learned from the last solution's differences.
"""

import numpy as np
from jaxtyping import Bool, Float, Float32

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube, CubeMask
from pltd_jax.methods.base import Fill
from pltd_jax.ops.blas import one_blas_thread
from pltd_jax.ops.spectra import laplacian_spectrum

Planes = Float32[np.ndarray, "bands height width"]
Matrix = Float[np.ndarray, "bands bands"]

ROUNDS = 3
SOLVER_STEPS = 40
# Added to a covariance whose mean diagonal is 1. Any less, and many bands stall the solver.
RIDGE = 1e-3


class Gaussian(Fill):
    def fill(self, observation: Observation) -> Cube:
        means = observation.band_means
        return smooth_fill(observation.values - means, observation.observed) + means


def smooth_fill(centred: Cube, observed: CubeMask) -> Cube:
    """Fills the gaps of an image whose bands have a mean near zero."""
    from scipy import fft

    planes = np.ascontiguousarray(np.moveaxis(np.where(observed, centred, 0), 2, 0))
    gaps = np.ascontiguousarray(np.moveaxis(~observed, 2, 0))
    with one_blas_thread(), fft.set_workers(-1):
        planes = _most_probable(planes, gaps, np.eye(len(planes)))
        for _ in range(ROUNDS - 1):
            planes = _most_probable(planes, gaps, _band_covariance(planes))
    return np.moveaxis(planes, 0, 2)


def _band_covariance(planes: Planes) -> Matrix:
    bands = len(planes)
    steps = [np.diff(planes, axis=axis).reshape(bands, -1).astype(np.float64) for axis in (1, 2)]
    covariance = sum(step @ step.T for step in steps)
    return covariance * bands / (np.trace(covariance) or 1) + RIDGE * np.eye(bands)


def _most_probable(
    planes: Planes, gaps: Bool[np.ndarray, "bands height width"], covariance: Matrix
) -> Planes:
    """Preconditioned conjugate gradients, starting from `planes`."""
    from scipy import fft
    from scipy.sparse.linalg import LinearOperator, cg

    _, height, width = planes.shape
    roughness = (laplacian_spectrum(height)[:, None] + laplacian_spectrum(width) + 0.05**2) ** 1.7
    variances, components = np.linalg.eigh(covariance)
    components = components.astype(np.float32)
    precision = (roughness / variances[:, None, None]).astype(np.float32)
    # The observed entries pin down about their share of the modes, the softest first.
    pinned = np.float32(np.quantile(precision, 1 - gaps.mean()))

    def on_gaps(gain: Planes) -> LinearOperator:
        def apply(vector: Float32[np.ndarray, " entries"]) -> Float32[np.ndarray, " entries"]:
            mixed = np.tensordot(components.T, vector.reshape(planes.shape), 1)
            spectrum = gain * fft.dctn(mixed, axes=(1, 2), norm="ortho", overwrite_x=True)
            mixed = fft.idctn(spectrum, axes=(1, 2), norm="ortho", overwrite_x=True)
            return (np.tensordot(components, mixed, 1) * gaps).ravel()

        return LinearOperator((planes.size, planes.size), apply, dtype=np.float32)

    energy, preconditioner = on_gaps(precision), on_gaps(1 / (precision + pinned))
    change, _ = cg(energy, -(energy @ planes.ravel()), maxiter=SOLVER_STEPS, M=preconditioner)
    return planes + change.reshape(planes.shape)
