"""Gaps that one nodata value cannot describe: a value for each band, or a colour."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pltd_jax.data.gaps import holds_nodata
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.io.formats.packing import Packing
from pltd_jax.io.formats.raster import OnDisk, Raster

OF_BANDS = "nodata of each band"
OF_PIXELS = "NODATA_VALUES"  # GDAL's: a pixel is a gap where every band has its value


def declaring(raster: Raster, values: Sequence[float | None], kind: str = OF_BANDS) -> Raster:
    """With one nodata value if that says it all, and else with the gaps masked."""
    if kind == OF_BANDS and len(set(map(str, values))) == 1:
        return replace(raster, nodata=values[0])
    data = raster.data

    def read(window: tuple[slice, slice]) -> Image:
        part = data[window]
        gaps = _marked(np.ma.getdata(part), values, kind).reshape(part.shape)
        return np.ma.masked_array(part, gaps)

    metadata = {**raster.metadata, kind: tuple(values)}
    return replace(raster, data=OnDisk(data.shape, data.dtype, read), metadata=metadata)


def kept_off(data: Windowed, like: Raster) -> Windowed:
    """So that no filled entry reads back as such a gap."""
    kinds = [kind for kind in (OF_BANDS, OF_PIXELS) if kind in like.metadata]
    if not kinds or len(data.shape) > 3:
        return data

    def read(window: tuple[slice, slice]) -> Image:
        part = data[window].copy()
        bands = np.atleast_3d(np.ma.getdata(part))
        for kind in kinds if np.ma.isMaskedArray(part) else ():
            values = like.metadata[kind]
            wrong = _marked(bands, values, kind) & ~np.atleast_3d(np.ma.getmaskarray(part))
            for band in np.flatnonzero(wrong.any(axis=(0, 1))):
                clashing = np.ma.masked_array(bands[wrong[:, :, band], band])
                moved = Packing(data.dtype, (values[band],)).storable(clashing)
                bands[wrong[:, :, band], band] = moved
        return part

    return OnDisk(data.shape, data.dtype, read)


def _marked(image: Image, values: Sequence[float | None], kind: str) -> Image:
    bands = np.moveaxis(np.atleast_3d(image), 2, 0)
    pairs = zip(bands, values, strict=True)
    found = np.dstack([holds_nodata(band, () if v is None else (v,)) for band, v in pairs])
    return found if kind == OF_BANDS else found & found.all(axis=2, keepdims=True)
