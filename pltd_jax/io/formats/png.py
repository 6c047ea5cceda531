"""PNG. The metadata goes through Pillow, and the pixels through libpng, for its 16-bit colour."""

import io
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
from PIL import PngImagePlugin

from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Windowed, whole
from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import check_holds, check_size, silenced
from pltd_jax.io.formats.grid import place_beside
from pltd_jax.io.formats.raster import Raster, Selection, present

DTYPES = ("uint8", "uint16")
BANDS_WITH_ALPHA = (2, 4)
KEPT = (
    "ICC profile",
    "EXIF",
    "dpi",
    "text",
    "XMP",
    "colour space",
    "significant bits",
    "other chunks",
)
BIT_DEPTH_AT, HEADER_BYTES = 24, 33
XMP_KEY = "XML:com.adobe.xmp"
COLOUR_CHUNKS = (b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"mDCv", b"cLLi")
READ_BY_PILLOW = (b"iCCP", b"eXIf", b"pHYs", b"tEXt", b"zTXt", b"iTXt", b"tRNS")


def read(path: Path, selection: Selection) -> Raster:
    with PngImagePlugin.PngImageFile(path) as image:
        with path.open("rb") as file:
            bits = file.read(HEADER_BYTES)[BIT_DEPTH_AT]
        check_size((image.height, image.width, len(image.getbands())), DTYPES[bits == 16])
        if image.n_frames > 1:
            raise InputError("it is animated; save its frames in a folder.")
        image.verify()
    with PngImagePlugin.PngImageFile(path) as image:
        text = dict(image.text)  # also reads the chunks that follow the pixels
        info, has_palette = image.info, image.mode == "P"
    with silenced("imagecodecs"):
        pixels = imagecodecs.png_decode(content := path.read_bytes())
    bands, chunks, xmp = band_count(pixels.shape), _ancillary_chunks(content), text.pop(XMP_KEY, "")
    colours = [chunk for chunk in chunks if chunk[0] in COLOUR_CHUNKS]
    significant = dict(chunks).get(b"sBIT", b"")
    others = [chunk for chunk in chunks if chunk[0] not in (*COLOUR_CHUNKS, b"sBIT")]
    # A lower-case last letter marks a chunk that stays true when the pixels change.
    is_expanded = has_palette or bits < 8
    safe = [
        c
        for c in others
        if c[0][3:].islower() or c[0] == b"sCAL" or (c[0] == b"bKGD" and not is_expanded)
    ]
    metadata = {
        "ICC profile": info.get("icc_profile"),
        "EXIF": info.get("exif"),
        "dpi": info.get("dpi"),
        "text": text,
        "XMP": xmp.encode(),
        "colour space": colours,
        # An alpha that was a transparent colour has all its bits.
        "significant bits": significant and significant.ljust(bands, bytes([8 * pixels.itemsize])),
        "other chunks": safe,
        **{f"PNG chunk {chunk[0].decode()}": True for chunk in others if chunk not in safe},
        "palette": has_palette,
        f"{bits}-bit depth": bits < 8 and not has_palette,
    }
    alpha_band = bands if bands in BANDS_WITH_ALPHA else None
    return Raster(pixels, alpha_band=alpha_band, metadata=present(metadata) | place_beside(path))


def check(path: Path, like: Raster) -> list[str]:
    check_holds("PNG", like.data, DTYPES, most_axes=3)
    check_size(like.data.shape, like.data.dtype)
    if (bands := band_count(like.data.shape)) > 4:
        raise InputError(f"PNG holds up to 4 bands, not {bands}; use .tif, .npy or a folder.")
    turns_clear = bands in BANDS_WITH_ALPHA and like.alpha_band != bands
    return like.dropped(KEPT) + turns_clear * [f"a PNG shows band {bands} as transparency."]


def write(path: Path, data: Windowed, like: Raster) -> None:
    encoded = imagecodecs.png_encode(np.ascontiguousarray(whole(data)))
    chunks = _metadata_chunks(like.metadata)
    path.write_bytes(b"".join([encoded[:HEADER_BYTES], chunks, encoded[HEADER_BYTES:]]))


def _ancillary_chunks(content: bytes) -> list[tuple[bytes, bytes]]:
    """The kind and body of each that Pillow does not carry over."""
    chunks, start, kind = [], HEADER_BYTES, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind[:1].islower() and kind not in READ_BY_PILLOW:
            chunks.append((kind, content[start + 8 : start + 8 + length]))
        start += length + 12  # with its length, kind and checksum
    return chunks


def _metadata_chunks(metadata: Mapping[str, Any]) -> bytes:
    """Cut from a one-pixel PNG, where Pillow puts them between the header and the pixels."""
    extra = PngImagePlugin.PngInfo()
    if xmp := metadata.get("XMP"):
        extra.add_itxt(XMP_KEY, xmp)
    for key, text in metadata.get("text", {}).items():
        extra.add_text(key, text)
    carrier = io.BytesIO()
    PIL.Image.new("L", (1, 1)).save(
        carrier,
        "PNG",
        pnginfo=extra,
        icc_profile=metadata.get("ICC profile"),
        exif=metadata.get("EXIF"),
        dpi=metadata.get("dpi"),
    )
    encoded, copied = carrier.getvalue(), io.BytesIO()
    significant = (
        [(b"sBIT", metadata["significant bits"])] if "significant bits" in metadata else []
    )
    for chunk in (
        *metadata.get("colour space", ()),
        *significant,
        *metadata.get("other chunks", ()),
    ):
        PngImagePlugin.putchunk(copied, *chunk)
    # A chunk's length precedes its kind.
    return copied.getvalue() + encoded[HEADER_BYTES : encoded.rindex(b"IDAT") - 4]
