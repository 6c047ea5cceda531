"""Each band interpolated linearly on the triangulation of its observed pixels."""

import contextlib

import numpy as np
from jaxtyping import Bool, Float32

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.methods.base import Fill
from pltd_jax.ops.blas import one_blas_thread

Planes = Float32[np.ndarray, "height width bands"]


class Linear(Fill):
    inverts = True  # the observation holds the plain inverse

    def fill(self, observation: Observation) -> Cube:
        bands_by_mask: dict[bytes, list[int]] = {}
        for band, mask in enumerate(np.moveaxis(observation.observed, 2, 0)):
            bands_by_mask.setdefault(np.packbits(mask).tobytes(), []).append(band)
        filled = observation.values.copy()
        for bands in bands_by_mask.values():  # bands with the same gaps share a triangulation
            filled[..., bands] = interpolate(
                filled[..., bands], observation.observed[..., bands[0]]
            )
        return filled


def interpolate(planes: Planes, observed: Bool[np.ndarray, "height width"]) -> Planes:
    """Linear inside the hull of the observed pixels, and the nearest value outside it."""
    from scipy import ndimage
    from scipy.interpolate import LinearNDInterpolator
    from scipy.spatial import QhullError

    _, nearest = ndimage.distance_transform_edt(~observed, return_indices=True)
    filled = planes[tuple(nearest)]
    # Only pixels beside a gap can be corners of a triangle that covers one.
    rim = observed & ndimage.binary_dilation(~observed, np.ones((3, 3)))
    if rim.any():
        # Qhull fails on too few points, or all on one line.
        with contextlib.suppress(QhullError), one_blas_thread():
            inside = LinearNDInterpolator(np.argwhere(rim), planes[rim])(np.argwhere(~observed))
            filled[~observed] = np.where(np.isnan(inside), filled[~observed], inside)
    return filled
