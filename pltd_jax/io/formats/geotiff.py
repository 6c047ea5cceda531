"""A TIFF of one page, read and written by windows through GDAL."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Image, Windowed, strips
from pltd_jax.io.formats import geotiff_metadata
from pltd_jax.io.formats.checks import MOST_BYTES_BY_WINDOWS, check_size, reading
from pltd_jax.io.formats.raster import OnDisk, Raster, present

LOSSLESS = ("deflate", "lzw", "zstd", "lzma", "packbits")
RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
WINDOW_ENTRIES = 2**22
CACHE_BYTES = 2**27  # GDAL would hold written blocks up to a share of the machine's memory


def read(path: Path, opener: Callable[[Path], Any] | None = None) -> Raster:
    """With an opener, it reads the datasets of GDAL's other drivers too."""
    opener = opener or _open
    with opener(path) as dataset:
        shape = dataset.shape + ((dataset.count,) if dataset.count > 1 else ())
        dtype = np.dtype(dataset.dtypes[0])
        check_size(shape, dtype, MOST_BYTES_BY_WINDOWS)
        metadata = geotiff_metadata.read(dataset)
        is_masked = "mask" in metadata
        raster = Raster(
            OnDisk(shape, dtype, lambda window: _read_window(path, opener, window, is_masked)),
            nodata=dataset.nodata,
            wavelengths=geotiff_metadata.wavelengths(dataset),
            georeferenced=bool(metadata.keys() & geotiff_metadata.GEOREFERENCING),
            metadata=metadata,
            layout={"options": _storage_options(dataset), "colours": dataset.colorinterp},
        )
    return replace(raster, alpha_band=_true_alpha_band(raster))


def check(like: Raster) -> list[str]:
    nodata = ["nodata"] if _storable_nodata(like) is not None else []
    return like.dropped([*nodata, "wavelengths", *geotiff_metadata.KEPT])


def write(path: Path, data: Windowed, like: Raster) -> None:
    colours = like.layout.get("colours") or _usual_colours(like)
    profile = {
        **like.layout.get("options", {"compress": "deflate"}),
        "height": data.shape[0],
        "width": data.shape[1],
        "count": band_count(data.shape),
        "dtype": data.dtype.name,
        "nodata": _storable_nodata(like),
        "photometric": "rgb" if colours[:3] == RGB else "minisblack",
        "bigtiff": "if_safer",
    }
    if "colour map" in like.metadata:
        profile["photometric"] = "palette"
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_TIFF_INTERNAL_MASK=True),
        _open(path, "w", **profile) as dataset,
    ):
        dataset.colorinterp = colours
        geotiff_metadata.write(dataset, like)
        for area in _whole_blocks(dataset):
            values, window = np.atleast_3d(data[area]), Window.from_slices(*area)
            dataset.write(np.moveaxis(np.ma.getdata(values), 2, 0), window=window)
            if "mask" in like.metadata:
                dataset.write_mask(~np.ma.getmaskarray(values).all(axis=2), window=window)
        if "overviews" in like.metadata:
            blends = "colour map" not in like.metadata
            resampling = Resampling.average if blends else Resampling.nearest
            dataset.build_overviews(like.metadata["overviews"], resampling)


def _open(path: Path, mode: str = "r", **profile: Any) -> Any:
    # An absolute path and a fixed driver, so that GDAL takes nothing for a URL or another format.
    return rasterio.open(path.absolute(), mode, driver="GTiff", **profile)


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
    if ColorInterp.alpha not in colours[1:] or data.dtype.kind != "u":
        return None
    band, opaque, visible = colours.index(ColorInterp.alpha, 1), 0, 0
    for strip in strips(data.shape):
        alpha = np.ma.getdata(data[strip])[:, :, band]
        opaque += int(np.count_nonzero(alpha == np.iinfo(data.dtype).max))
        visible += int(np.count_nonzero(alpha))
    return band + 1 if 2 * opaque > visible else None


def _storage_options(dataset: Any) -> dict[str, Any]:
    profile = dataset.profile
    options = {name: profile.get(name) for name in ("interleave", "compress")}
    if options["compress"] in LOSSLESS:
        options["predictor"] = dataset.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR")
    elif options["compress"]:
        options["compress"] = "deflate"
    if profile.get("tiled"):
        options |= {name: profile[name] for name in ("tiled", "blockxsize", "blockysize")}
    return present(options)


def _usual_colours(like: Raster) -> tuple[ColorInterp, ...]:
    bands = band_count(like.data.shape)
    alpha = (ColorInterp.alpha,) if like.alpha_band == bands else ()
    others = bands - len(alpha)
    grey = (ColorInterp.gray, *[ColorInterp.undefined] * (others - 1))
    return (*(RGB if others == 3 else grey), *alpha)


def _storable_nodata(like: Raster) -> float | None:
    fits = like.nodata is not None and rasterio.dtypes.in_dtype_range(like.nodata, like.data.dtype)
    return like.nodata if fits else None


def _whole_blocks(dataset: Any) -> Iterator[tuple[slice, slice]]:
    """Windows that split no block, since a compressed block written twice is stored twice."""
    (block_rows, block_columns), pixels = dataset.block_shapes[0], WINDOW_ENTRIES // dataset.count
    rows = block_rows * max(1, pixels // (block_rows * dataset.width))
    columns = block_columns * max(1, -(-pixels // (rows * block_columns)))
    for top in range(0, dataset.height, rows):
        for left in range(0, dataset.width, columns):
            bottom, right = min(top + rows, dataset.height), min(left + columns, dataset.width)
            yield slice(top, bottom), slice(left, right)
