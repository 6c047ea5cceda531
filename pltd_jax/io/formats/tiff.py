"""TIFF. One plane, mapped or not, goes through GDAL; several are a stack."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats import geotiff, geotiff_writing, meaning, tiff_stack, tiff_tags
from pltd_jax.io.formats.checks import NUMBERS, check_holds, silenced
from pltd_jax.io.formats.raster import Raster, Selection, present
from pltd_jax.io.formats.tiff_checks import whole_pages

# In these, a value between two others is no colour between theirs.
UNFILLABLE = ("CIELAB", "ICCLAB", "ITULAB", "LOGL", "LOGLUV", "CFA")


def read(path: Path, selection: Selection) -> Raster:
    with silenced("tifffile"), tifffile.TiffFile(path, _multifile=False) as file:
        pages = whole_pages(path, file)
        images = [page for page in pages if not (page.is_reduced or page.is_mask)]
        if file.series[0].is_truncated:
            raise InputError("it lists only the first page of its stack; save it as BigTIFF.")
        first = (images or pages)[0]
        metadata = tiff_tags.read(path, first) | _meaning(first)
        if len(images) > 1 or first.imagedepth > 1:
            raster = tiff_stack.read(file, images)
        else:
            require(first is pages[0], "it starts with a thumbnail; save the image on its own.")
            raster = geotiff.read(path, metadata=metadata)
        # tifffile calls every boolean array white-is-zero.
        is_boolean = first.bitspersample == 1 and bool(
            first.is_shaped or "tifffile" in first.software
        )
    layout = {**raster.layout, **present({"is_boolean": is_boolean})}
    return replace(raster, metadata={**raster.metadata, **metadata}, layout=layout)


def check(path: Path, like: Raster) -> list[str]:
    check_holds("TIFF", like.data, NUMBERS)
    return (tiff_stack if _is_stack(like) else geotiff_writing).check(like)


def write(path: Path, data: Windowed, like: Raster) -> None:
    (tiff_stack if _is_stack(like) else geotiff_writing).write(path, data, like)


def _is_stack(like: Raster) -> bool:
    return "pages" in like.layout or len(like.data.shape) == 4


def _meaning(page: TiffPage) -> dict[str, Any]:
    space = getattr(page.photometric, "name", "")
    require(space not in UNFILLABLE, f"its colour space is {space}; convert it to RGB or grey.")
    is_packed = (
        page.dtype is not None
        and page.dtype.kind in "bu"
        and page.bitspersample != 8 * page.dtype.itemsize
    )
    is_converted = page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG
    return present(
        {
            meaning.INVERTED: page.photometric == PHOTOMETRIC.MINISWHITE,
            meaning.CMYK: page.photometric == PHOTOMETRIC.SEPARATED,
            meaning.PREMULTIPLIED: EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
            meaning.BITS: is_packed and isinstance(page.bitspersample, int) and page.bitspersample,
            "YCbCr colour space": is_converted,
        }
    )
