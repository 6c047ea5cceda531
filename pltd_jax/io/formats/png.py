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

from feature_export.atomic import drafted
from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Windowed, whole
from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import check_holds, check_size, silenced
from pltd_jax.io.formats.raster import Raster, Selection, present

DTYPES = ("uint8", "uint16")
BANDS_WITH_ALPHA = (2, 4)
KEPT = ("ICC profile", "EXIF", "dpi", "text", "colour space")
BIT_DEPTH_AT, HEADER_BYTES = 24, 33
FIXED_POINT = 100_000


def read(path: Path, selection: Selection) -> Raster:
    with PngImagePlugin.PngImageFile(path) as image:
        with path.open("rb") as file:
            bits = file.read(HEADER_BYTES)[BIT_DEPTH_AT]
        check_size((image.height, image.width, len(image.getbands())), DTYPES[bits == 16])
        if image.n_frames > 1:
            raise InputError("it is animated; save its frames in a folder.")
        image.verify()
    with PngImagePlugin.PngImageFile(path) as image:
        text = image.text  # also reads the chunks that follow the pixels
        info, has_palette = image.info, image.mode == "P"
    with silenced("imagecodecs"):
        pixels = imagecodecs.png_decode(path.read_bytes())
    bands = band_count(pixels.shape)
    metadata = {
        "ICC profile": info.get("icc_profile"),
        "EXIF": info.get("exif"),
        "dpi": info.get("dpi"),
        "text": text,
        "colour space": _colour_chunks(info),
        "palette": has_palette,
        f"{bits}-bit depth": bits < 8 and not has_palette,
    }
    alpha_band = bands if bands in BANDS_WITH_ALPHA else None
    return Raster(pixels, alpha_band=alpha_band, metadata=present(metadata))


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
    with drafted(path) as draft:
        draft.write_bytes(b"".join([encoded[:HEADER_BYTES], chunks, encoded[HEADER_BYTES:]]))


def _colour_chunks(info: Mapping[Any, Any]) -> dict[bytes, bytes]:
    chunks = {b"sRGB": bytes([info["srgb"]])} if "srgb" in info else {}
    for kind, name in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if name in info:
            values = [round(value * FIXED_POINT) for value in np.atleast_1d(info[name])]
            chunks[kind] = struct.pack(f">{len(values)}I", *values)
    return chunks


def _metadata_chunks(metadata: Mapping[str, Any]) -> bytes:
    """Cut from a one-pixel PNG, where Pillow puts them between the header and the pixels."""
    extra = PngImagePlugin.PngInfo()
    for kind, body in metadata.get("colour space", {}).items():
        extra.add(kind, body)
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
    encoded = carrier.getvalue()
    return encoded[HEADER_BYTES : encoded.rindex(b"IDAT") - 4]  # a chunk's length precedes its kind
