"""A TIFF of one plane, read by windows through GDAL."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from pltd_jax.data.shapes import Image, strips
from pltd_jax.io.formats import gdal_nodata, geotiff_metadata, meaning
from pltd_jax.io.formats.checks import MOST_BYTES_BY_WINDOWS, check_size, reading
from pltd_jax.io.formats.gdal_files import open_tiff
from pltd_jax.io.formats.raster import OnDisk, Raster, present

LOSSLESS = ("deflate", "lzw", "zstd", "lzma", "packbits")


def read(
    path: Path,
    opener: Callable[[Path], Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> Raster:
    """With an opener, it reads the datasets of GDAL's other drivers too.

    `metadata` is what is known of the file besides.
    """
    metadata = metadata or {}
    opener = opener or partial(open_tiff, raw=meaning.CMYK in metadata)
    with opener(path) as dataset:
        shape = dataset.shape + ((dataset.count,) if dataset.count > 1 else ())
        dtype = np.dtype(dataset.dtypes[0])
        check_size(shape, dtype, MOST_BYTES_BY_WINDOWS)
        metadata = {**geotiff_metadata.read(dataset, metadata), **metadata}
        is_masked = "mask" in metadata
        raster = Raster(
            OnDisk(shape, dtype, lambda window: _read_window(path, opener, window, is_masked)),
            wavelengths=geotiff_metadata.wavelengths(dataset),
            georeferenced=bool(metadata.keys() & geotiff_metadata.GEOREFERENCING),
            metadata=metadata,
            layout={"options": _storage_options(dataset), "colours": dataset.colorinterp},
        )
        raster = gdal_nodata.declared(raster, dataset)
    return replace(raster, alpha_band=_true_alpha_band(raster))


def _read_window(
    path: Path, opener: Callable[[Path], Any], area: tuple[slice, slice], is_masked: bool
) -> Image:
    with reading(path), opener(path) as dataset:
        window = Window.from_slices(*area, height=dataset.height, width=dataset.width)
        values = np.moveaxis(dataset.read(window=window, masked=is_masked), 0, 2)
    return values[:, :, 0] if values.shape[2] == 1 else values


def _true_alpha_band(raster: Raster) -> int | None:
    """GDAL tags any fourth 8-bit band as alpha. Transparency is mostly opaque where not clear."""
    data, colours = raster.data, raster.layout["colours"]
    if ColorInterp.alpha not in colours[1:] or data.dtype.kind == "i":
        return None
    band, opaque, visible = colours.index(ColorInterp.alpha, 1), 0, 0
    if meaning.PREMULTIPLIED in raster.metadata:
        return band + 1
    for strip in strips(data.shape):
        alpha = np.ma.getdata(data[strip])[:, :, band]
        opaque += int(np.count_nonzero(alpha == meaning.full_scale(raster)))
        visible += int(np.count_nonzero(alpha))
    return band + 1 if 2 * opaque > visible else None


def _storage_options(dataset: Any) -> dict[str, Any]:
    profile = dataset.profile
    options = {name: profile.get(name) for name in ("interleave", "compress")}
    if options["compress"] in LOSSLESS:
        options["predictor"] = dataset.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR")
    elif options["compress"]:
        options["compress"] = "deflate"
    if profile.get("tiled") or dataset.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG":
        options |= {"tiled": True, **{name: profile[name] for name in ("blockxsize", "blockysize")}}
    return present(options)
