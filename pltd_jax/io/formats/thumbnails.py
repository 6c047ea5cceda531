"""Metadata without its embedded pictures, which would still show what a mask removes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import PIL.Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

PICTURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|WEBPVP8|8BIM\x04[\x09\x0c]")
# The starts of JPEG, PNG, GIF, TIFF, WebP and BMP in base 64, and XMP's own places for a picture
ENCODED = re.compile(
    r"<(\w+:Thumbnails)\b[^>]*(?<!/)>.*?</\1\s*>"
    r"|(?<![\w+/])(?:/9j/|iVBORw0K|R0lGOD|SUkqA|TU0AK|UklGR|Qk[\w+/]{6}AAAA)"
    r"(?:[\w+/=\s]|&#\w+;){32,}",
    re.DOTALL | re.ASCII,
)
# A maker's note has no common layout, and most hold a preview. The others point to pixels.
OPAQUE_TAGS = (
    *(Tag.MakerNote, Tag.DNGPrivateData, Tag.ImageResources, Tag.SubIFDs),
    *(Tag.JpegIFOffset, Tag.JpegIFByteCount, Tag.StripOffsets, Tag.StripByteCounts),
)
RAW_PROFILE = "raw profile type "  # ImageMagick's texts: a name, a length and hexadecimal bytes
COMPRESSED_EXIF = (b"zxIf", b"zXIf")


def without_pictures(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """What is taken out leaves an entry that no output keeps, so that the user is told."""
    clean = dict(metadata)
    for name in clean.keys() & {"XMP", "description", "text", "tags", "other chunks"}:
        clean[name] = _cleaned(clean[name])
    is_changed = any(
        clean[name] is not old and clean[name] != old for name, old in metadata.items()
    )
    if "EXIF" in clean:
        clean["EXIF"], had_more = _exif(clean["EXIF"])
        is_changed |= had_more
        if not clean["EXIF"]:
            del clean["EXIF"]
    return clean | ({"embedded previews or maker notes": True} if is_changed else {})


def _cleaned(value: Any) -> Any:
    match value:
        case str():
            return ENCODED.sub("", value) if ENCODED.search(value) else value
        case bytes():
            return _cleaned(value.decode("latin-1")).encode("latin-1")
        case dict():
            return {key: _cleaned(each) for key, each in value.items() if not _hides_one(key, each)}
        case list():  # of a PNG's chunks
            return [c for c in value if c[0] not in COMPRESSED_EXIF and not _is_picture(c[1])]
    return value


def _hides_one(key: object, text: Any) -> bool:
    if not (name := str(key).lower()).startswith(RAW_PROFILE):
        return name.endswith("makernote")
    with suppress(ValueError):
        return _is_picture(bytes.fromhex("".join(text.split()[2:])))
    return True


def _is_picture(value: object) -> bool:
    if not isinstance(value, bytes | str):
        return False
    content = value if isinstance(value, bytes) else value.encode("latin-1", "replace")
    return bool(PICTURE.search(content) or ENCODED.search(content.decode("latin-1")))


def _exif(content: bytes) -> tuple[bytes, bool]:
    """Built anew from its tags, so without a thumbnail's directory or any loose bytes."""
    exif = PIL.Image.Exif()
    try:
        exif.load(content)
        directories: list[Any] = [exif, *(exif.get_ifd(c) for c in (IFD.Exif,) if c in exif)]
        opaque = [
            (tags, code)
            for tags in directories
            for code in tags
            if code in OPAQUE_TAGS or _is_picture(tags[code])
        ]
        for tags, code in opaque:
            del tags[code]
        return exif.tobytes() if exif else b"", bool(opaque or exif.get_ifd(IFD.IFD1))
    except Exception:  # what Pillow cannot take apart cannot be known to hold no picture
        return b"", True
