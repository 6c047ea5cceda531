"""What a picture's samples stand for, where that is not plain brightness."""

from dataclasses import replace

import numpy as np

from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.errors import require
from pltd_jax.io.formats.raster import OnDisk, Raster

INVERTED = "white-is-zero"
PREMULTIPLIED = "premultiplied alpha"
BITS = "bit depth"  # where it is less than the type's
CMYK = "CMYK colour space"
COLOUR_MAP = "colour map"
MEANINGS = (INVERTED, PREMULTIPLIED, BITS, CMYK, COLOUR_MAP)


def full_scale(raster: Raster) -> float:
    """The value of white, and of an opaque alpha."""
    dtype = raster.data.dtype
    if BITS in raster.metadata:
        return 2 ** raster.metadata[BITS] - 1
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def with_alpha_power(values: Image, raster: Raster, power: int) -> Image:
    """Colours multiplied by their alpha for a power of 1, and freed of it for -1."""
    assert raster.alpha_band
    band, top, plain = raster.alpha_band - 1, full_scale(raster), np.ma.getdata(values)
    alpha = plain[:, :, band : band + 1] / top
    exact = plain * np.where(alpha > 0, alpha, 1).astype(np.float64) ** power
    result = values.copy()
    exact = exact if values.dtype.kind == "f" else np.minimum(exact, top)
    np.ma.getdata(result)[:] = nearest_of_type(exact, values.dtype)
    np.ma.getdata(result)[:, :, band] = plain[:, :, band]
    return result


def as_shown(data: Windowed, like: Raster) -> tuple[Windowed, Raster]:
    """With the same look in plain samples, for a format that knows no others."""
    metadata, top = like.metadata, full_scale(like)
    require(CMYK not in metadata, "this format cannot hold CMYK; use .tif.")
    if not metadata.keys() & MEANINGS or data.dtype.kind != "u" or len(data.shape) > 3:
        return data, like
    table = colour_table(like) if len(data.shape) == 2 else None
    shape = data.shape if table is None else (*data.shape, 3)
    dtype = data.dtype if table is None else table.dtype

    def read(window: tuple[slice, slice]) -> Image:
        values = np.array(np.ma.getdata(data[window]))
        if table is not None:
            return table[values]
        if PREMULTIPLIED in metadata:
            values = with_alpha_power(values, like, -1)
        if INVERTED in metadata:
            grey = np.atleast_3d(values)[:, :, 0]
            grey[:] = top - grey
        return nearest_of_type(values * (np.iinfo(dtype).max / top), dtype)

    shown = OnDisk(shape, dtype, read)
    # The entries stay listed, so that the user is told that the stored values differ.
    return shown, replace(like, data=shown)


def colour_table(raster: Raster) -> Image | None:
    """Red, green and blue for each code, as uint8."""
    if not (colours := raster.metadata.get(COLOUR_MAP)):
        return None
    codes = range(max(max(colours), min(int(full_scale(raster)), 2**16 - 1)) + 1)
    return np.array([colours.get(code, (0, 0, 0))[:3] for code in codes], np.uint8)
