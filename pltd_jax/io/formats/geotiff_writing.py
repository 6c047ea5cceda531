"""Writes a TIFF of one plane by windows, and reads it back, since GDAL may fail without a word."""

import tempfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Windowed
from pltd_jax.io.formats import gdal_nodata, geotiff_metadata, meaning, nodata, tiff_tags
from pltd_jax.io.formats.gdal_files import open_tiff
from pltd_jax.io.formats.geotiff_metadata import COG
from pltd_jax.io.formats.raster import Raster, present
from pltd_jax.io.formats.tiff_checks import has_every_block

Checksums = dict[Window, int]

RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
WINDOW_ENTRIES = 2**22
CACHE_BYTES = 2**27  # GDAL would hold written blocks up to a share of the machine's memory
SPACES = {meaning.COLOUR_MAP: "palette", meaning.INVERTED: "miniswhite", meaning.CMYK: "cmyk"}
COG_PREDICTORS = {"2": "standard", "3": "floating_point"}


def check(like: Raster) -> list[str]:
    kept = ["wavelengths", *geotiff_metadata.KEPT, *meaning.MEANINGS, *tiff_tags.KEPT]
    kept += [COG, nodata.OF_BANDS] + ["nodata"] * (_storable_nodata(like) is not None)
    kept += [nodata.OF_PIXELS] * ("tags" in like.metadata)
    # Added tags would spoil the order that makes a file cloud-optimised.
    return like.dropped({*kept} - {"EXIF"} if COG in like.metadata else kept)


def write(path: Path, data: Windowed, like: Raster) -> None:
    unshifted = present({"GTIFF_POINT_GEO_IGNORE": geotiff_metadata.has_centred_points(like)})
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_TIFF_INTERNAL_MASK=True, **unshifted),
    ):
        if COG in like.metadata:
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                checksums = _write_plain(plain := Path(folder, "plain.tif"), data, like)
                rasterio.shutil.copy(plain.absolute(), path.absolute(), "COG", **_cog_options(like))
            _verify(path, checksums, _page_count(like))
        else:
            _write_plain(path, data, like)
    if values := like.metadata.get(nodata.OF_BANDS):
        gdal_nodata.write_beside(path, values)


def _write_plain(path: Path, data: Windowed, like: Raster) -> Checksums:
    colours, metadata = like.layout.get("colours") or _usual_colours(like), like.metadata
    usual = "rgb" if colours[:3] == RGB else "minisblack"
    value, is_wide = _storable_nodata(like), data.dtype.name.endswith("int64")
    profile = {
        **like.layout.get("options", {"compress": "deflate"}),
        "height": data.shape[0],
        "width": data.shape[1],
        "count": band_count(data.shape),
        "dtype": data.dtype.name,
        "nodata": None if is_wide else value,  # rasterio would round it
        "photometric": next((SPACES[name] for name in SPACES if name in metadata), usual),
        "nbits": metadata.get(meaning.BITS),
        "alpha": meaning.PREMULTIPLIED in metadata and "premultiplied",
        "bigtiff": "if_safer",
        "num_threads": "all_cpus",
    }
    checksums = {}
    with open_tiff(path, "w", **present(profile)) as dataset:
        if profile["photometric"] == usual or len(colours) > 1:
            dataset.colorinterp = colours
        geotiff_metadata.write(dataset, like)
        for area in _whole_blocks(dataset):
            values, window = np.atleast_3d(data[area]), Window.from_slices(*area)
            bands = np.ascontiguousarray(np.moveaxis(np.ma.getdata(values), 2, 0))
            dataset.write(bands, window=window)
            checksums[window] = zlib.crc32(bands.data)
            if "mask" in metadata:
                dataset.write_mask(~np.ma.getmaskarray(values).all(axis=2), window=window)
    _verify(path, checksums, 1 + ("mask" in metadata))
    if "overviews" in metadata:  # only now, since GDAL crashes on those of a spoilt file
        with open_tiff(path, "r+", raw=meaning.CMYK in metadata) as dataset:
            blends = meaning.COLOUR_MAP not in metadata
            resampling = Resampling.average if blends else Resampling.nearest
            dataset.build_overviews(metadata["overviews"], resampling)
        _verify(path, {}, _page_count(like))
    exact = {tiff_tags.GDAL_NODATA: str(value)} if is_wide and value is not None else {}
    tags = tiff_tags.of_metadata(metadata) | geotiff_metadata.remaining_tags(path, like) | exact
    tiff_tags.add(path, tags)
    return checksums


def _page_count(like: Raster) -> int:
    return (1 + len(like.metadata.get("overviews", ()))) * (1 + ("mask" in like.metadata))


def _verify(path: Path, checksums: Checksums, pages: int) -> None:
    try:
        with open_tiff(path, raw=True) as dataset:
            found = {window: zlib.crc32(dataset.read(window=window)) for window in checksums}
        is_whole = found == checksums and has_every_block(path, pages)
    except Exception:  # what is left of a file can fail to open in any way
        is_whole = False
    if not is_whole:
        raise OSError("it does not read back as it was written")


def _cog_options(like: Raster) -> dict[str, Any]:
    options = like.layout.get("options", {"compress": "deflate"})
    return {
        "compress": options.get("compress", "none"),
        "predictor": COG_PREDICTORS.get(options.get("predictor"), "no"),
        "blocksize": options.get("blockxsize", 512),
        "overviews": "force_use_existing" if "overviews" in like.metadata else "none",
        "bigtiff": "if_safer",
    }


def _usual_colours(like: Raster) -> tuple[ColorInterp, ...]:
    bands = band_count(like.data.shape)
    alpha = (ColorInterp.alpha,) if like.alpha_band == bands else ()
    others = bands - len(alpha)
    grey = (ColorInterp.gray, *[ColorInterp.undefined] * (others - 1))
    return (*(RGB if others == 3 else grey), *alpha)


def _storable_nodata(like: Raster) -> float | None:
    value, dtype = like.nodata, like.data.dtype
    if value is None:
        return None
    limits: Any = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    if dtype.kind == "f":  # rounded text may lie just beyond the type's range
        return (
            min(max(value, float(limits.min)), float(limits.max)) if np.isfinite(value) else value
        )
    return int(value) if limits.min <= value <= limits.max and value % 1 == 0 else None


def _whole_blocks(dataset: Any) -> Iterator[tuple[slice, slice]]:
    """Windows that split no block, since a compressed block written twice is stored twice."""
    (block_rows, block_columns), pixels = dataset.block_shapes[0], WINDOW_ENTRIES // dataset.count
    rows = block_rows * max(1, pixels // (block_rows * dataset.width))
    columns = block_columns * max(1, -(-pixels // (rows * block_columns)))
    for top in range(0, dataset.height, rows):
        for left in range(0, dataset.width, columns):
            bottom, right = min(top + rows, dataset.height), min(left + columns, dataset.width)
            yield slice(top, bottom), slice(left, right)
