"""Smoothness in the DCT domain."""

import numpy as np
from jaxtyping import Float


def laplacian_spectrum(size: int) -> Float[np.ndarray, " size"]:
    """The eigenvalues of the second difference, whose eigenvectors are the DCT's."""
    return 2 - 2 * np.cos(np.pi * np.arange(size) / size)
