"""Weights, spread over an image as a mask is."""

import numpy as np
from numpy.typing import ArrayLike

from pltd_jax.data.gaps import spread
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image
from pltd_jax.errors import require
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.inputs.placing import on_dates, resampled


def weights_for(shape: tuple[int, ...], weights: ArrayLike) -> Image:
    """Float32, with NaN where they are masked. A scene checks their values."""
    given: Image = np.ma.asarray(weights)
    require(given.dtype.kind in "biuf", f"the weights have type {given.dtype}; give numbers.")
    return spread(shape, np.ma.filled(given.astype(np.float32), np.nan), "array of weights")


def weights_over(image: Raster, days: tuple[float, ...] | None, own: Raster) -> Image:
    """Those of a file, on the image's grid and its `days`."""
    nodata = (own.nodata,) if own.nodata else ()  # 0 is a weight, whatever the file declares
    patch = resampled(Scene(own.data, nodata=nodata), own, image).patch(np.s_[:, :])
    scale, offset = (
        own.metadata.get(gdal, own.metadata.get(cf, [usual]))[0]
        for gdal, cf, usual in (("scales", "scale_factor", 1), ("offsets", "add_offset", 0))
    )
    weights = np.ma.masked_array(patch.data * np.float32(scale) + offset, ~patch.known)
    return weights_for(image.data.shape, on_dates(weights, own, days))
