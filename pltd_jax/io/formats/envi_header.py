"""The text of an ENVI header. GDAL refuses or drops much of what instruments write in one."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pltd_jax.errors import require

Header = dict[str, str]  # by lower-case key, without braces

ENTRY = re.compile(r"^[ \t]*([^=\n]+?)[ \t]*=[ \t]*(?:\s*\{([^}]*)\}|(.*))", re.MULTILINE)
COMMENT = re.compile(r"^[ \t]*;.*", re.MULTILINE)


def content_of(path: Path) -> bytes:
    """Without a byte order mark, which other readers stumble over."""
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    require(not is_wide, f"{path.name} starts with a UTF-16 byte order mark; save it as UTF-8.")
    require(content.lstrip().startswith(b"ENVI"), f"{path.name} does not start with 'ENVI'.")
    return content


def parsed(content: bytes) -> Header:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    entries = ENTRY.findall(COMMENT.sub("", re.sub(r"\r\n?", "\n", text)))
    return {key.lower(): (braced or bare).strip() for key, braced, bare in entries}


def items(header: Header, key: str) -> list[str]:
    return [item.strip() for item in header.get(key, "").split(",") if item.strip()]


def encoded(fields: Mapping[str, Any]) -> bytes:
    """A list or a tuple goes in braces."""

    def spelled(value: Any) -> str:
        is_list = isinstance(value, list | tuple)
        return f"{{{', '.join(map(str, value))}}}" if is_list else str(value)

    return "".join(["ENVI\n", *(f"{k} = {spelled(v)}\n" for k, v in fields.items())]).encode()
