"""ENVI: a text header beside a file of raw values."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pltd_jax.data.colour import band_count
from pltd_jax.data.gaps import nodata_from
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats import envi_grid, envi_header, nodata
from pltd_jax.io.formats.arrays import mapped, write_by_strips
from pltd_jax.io.formats.checks import check_holds, check_length
from pltd_jax.io.formats.envi_files import data_files, header_file, only_data_file, output_data_file
from pltd_jax.io.formats.envi_header import Header, items
from pltd_jax.io.formats.raster import Driver, Raster, Selection, present
from pltd_jax.io.formats.suffixes import is_envi_header
from pltd_jax.io.formats.wavelengths import in_nanometres

DATA_TYPES = {
    **{"uint8": 1, "int16": 2, "int32": 3, "float32": 4, "float64": 5},
    **{"uint16": 12, "uint32": 13, "int64": 14, "uint64": 15},
}
INTERLEAVES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}
DEFAULTS = {"byte order": "0", "interleave": "bsq"}
OF_BANDS = {
    "band names": "band names",
    "scales": "data gain values",
    "offsets": "data offset values",
}
UNITS = ("data units", "reflectance scale factor")
# These describe the array, or become fields of the raster. Any other is metadata.
UNDERSTOOD = {
    *("lines", "samples", "bands", "data type", "interleave", "byte order", "header offset"),
    *("file type", "data ignore value"),
}


def read(path: Path, selection: Selection) -> Raster:
    if not (text_file := header_file(path)).is_file():
        raise InputError(f"its ENVI header, {text_file.name}, is missing.")
    declared = envi_header.parsed(text := envi_header.content_of(text_file))
    assumed = {key: value for key, value in DEFAULTS.items() if key not in declared}
    header = declared | assumed
    shape, dtype, offset = _storage(header)
    length = offset + math.prod(shape) * dtype.itemsize
    data_file = only_data_file(text_file, length) if path == text_file else path
    check_length(data_file, length)

    def of_bands(key: str) -> list[str]:
        return found if len(found := items(header, key)) == shape[2] else []

    centres = of_bands("wavelength")
    wavelengths = in_nanometres(centres, header.get("wavelength units")) if centres else None
    place = envi_grid.read(header)
    shared = {name: of_bands(key) for name, key in OF_BANDS.items()}
    shared = present({k: v if k == "band names" else [*map(float, v)] for k, v in shared.items()})
    understood = UNDERSTOOD | {OF_BANDS[name] for name in shared}
    understood |= {
        *envi_grid.KEYS * bool(place),
        *("wavelength", "wavelength units") * bool(wavelengths),
    }
    others = {f"ENVI {key}": value for key, value in header.items() if key not in understood}
    # The text is kept as it is: parsing loses its comments and respaces its projection.
    text += "".join(f"\n{key} = {value}\n" for key, value in assumed.items()).encode()
    raster = Raster(
        mapped(data_file, lambda: _open_map(data_file, header)),
        wavelengths=wavelengths,
        georeferenced="map info" in header or bool(place),
        bad_bands=tuple(n for n, good in enumerate(of_bands("bbl"), 1) if not float(good)),
        class_bands=(1,) if "classification" in header.get("file type", "").lower() else (),
        metadata=place | shared | others | present({"embedded header": offset > 0}),
        driver=Driver("ENVI", data_file.suffix.lower()),
        layout={"header": header, "text": text, "source": data_file},
    )
    ignored = [*map(nodata_from, items(header, "data ignore value"))]
    cause = f"it has {len(ignored)} data ignore values for {shape[2]} bands."
    require(len(ignored) in (0, 1, shape[2]), cause)
    return nodata.declaring(raster, ignored) if ignored else raster


def files_of(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, header_file(path), *data_files(header_file(path))]))


def check(path: Path, like: Raster) -> list[str]:
    check_holds("ENVI", like.data, DATA_TYPES, most_axes=3)
    text_file, data_file = placed(path, like).layout["files"]
    if text_file.exists() and not is_envi_header(text_file):
        raise InputError(f"{text_file} is no ENVI header, and would be lost; choose another name.")
    for other in data_files(text_file):
        if other != data_file or not (other == path or text_file.exists()):
            raise InputError(f"{other.name} would be taken for its data; choose another name.")
    if "text" in like.layout:
        return like.dropped(["nodata", "wavelengths", *like.metadata])
    fields = envi_grid.fields_for(like)
    kept = [envi_grid.POINTS] if "geo points" in fields else ["CRS", "transform"] * bool(fields)
    return like.dropped(["nodata", "wavelengths", *OF_BANDS, *(f"ENVI {k}" for k in UNITS), *kept])


def placed(path: Path, like: Raster) -> Raster:
    """With the names of the pair, which follow those of an earlier output."""
    own = like.driver.suffix if like.driver and like.driver.name == "ENVI" else ""
    files = header_file(path), output_data_file(path, own)
    return replace(like, layout={**like.layout, "files": files})


def write(path: Path, data: Windowed, like: Raster) -> None:
    text_file, data_file = (path.with_name(file.name) for file in like.layout["files"])
    text = like.layout.get("text") or envi_header.encoded(_new_fields(path, like))
    header = envi_header.parsed(text)
    _, dtype, offset = _storage(header)
    with data_file.open("wb") as file:
        if offset:
            file.write(np.fromfile(like.layout["source"], np.uint8, offset).data)
        write_by_strips(file, data, INTERLEAVES[header["interleave"].lower()], dtype)
    text_file.write_bytes(text)


def _new_fields(path: Path, like: Raster) -> dict[str, Any]:
    shape, named = like.data.shape, path.suffix[1:].lower()
    of_bands = {
        key: [re.sub(r"[,{}\n]", " ", str("-" if v is None else v)) for v in like.metadata[name]]
        for name, key in OF_BANDS.items()
        if len(like.metadata.get(name, ())) == band_count(shape)
    }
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
            **of_bands,
            **{key: like.metadata.get(f"ENVI {key}") for key in UNITS},
            **envi_grid.fields_for(like),
        }
    )


def _storage(header: Header) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The shape, the type and the offset of the values."""
    for key in ("lines", "samples", "bands", "data type"):
        require(header.get(key, "").isdecimal(), f"its header gives no whole number for '{key}'.")
    require(header.get("file compression", "0") == "0", "its data is compressed; unpack it first.")
    padding = items(header, "major frame offsets") + items(header, "minor frame offsets")
    require(not any(map(int, padding)), "it has frame offsets; convert it with gdal_translate.")
    names = {code: name for name, code in DATA_TYPES.items()}
    code, interleave, order = int(header["data type"]), header["interleave"], header["byte order"]
    require(code in names, f"its data type, {code}, holds no integers or real numbers.")
    require(interleave.lower() in INTERLEAVES, f"its interleave, '{interleave}', is unknown.")
    require(order in ("0", "1"), f"its byte order is '{order}', and must be 0 or 1.")
    shape = tuple(int(header[key]) for key in ("lines", "samples", "bands"))
    dtype = np.dtype(names[code]).newbyteorder(">" if order == "1" else "<")
    return shape, dtype, int(header.get("header offset") or 0)


def _open_map(file: Path, header: Header) -> Image:
    shape, dtype, offset = _storage(header)
    order = INTERLEAVES[header["interleave"].lower()]
    stored = np.memmap(file, dtype, "r", offset, tuple(shape[axis] for axis in order))
    cube = stored.transpose(np.argsort(order))
    return cube[:, :, 0] if shape[2] == 1 else cube
