"""A mask's values, freed of the palette and transparency that an image editor adds."""

import numpy as np

from pltd_jax.data.shapes import Image, whole
from pltd_jax.io.formats.raster import Raster


def mask_values(raster: Raster) -> Image:
    values = np.ma.getdata(whole(raster.data))
    if "colour map" in raster.metadata and not raster.georeferenced:
        colours = raster.metadata["colour map"]
        return np.array([sum(colours[index][:3]) for index in range(len(colours))])[values]
    if raster.alpha_band is not None:
        alpha = values[:, :, raster.alpha_band - 1]
        colours = np.delete(values, raster.alpha_band - 1, axis=2)
        if not (alpha == np.iinfo(alpha.dtype).max).all():
            painted = np.moveaxis(colours, 2, -1)[alpha != 0]
            # One colour on a clear layer is a drawing; otherwise alpha is a band like the rest.
            return alpha if (painted == painted[:1]).all() else values
        values = colours
    # A palette's colour marks a whole pixel, even if it is pure red.
    return values.sum(axis=2) if "palette" in raster.metadata else values
