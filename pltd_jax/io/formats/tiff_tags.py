"""The TIFF tags that GDAL and tifffile do not carry over: EXIF, XMP and the ICC profile."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import PIL.Image
import tifffile
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from pltd_jax.io.formats.raster import present

KEPT = ("EXIF", "XMP", "ICC profile")
CAMERA = (Tag.Make, Tag.Model, Tag.Orientation, Tag.Artist, Tag.Copyright, Tag.DateTime)
GDAL_METADATA, GDAL_NODATA = 42112, 42113
GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737, 50844, GDAL_METADATA, GDAL_NODATA)
VOLUME = (32997, 32998)
FIRST_PRIVATE = 2**15
CARRIED = {*CAMERA, *GEOTIFF, *VOLUME, IFD.Exif, IFD.GPSInfo, Tag.InterColorProfile}


def read(path: Path, page: tifffile.TiffPage) -> dict[str, Any]:
    """With the names of the private tags that no output keeps."""
    xmp = page.tags.valueof("XMP")
    others = [tag for tag in page.tags if tag.code >= FIRST_PRIVATE and tag.code not in CARRIED]
    exif: bytes | None = None
    try:
        exif = _exif(path, page)
    except Exception:  # a camera's directory that Pillow cannot take is no reason to refuse pixels
        others += [tag for tag in page.tags if tag.code in (*CAMERA, IFD.Exif, IFD.GPSInfo)]
    return present(
        {
            "EXIF": exif,
            "XMP": xmp.encode() if isinstance(xmp, str) else xmp,
            "ICC profile": page.tags.valueof("InterColorProfile"),
            **{f"TIFF tag {tag.name}": True for tag in others},
        }
    )


def of_metadata(metadata: Mapping[str, Any]) -> dict[int, Any]:
    exif = PIL.Image.Exif()
    with suppress(Exception):  # as above
        exif.load(metadata.get("EXIF", b""))
    others = {Tag.XMLPacket: "XMP", Tag.InterColorProfile: "ICC profile"}
    return _camera_tags(exif) | {
        int(code): metadata[name] for code, name in others.items() if name in metadata
    }


def add(path: Path, tags: Mapping[int, Any]) -> None:
    """Gives the first page a new directory at the file's end, with these beside its own tags."""
    if not tags:
        return
    with tifffile.TiffFile(path) as tiff:
        form, start = tiff.tiff, tiff.pages.first.offset
    with path.open("r+b") as file:

        def entries_at(offset: int) -> dict[int, bytes]:
            file.seek(offset)
            [count] = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
            entries = [file.read(form.tagsize) for _ in range(count)]
            return {struct.unpack_from(f"{form.byteorder}H", entry)[0]: entry for entry in entries}

        def to_end() -> int:
            file.write(bytes(file.seek(0, 2) % 2))  # directories start on a word
            return file.tell()

        # Pillow lays out the values, in a directory whose entries are then merged with the page's.
        extra = ImageFileDirectory_v2(file.read(2 * form.offsetsize))
        extra.update(tags)
        file.write(extra.tobytes(extra_at := to_end()))
        own, next_page = entries_at(start), file.read(form.offsetsize)
        merged = [entry for _, entry in sorted((own | entries_at(extra_at)).items())]
        merged_at = to_end()
        file.write(b"".join([struct.pack(form.tagnoformat, len(merged)), *merged, next_page]))
        file.seek(form.offsetsize)
        file.write(struct.pack(form.offsetformat, merged_at))


def _exif(path: Path, page: tifffile.TiffPage) -> bytes | None:
    if not any(code in page.tags for code in (*CAMERA, IFD.Exif, IFD.GPSInfo)):
        return None
    everything, exif = PIL.Image.Exif(), PIL.Image.Exif()
    everything.bigtiff, everything.endian = page.parent.is_bigtiff, page.parent.byteorder
    with path.open("rb") as file:
        everything.load_from_fp(file, page.offset)
        exif.update(_camera_tags(everything))
    return exif.tobytes()


def _camera_tags(exif: PIL.Image.Exif) -> dict[int, Any]:
    """Without those that describe how the pixels are stored."""
    tags = {int(code): exif[code] for code in CAMERA if code in exif}
    for code in filter(exif.__contains__, (IFD.Exif, IFD.GPSInfo)):
        tags[int(code)] = {k: v for k, v in exif.get_ifd(code).items() if k != IFD.Interop}
    return tags
