"""Files in and out. The suffix chooses the format, and each format is a module of its name."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pltd_jax.data.gaps import check_image
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import check_size, reading
from pltd_jax.io.formats.conversion import converted
from pltd_jax.io.formats.drawn_masks import mask_values
from pltd_jax.io.formats.failures import diagnosed
from pltd_jax.io.formats.grid import grid_of as grid_of
from pltd_jax.io.formats.modules import files_of as files_of
from pltd_jax.io.formats.modules import module_of
from pltd_jax.io.formats.nodata import kept_off
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.io.formats.series import joined
from pltd_jax.io.formats.staging import Staging as Staging
from pltd_jax.io.formats.suffixes import FORMATS as FORMATS
from pltd_jax.io.formats.suffixes import found_format
from pltd_jax.io.formats.suffixes import named_format as named_format


def read(path: Path, selection: Selection | None = None) -> Raster:
    """Opens a file, or raises InputError with the cause."""
    with reading(path):
        raster = open_file(path, selection or Selection())
        check_image(raster.data)
        return raster


def read_series(paths: Sequence[Path], selection: Selection | None = None) -> Raster:
    """Files as frames, in this order. Written to a folder, they keep their names."""
    if not paths:
        raise InputError("a series needs at least one file.")
    frames = [{"": path} for path in paths]
    raster = joined(frames, lambda path: open_file(path, selection or Selection()), output_name)
    check_image(raster.data)
    return raster


def read_mask(path: Path, selection: Selection | None = None) -> Image:
    """A mask's values, arranged like the data that `selection` applies to."""
    return open_mask(path, selection)[1]


def open_mask(path: Path, selection: Selection | None = None) -> tuple[Raster, Image]:
    """A mask's file, which says where it lies, and its values."""
    with reading(path):
        raster = open_file(path, replace(selection or Selection(), of_mask=True))
        check_size(raster.data.shape, raster.data.dtype)
        return raster, mask_values(raster)


def open_file(path: Path, selection: Selection) -> Raster:
    """Whatever it holds, be that an image or a mask."""
    from pltd_jax.io.formats.thumbnails import without_pictures  # which loads Pillow

    with reading(path):
        if not path.stat().st_size and not path.is_dir():
            raise InputError("it is empty.")
        name = _known(found_format(path))
        raster = module_of(name).read(path, selection)
        return replace(raster, format=name, metadata=without_pictures(raster.metadata))


def output_name(path: Path) -> str:
    """What the restored copy of `path` is called in an output folder."""
    match found_format(path):
        case "jpeg":
            return f"{path.stem}.png"
        case "folder":
            return path.resolve().name.replace(".", "_")  # a dot would start a suffix
        case "envi" if named_format(path) != "envi" and not _has_own_header(path):
            return f"{path.name}.hdr"
        case "zarr" if named_format(path) != "zarr":
            return f"{path.resolve().name}.zarr"
        case "gdal":
            from pltd_jax.io.formats import gdal

            return path.name if gdal.keeps_suffix(path) else f"{path.stem}.tif"
    return path.name


def check_writable(path: Path, like: Raster) -> list[str]:
    """Refuses a format that cannot hold the data, and returns warnings, such as what is dropped."""
    try:
        name = _writer(path, like)
        return module_of(name).check(path, converted(like.data, like, name)[1])
    except InputError as error:
        raise InputError(f"cannot write {path}: {error}") from error


def write(path: Path, data: Windowed, like: Raster) -> None:
    """Writes `data` with the metadata and axis order of `like`, whole or not at all."""
    check_writable(path, like)
    with Staging() as staging, staging.draft(path) as draft:
        write_draft(draft, path, data, like)


def write_draft(draft: Path, path: Path, data: Windowed, like: Raster) -> None:
    """Writes what is to become `path`, which has been checked."""
    name = _writer(path, like)
    data, like = converted(kept_off(data, like), like, name)
    placed = getattr(module_of(name), "placed", None)
    with diagnosed(draft.parent, math.prod(data.shape) * data.dtype.itemsize):
        module_of(name).write(draft, data, placed(path, like) if placed else like)


def _has_own_header(path: Path) -> bool:
    """As x.ref has x.hdr, and not x.ref.hdr."""
    return bool(path.suffix) and not Path(f"{path}.hdr").exists()


def _writer(path: Path, like: Raster) -> str:
    name = named_format(path)
    if like.driver and path.suffix and like.driver.suffix == path.suffix.lower():
        return "envi" if like.driver.name == "ENVI" else "gdal"
    if name is None and like.format == "gdal":
        raise InputError("its suffix names no format that can be written; use .tif.")
    if name == "jpeg":
        raise InputError("JPEG is lossy and would change the observed entries; use .png.")
    return _known(name)


def _known(name: str | None) -> str:
    if name is None:
        usual = ", ".join(suffixes[0] for suffixes in FORMATS.values() if suffixes)
        raise InputError(f"its suffix names no known format; use {usual} or a folder of images.")
    return name
