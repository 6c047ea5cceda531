"""Finds the empty collar round a map-projected scene, which is not a gap."""

import numpy as np
from jaxtyping import Bool

from pltd_jax.data.gaps import holds_data
from pltd_jax.data.shapes import Windowed, strips

Plane = Bool[np.ndarray, "height width"]

RAGGED_EDGE = 4  # pixels by which a scene's edge may fall short of its convex hull


def pixels_with_data(data: Windowed, nodata: tuple[float, ...], bands: list[int]) -> Plane:
    def of_strip(strip: tuple[slice, slice]) -> Plane:
        known = np.atleast_3d(holds_data(data[strip], nodata))[:, :, bands]
        return np.logical_or.reduce(known.reshape(*known.shape[:2], -1), axis=2)

    return np.concatenate([of_strip(strip) for strip in strips(data.shape)])


def beyond_footprint(has_data: Plane) -> Plane:
    """The empty pixels outside the data's convex hull. Stripes that run out of it stay inside."""
    from scipy import ndimage

    beyond = ~_hull(has_data)
    # Hollows of a ragged edge are outside too: those that touch it and never lead further in.
    hollows, count = ndimage.label(~beyond & ~has_data)
    shallow = np.zeros(count + 1, bool)
    shallow[hollows[ndimage.binary_dilation(beyond)]] = True
    shallow[hollows[~ndimage.maximum_filter(beyond, 2 * RAGGED_EDGE + 1)]] = False
    shallow[0] = False
    return beyond | shallow[hollows]


def looks_like_collar(beyond: Plane, has_data: Plane) -> bool:
    """Tells a collar from dead edge lines, and from the rim that sparse samples leave by chance."""
    samples_expected_there = beyond.sum() * has_data.sum() / max(1, (~beyond).sum())
    sides = [beyond[0], beyond[-1], beyond[:, 0], beyond[:, -1]]
    surrounds = np.concatenate(sides).mean() > 0.75
    whole_lines = beyond.all(axis=0, keepdims=True) | beyond.all(axis=1, keepdims=True)
    slants = (beyond & ~whole_lines).mean() > 0.02
    return bool(samples_expected_there > 100 and (surrounds or slants or beyond.mean() > 0.1))


def _hull(has_data: Plane) -> Plane:
    from skimage.morphology import convex_hull_image

    if min(has_data.shape) < 2 or not has_data.any():
        return np.ones_like(has_data)
    return convex_hull_image(has_data) | has_data
