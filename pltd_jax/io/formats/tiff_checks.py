"""Whether a TIFF is all there."""

import struct
from pathlib import Path

import tifffile

from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import check_length, silenced


def whole_pages(path: Path, file: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """Both libraries take a file that is cut off between pages for one with fewer pages."""
    if not (pages := [page.aspage() for page in file.pages]):
        raise InputError("it is truncated: no page is left.")
    for page in pages:
        blocks = zip(page.dataoffsets, page.databytecounts, strict=False)
        check_length(path, max((start + length for start, length in blocks), default=0))
    file.filehandle.seek(file.pages.next_page_offset or 0)
    [next_page] = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    if next_page:
        raise InputError(f"it is truncated or damaged after page {len(pages)}.")
    return pages


def has_every_block(path: Path, page_count: int) -> bool:
    """Of a file that was just written, with its overviews and masks."""
    with silenced("tifffile"), tifffile.TiffFile(path) as file:
        pages = whole_pages(path, file)
        return len(pages) >= page_count and all(min(page.databytecounts) for page in pages)
