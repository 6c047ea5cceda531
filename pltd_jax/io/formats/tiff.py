"""TIFF. One page, mapped or not, goes through GDAL; several pages are a stack."""

import struct
from dataclasses import replace
from pathlib import Path

import tifffile

from feature_export.atomic import drafted
from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats import geotiff, tiff_stack
from pltd_jax.io.formats.checks import NUMBERS, check_holds, check_length, silenced
from pltd_jax.io.formats.raster import Raster, Selection, present

SIDECARS = (".aux.xml", ".ovr", ".msk")


def read(path: Path, selection: Selection) -> Raster:
    with silenced("tifffile"), tifffile.TiffFile(path) as file:
        pages = [page.aspage() for page in file.pages]
        _check_complete(path, file, pages)
        images = [page for page in pages if not (page.is_reduced or page.is_mask)]
        if file.series[0].is_truncated:
            raise InputError("it lists only the first page of its stack; save it as BigTIFF.")
        if len(images) > 1:
            return tiff_stack.read(images)
        if images and images[0] is not pages[0]:
            raise InputError("it starts with a thumbnail; save the image on its own.")
        is_turned = pages[0].tags.valueof("Orientation", 1) != 1  # which GDAL cannot write
    raster = geotiff.read(path)
    return replace(raster, metadata={**raster.metadata, **present({"orientation": is_turned})})


def files_of(path: Path) -> list[Path]:
    return [path, *_sidecars(path)]


def check(path: Path, like: Raster) -> list[str]:
    check_holds("TIFF", like.data, NUMBERS)
    return (tiff_stack if _is_stack(like) else geotiff).check(like)


def write(path: Path, data: Windowed, like: Raster) -> None:
    with drafted(path) as draft:
        (tiff_stack if _is_stack(like) else geotiff).write(draft, data, like)
        remove_sidecars(path)


def remove_sidecars(path: Path) -> None:
    """GDAL would lay those of an old file over the one that replaces it."""
    if path.exists():
        for sidecar in _sidecars(path):
            sidecar.unlink(missing_ok=True)


def _is_stack(like: Raster) -> bool:
    return "pages" in like.layout or len(like.data.shape) == 4


def _sidecars(path: Path) -> list[Path]:
    return [Path(f"{path}{suffix}") for suffix in SIDECARS]


def _check_complete(path: Path, file: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> None:
    """Both libraries take a file that is cut off between pages for one with fewer pages."""
    if not pages:
        raise InputError("it is truncated: no page is left.")
    for page in pages:
        blocks = zip(page.dataoffsets, page.databytecounts, strict=False)
        check_length(path, max((start + length for start, length in blocks), default=0))
    file.filehandle.seek(file.pages.next_page_offset or 0)
    [next_page] = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    if next_page:
        raise InputError(f"it is truncated or damaged after page {len(pages)}.")
