"""Finds the empty collar round a map-projected scene, which is not a gap."""

import numpy as np
from jaxtyping import Bool

from pltd_jax.data.gaps import holds_data
from pltd_jax.data.shapes import Windowed, strips
from pltd_jax.errors import require

Plane = Bool[np.ndarray, "height width"]

RAGGED_EDGE = 4  # pixels by which a scene's edge may fall short of its convex hull
WIDEST_STRIPE = 16  # Landsat 7's have 14
DOUBT = (
    "a wide empty area at its edge may be a gap or lie outside the scene. Give --collar=concave "
    "to leave it empty, --collar=fill to fill all, or --collar=keep to fill the data's convex hull."
)


def pixels_with_data(data: Windowed, nodata: tuple[float, ...], bands: list[int]) -> Plane:
    def of_strip(strip: tuple[slice, slice]) -> Plane:
        known = np.atleast_3d(holds_data(data[strip], nodata))[:, :, bands]
        return np.logical_or.reduce(known.reshape(*known.shape[:2], -1), axis=2)

    return np.concatenate([of_strip(strip) for strip in strips(data.shape)])


def collar_of(has_data: Plane, shape: str, goes_round: bool) -> Plane:
    """The empty pixels beyond the data's convex hull, or all that are joined to the edge."""
    from scipy import ndimage

    if shape == "concave":
        edge = np.pad(np.zeros_like(has_data[1:-1, 1:-1]), 1, constant_values=True)
        return ndimage.binary_propagation(edge & ~has_data, mask=~has_data)
    beyond = ~_hull(has_data | has_data.any(axis=1, keepdims=True) & goes_round)
    # Hollows of a ragged edge are outside too: those that touch it and never lead further in.
    deep = ~ndimage.maximum_filter(beyond, 2 * RAGGED_EDGE + 1)
    return beyond | _hollows(beyond, has_data, deep, False)


def guessed_collar(has_data: Plane, named: Plane, goes_round: bool, cloudless: bool) -> Plane:
    """No `named` gap is part of it. It is `cloudless` if no cloud can have emptied a pixel."""
    if _fills_its_frame(has_data):
        return np.zeros_like(has_data)
    from scipy import ndimage

    beyond = collar_of(has_data, "keep", goes_round) & ~named
    samples_expected_there = beyond.sum() * has_data.sum() / max(1, (~beyond).sum())
    sides = [beyond[0], beyond[-1], beyond[:, 0], beyond[:, -1]]
    lines = beyond.all(axis=0, keepdims=True) | beyond.all(axis=1, keepdims=True)
    slants, surrounds = (beyond & ~lines).mean() > 0.02, np.concatenate(sides).mean() > 0.75
    is_padded = sum(side.all() for side in sides) > 1 and beyond.mean() > 0.1
    # Sparse samples leave a rim by chance, and lines along one edge are dead lines.
    if samples_expected_there <= 100 or not (slants or surrounds or is_padded):
        require(samples_expected_there <= 100 or beyond.mean() <= 0.5, DOUBT)
        return np.zeros_like(beyond)
    width = min(WIDEST_STRIPE, max(RAGGED_EDGE, min(beyond.shape) // 8)) | 1
    wide = ndimage.maximum_filter(ndimage.minimum_filter(~has_data & ~named, width), width)
    bays = _hollows(beyond, has_data | named, wide & ~ndimage.maximum_filter(beyond, width), True)
    require(cloudless or not bays.any(), DOUBT)
    return beyond | bays


def _fills_its_frame(has_data: Plane) -> bool:
    """A quick test, which spares most scenes the hull."""
    reach = max(1, min(has_data.shape) // 200)
    turned = [np.rot90(has_data, turns) for turns in range(4)]
    return all(each[:reach, :reach].any() and each[0].mean() > 0.5 for each in turned)


def _hollows(beyond: Plane, has_data: Plane, marks: Plane, marked: bool) -> Plane:
    """The empty areas that open into the collar, and either have one of the marks or none."""
    from scipy import ndimage

    hollows, count = ndimage.label(~beyond & ~has_data)
    opens, has_mark = np.zeros((2, count + 1), bool)
    opens[hollows[ndimage.binary_dilation(beyond)]] = has_mark[hollows[marks]] = True
    return (opens & (has_mark == marked))[hollows] & (hollows > 0)


def _hull(has_data: Plane) -> Plane:
    from skimage.morphology import convex_hull_image

    if min(has_data.shape) < 2 or not has_data.any():
        return np.ones_like(has_data)
    return convex_hull_image(has_data) | has_data
