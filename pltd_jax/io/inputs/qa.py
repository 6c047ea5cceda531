"""A scene's QA from files: found, put on its grid, and matched to its dates."""

import numpy as np

from pltd_jax.data.colour import band_count
from pltd_jax.data.gaps import spread
from pltd_jax.data.quality import Flagged, Quality
from pltd_jax.data.shapes import Image, strips
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.inputs.placing import UNCOVERED, by_coordinates, has_other_voxels, on_dates, placed
from pltd_jax.io.inputs.regrid import check_same_size

SPOILT, ABSENT = 1, 2
LEAST_COVER = 0.9  # of the scene. What a QA does not cover is a gap.


def flagged_in(raster: Raster, quality: Quality, band: int | None) -> Flagged:
    """Height x width [x 1 x time] for one band, counted from 1; else shaped like the raster."""
    data, count = raster.data, band_count(raster.data.shape)
    require(band is None or 1 <= band <= count, f"--qa_band={band} is not among its {count} bands.")
    chosen = ... if band is None or len(data.shape) == 2 else np.s_[:, :, band - 1 : band]
    values = np.ma.concatenate([data[strip][chosen].copy() for strip in strips(data.shape)])
    return quality.flagged(values, () if raster.nodata is None else (raster.nodata,))


def flagged_beside(
    qa: Raster, quality: Quality, band: int | None, image: Raster, days: tuple[float, ...] | None
) -> Flagged:
    """From a raster of its own. `days` are the image's."""
    spoilt, absent = flagged_in(qa, quality, band)
    states = (SPOILT * spoilt.view(np.uint8)) | (ABSENT * absent.view(np.uint8))
    states = _aligned(on_dates(states, qa, days), qa, image)
    try:
        spread(image.data.shape, states == SPOILT)
    except InputError:
        raise InputError(
            f"its shape is {states.shape} and the input's is {image.data.shape}; it needs one "
            "layer for each date. Of several bands, choose one with --qa_band."
        ) from None
    return Flagged(states == SPOILT, states == ABSENT)


def _aligned(states: Image, qa: Raster, image: Raster) -> Image:
    shape = image.data.shape
    factor = shape[0] // states.shape[0]
    is_placed = qa.georeferenced or has_other_voxels(qa, image) or by_coordinates(qa, image)
    if not is_placed and (factor * states.shape[0], factor * states.shape[1]) == shape[:2]:
        return states.repeat(factor, 0).repeat(factor, 1)
    states = placed(states, qa, image)
    check_same_size(states.shape, shape)
    share = np.mean(states != UNCOVERED)
    require(share >= LEAST_COVER, f"it covers only {share:.0%} of the input.")
    return np.where(states == UNCOVERED, ABSENT, states)
