"""MAT version 5: a header, then a row of variables that can be copied without being understood."""

import io
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.io import matlab

from pltd_jax.errors import InputError
from pltd_jax.io.formats.arrays import Stored, Variable, choose_variable
from pltd_jax.io.formats.checks import INTEGERS, check_length, check_size
from pltd_jax.io.formats.raster import Selection

CLASSES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    name: name for name in INTEGERS
}
HEADER_BYTES = 128
OBJECT_DATA_AT = 116  # where the header points to the nameless variable behind strings and tables
CLASS_AT = 16  # within a variable
COMPRESSED = 15


def read(path: Path, selection: Selection) -> tuple[str, Stored, list[str]]:
    """The image's name and values, and the names of all the variables."""
    check_size([1, 1, path.stat().st_size], np.uint8)
    parts, variables = _split(path), {}
    check_length(path, HEADER_BYTES + sum(_claimed_bytes(part.getvalue()) for _, part in parts))
    for name, part in parts:
        with suppress(TypeError):  # SciPy cannot list an object, which is no image anyway
            [(_, shape, kind)] = matlab.whosmat(part)
            if name and kind in CLASSES:
                variables[name] = Variable(shape, np.dtype(CLASSES[kind]))
    name = choose_variable(variables, selection)
    stored = matlab.loadmat(dict(parts)[name])[name]
    if not isinstance(stored, np.ndarray):
        raise InputError(f"'{name}' is sparse; save full({name}).")
    return name, stored, [name for name, _ in parts]


def is_little_endian(path: Path) -> bool:
    with path.open("rb") as file:
        return _byte_order(file.read(HEADER_BYTES)) == "<"


def write_new(path: Path, name: str, stored: Stored) -> None:
    with path.open("wb") as file:
        matlab.savemat(file, {name: stored}, do_compression=True)


def write_alone(path: Path, source: Path, name: str, stored: Stored) -> None:
    """Writes one variable of a big-endian `source`, in its class."""
    original = dict(_split(source))[name].getvalue()[HEADER_BYTES:]
    with path.open("wb") as file:
        matlab.savemat(file, {})
        file.write(_exchanged(original, name, stored, ">"))


def write_exchanged(path: Path, source: Path, name: str, stored: Stored) -> None:
    """Writes a little-endian `source` with one variable's values exchanged."""
    parts = _split(source)
    header = bytearray(parts[0][1].getvalue()[:HEADER_BYTES])
    with path.open("wb") as file:
        file.seek(HEADER_BYTES)
        for other, part in parts:
            if not other:
                struct.pack_into("<Q", header, OBJECT_DATA_AT, file.tell())
            original = part.getvalue()[HEADER_BYTES:]
            file.write(_exchanged(original, name, stored) if other == name else original)
        file.seek(0)
        file.write(header)


def _exchanged(original: bytes, name: str, stored: Stored, order: str = "<") -> bytes:
    """MATLAB packs whole doubles as integers, and SciPy loads them so. Both class and type stay."""
    if struct.unpack_from(f"{order}I", original) == (COMPRESSED,):
        original = zlib.decompressobj().decompress(original[8:], CLASS_AT + 4)
    part = io.BytesIO()
    matlab.savemat(part, {name: stored})
    variable = part.getbuffer()[HEADER_BYTES:]
    struct.pack_into("<I", variable, CLASS_AT, *struct.unpack_from(f"{order}I", original, CLASS_AT))
    packed = zlib.compress(variable)
    return struct.pack("<II", COMPRESSED, len(packed)) + packed


def _split(path: Path) -> list[tuple[str, io.BytesIO]]:
    """Each variable as a file of its own, still encoded."""
    with path.open("rb") as file:
        return matlab.varmats_from_mat(file)


def _claimed_bytes(part: bytes) -> int:
    tag = struct.Struct(f"{_byte_order(part)}II")
    return tag.size + tag.unpack_from(part, HEADER_BYTES)[1]


def _byte_order(header: bytes) -> str:
    return "<" if header[HEADER_BYTES - 2 : HEADER_BYTES] == b"IM" else ">"
