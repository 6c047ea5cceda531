"""A mask's values, freed of the palette, transparency and scaling that its file adds."""

import numpy as np

from pltd_jax.data.shapes import Image, whole
from pltd_jax.io.formats.meaning import INVERTED, colour_table, full_scale
from pltd_jax.io.formats.raster import Raster


def mask_values(raster: Raster) -> Image:
    values = np.ma.getdata(whole(raster.data))
    if (table := colour_table(raster)) is not None and not raster.georeferenced:
        return table.sum(axis=1)[values]
    if _is_read_by_look(raster):
        values = values.astype(np.uint8) if values.dtype == bool else values.copy()
        grey = values[:, :, 0] if raster.alpha_band else values
        grey[:] = full_scale(raster) - grey
    if raster.alpha_band is not None:
        alpha = values[:, :, raster.alpha_band - 1]
        colours = np.delete(values, raster.alpha_band - 1, axis=2)
        if not (alpha == full_scale(raster)).all():
            painted = np.moveaxis(colours, 2, -1)[alpha != 0]
            # One colour on a clear layer is a drawing; otherwise alpha is a band like the rest.
            return alpha if (painted == painted[:1]).all() else values
        values = colours
    # A palette's colour marks a whole pixel, even if it is pure red.
    return values.sum(axis=2) if "palette" in raster.metadata else _scaled(values, raster)


def doubt_about(raster: Raster) -> str | None:
    """A warning, if the mask's values and its look say opposite things."""
    if INVERTED not in raster.metadata:
        return None
    taken = (
        "the pixels that look white, which are stored as 0, count as nonzero"
        if _is_read_by_look(raster)
        else "it is taken for a boolean array, whose true entries count as nonzero but look black"
    )
    return f"it is white-is-zero, so it can mean either: {taken}. Check the share to be filled."


def _is_read_by_look(raster: Raster) -> bool:
    members = raster.layout.get("members")
    layout = (members[0].raster if members else raster).layout
    return INVERTED in raster.metadata and not layout.get("is_boolean")


def _scaled(values: Image, raster: Raster) -> Image:
    """Only an offset moves zero, but a scale matters where values are named."""
    metadata = raster.metadata
    scale, offset = metadata.get("slope and intercept") or (
        (metadata.get("scales") or metadata.get("scale_factor") or [1])[0],
        (metadata.get("offsets") or metadata.get("add_offset") or [0])[0],
    )
    if (scale, offset) == (1, 0):
        return values
    exact = values.astype(np.float32) * np.float32(scale) + np.float32(offset)
    # Packing leaves whole numbers a fraction of a step off.
    step = abs(scale) if values.dtype.kind in "iu" else 1e-6
    return np.where(np.abs(exact - np.rint(exact)) < min(0.75 * step, 0.01), np.rint(exact), exact)
