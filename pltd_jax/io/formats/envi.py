"""ENVI: a text header beside a file of raw values, which is memory-mapped."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from spectral.io import envi

from feature_export.atomic import drafted
from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats import FORMATS
from pltd_jax.io.formats.arrays import copy_by_strips, mapped
from pltd_jax.io.formats.checks import NUMBERS, check_holds, check_length
from pltd_jax.io.formats.raster import Raster, Selection, present
from pltd_jax.io.formats.wavelengths import in_nanometres

Header = Mapping[str, Any]

DATA_SUFFIXES = [suffix for suffix in FORMATS["envi"] if suffix != ".hdr"]
DATA_TYPES = {np.dtype(kind).name: code for code, kind in envi.dtype_map}
INTERLEAVES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}
# These describe the array, or become fields of the raster. Any other is metadata.
UNDERSTOOD = {
    *("lines", "samples", "bands", "data type", "interleave", "byte order", "header offset"),
    *("file type", "data ignore value"),
}


def read(path: Path, selection: Selection) -> Raster:
    header_file = _header_file(path)
    if not header_file.is_file():
        raise InputError(f"its ENVI header, {header_file.name}, is missing.")
    declared = envi.read_envi_header(header_file)
    header = {"byte order": "0", **declared}
    envi.check_compatibility(header)
    if header.get("file compression", "0") != "0":
        raise InputError("its data is compressed; unpack it first.")
    data_file = _only_data_file(path) if path == header_file else path
    shape, dtype, offset = _storage(header)
    check_length(data_file, offset + math.prod(shape) * dtype.itemsize)
    centres = header.get("wavelength", [])
    wavelengths = None
    if len(centres) == shape[2]:
        wavelengths = in_nanometres(centres, header.get("wavelength units"))
    understood = UNDERSTOOD | ({"wavelength", "wavelength units"} if wavelengths else set())
    # The text is kept as it is: parsing loses its comments and respaces its projection.
    text = header_file.read_bytes() + (b"" if "byte order" in declared else b"\nbyte order = 0\n")
    return Raster(
        mapped(data_file, lambda: _open_map(data_file, header, "r")),
        nodata=float(header["data ignore value"]) if "data ignore value" in header else None,
        wavelengths=wavelengths,
        georeferenced="map info" in header,
        metadata={f"ENVI {key}": value for key, value in header.items() if key not in understood},
        layout={"header": header, "text": text, "suffix": data_file.suffix},
    )


def files_of(path: Path) -> list[Path]:
    header_file = _header_file(path)
    return list(dict.fromkeys([path, header_file, *_data_files(header_file)]))


def check(path: Path, like: Raster) -> list[str]:
    check_holds("ENVI", like.data, DATA_TYPES.keys() & NUMBERS, most_axes=3)
    header_file, data_file = _header_file(path), _output_data_file(path, like)
    for other in _data_files(header_file):
        if other != data_file or not (other == path or header_file.exists()):
            raise InputError(f"{other.name} would be taken for its data; choose another name.")
    return like.dropped(["nodata", "wavelengths", *(like.metadata if like.layout else ())])


def write(path: Path, data: Windowed, like: Raster) -> None:
    header = like.layout.get("header") or _new_header(path, like)
    with drafted(_header_file(path)) as draft:
        stored = _open_map(draft.with_name(_output_data_file(path, like).name), header, "w+")
        copy_by_strips(data, stored)
        if like.layout:
            draft.write_bytes(like.layout["text"])
        else:
            envi.write_envi_header(draft, header)


def _new_header(path: Path, like: Raster) -> Header:
    shape, named = like.data.shape, path.suffix[1:].lower()
    return present(
        {
            "lines": shape[0],
            "samples": shape[1],
            "bands": band_count(shape),
            "header offset": 0,
            "data type": DATA_TYPES[like.data.dtype.name],
            "interleave": named if named in INTERLEAVES else "bip",
            "byte order": 0,
            "data ignore value": like.nodata,
            "wavelength": like.wavelengths,
            "wavelength units": like.wavelengths and "Nanometers",
            **{
                key: like.metadata.get(f"ENVI {key}")
                for key in ("map info", "coordinate system string")
            },
        }
    )


def _storage(header: Header) -> tuple[tuple[int, int, int], np.dtype[Any], int]:
    params = envi.gen_params(header)
    return (params.nrows, params.ncols, params.nbands), np.dtype(params.dtype), params.offset


def _open_map(file: Path, header: Header, mode: Literal["r", "w+"]) -> Image:
    shape, dtype, offset = _storage(header)
    order = INTERLEAVES[header["interleave"].lower()]
    stored = np.memmap(file, dtype, mode, offset, tuple(shape[axis] for axis in order))
    cube = stored.transpose(np.argsort(order))
    return cube[:, :, 0] if shape[2] == 1 else cube


def _header_file(path: Path) -> Path:
    if path.suffix.lower() == ".hdr":
        return path
    usual = path.with_suffix(".hdr")
    return next(filter(Path.is_file, [Path(f"{path}.hdr"), path.with_suffix(".HDR")]), usual)


def _data_files(header_file: Path) -> list[Path]:
    """The files that a reader could pair with a header."""
    stem, suffixes = header_file.stem, ("", *DATA_SUFFIXES)
    return sorted(
        file
        for file in header_file.parent.glob("*")
        if file.name.startswith(stem)
        and file.name.removeprefix(stem).lower() in suffixes
        and file.is_file()
    )


def _only_data_file(header_file: Path) -> Path:
    found = _data_files(header_file)
    if not found:
        raise InputError(f"its data file, such as {header_file.stem}.img, is missing.")
    if len(found) > 1:
        names = " or ".join(file.name for file in found)
        raise InputError(f"its data could be {names}; give that file in place of the header.")
    return found[0]


def _output_data_file(path: Path, like: Raster) -> Path:
    if path.suffix.lower() != ".hdr":
        return path
    if path.exists() and (earlier := _data_files(path)):
        return earlier[0]
    if Path(path.stem).suffix.lower() in DATA_SUFFIXES:
        return path.with_suffix("")
    suffix = like.layout.get("suffix", "")
    return path.with_suffix(suffix if suffix.lower() in DATA_SUFFIXES else ".img")
