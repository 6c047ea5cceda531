"""A folder of numbered images. Grey ones are bands, and colour ones are frames."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from feature_export.atomic import drafted
from pltd_jax.data.shapes import Windowed, whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.checks import NUMBERS, check_holds, check_size, spelled
from pltd_jax.io.formats.raster import Raster, Selection, present

MEMBER_FORMATS = ("png", "jpeg", "tiff")
LITTER = ("thumbs.db", "desktop.ini", "__macosx")
SHARED_BY_BANDS = ("CRS", "transform", "ground control points", "RPCs")
NUMBER = re.compile(r"\d+")


def read(path: Path, selection: Selection) -> Raster:
    folder = _innermost(path)
    files = _series(folder)
    first = formats.read(files[0])
    shape, dtype = first.data.shape, first.data.dtype
    check_size((*shape, len(files)), dtype)
    stack, members = np.ma.empty((*shape, len(files)), dtype), {}
    for index, file in enumerate(files):
        member = formats.read(file) if index else first
        if _described(member) != _described(first):
            raise InputError(
                f"{file.name} is {_described(member)}, but {files[0].name} is {_described(first)}."
            )
        stack[..., index] = whole(member.data)
        members[formats.output_name(file)] = replace(member, data=stack[..., index])
    centres = [centre for member in members.values() for centre in member.wavelengths or ()]
    others = [entry.name for entry in _entries(folder) if entry not in files]
    return Raster(
        stack if np.ma.is_masked(stack) else stack.data,
        nodata=first.nodata,
        wavelengths=tuple(centres) if len(centres) == len(files) and len(shape) == 2 else None,
        alpha_band=first.alpha_band,
        georeferenced=first.georeferenced,
        metadata={**first.metadata, **present({f"other files ({_some(others)})": others})},
        layout={"members": members},
    )


def files_of(path: Path) -> list[Path]:
    return [path, *_images(_innermost(path))]


def check(path: Path, like: Raster) -> list[str]:
    check_holds("a folder of images", like.data, NUMBERS)
    check_size(like.data.shape, like.data.dtype)
    if path.exists() and not path.is_dir():
        raise InputError("it is a file, and an output with no suffix is a folder.")
    members = _members(like)
    strays = [file.name for file in _images(path) if file.name not in members]
    if strays:
        raise InputError(f"it holds other numbered images ({_some(strays)}); choose a new folder.")
    name, first = next(iter(members.items()))
    if like.layout:
        return formats.check_writable(path / name, replace(first, metadata=like.metadata))
    kept = ["nodata", "wavelengths", *SHARED_BY_BANDS]
    return like.dropped(kept) + formats.check_writable(path / name, first)


def write(path: Path, data: Windowed, like: Raster) -> None:
    stack, members = whole(data), _members(like)
    stack = stack if stack.ndim > 2 else stack[:, :, None]
    # A new folder moves in whole. Into one that exists, the files move once all are written.
    is_new = not path.exists()
    with drafted(path if is_new else path / next(iter(members))) as draft:
        for index, (name, member) in enumerate(members.items()):
            formats.write((draft if is_new else draft.parent) / name, stack[..., index], member)


def _members(like: Raster) -> dict[str, Raster]:
    """Each file to write, by name, with the raster whose metadata it takes."""
    if like.layout:
        return like.layout["members"]
    *shape, count = like.data.shape if len(like.data.shape) > 2 else (*like.data.shape, 1)
    are_frames, dtype = len(shape) == 3, like.data.dtype
    fits_png = dtype.name in ("uint8", "uint16") and (not are_frames or shape[2] <= 4)
    is_plain = like.nodata is None and not like.georeferenced and not like.wavelengths
    stem, suffix = "frame" if are_frames else "band", "png" if fits_png and is_plain else "tif"
    shared = {name: like.metadata[name] for name in SHARED_BY_BANDS if name in like.metadata}
    blank = np.broadcast_to(np.zeros((), dtype), shape)
    return {
        f"{stem}_{index + 1:0{len(str(count))}}.{suffix}": Raster(
            blank,
            nodata=like.nodata,
            wavelengths=like.wavelengths and like.wavelengths[index : index + 1],
            alpha_band=like.alpha_band if are_frames else None,
            metadata=shared,
        )
        for index in range(count)
    }


def _series(folder: Path) -> list[Path]:
    """The images whose names differ only in their numbers, in the order of those numbers."""
    by_pattern = defaultdict(list)
    for file in _images(folder):
        by_pattern[NUMBER.sub("#", file.name)].append(file)
    if not by_pattern:
        raise InputError("it holds no numbered PNG, JPEG or TIFF images, such as band_01.png.")
    series = {pattern: files for pattern, files in by_pattern.items() if len(files) > 1}
    if len(series := series or by_pattern) > 1:
        raise InputError(f"it holds several series ({_some(list(series))}); keep one in it.")
    [files] = series.values()
    return sorted(files, key=lambda file: [int(number) for number in NUMBER.findall(file.name)])


def _innermost(folder: Path) -> Path:
    """An archive often unpacks to a folder that holds nothing but the real one."""
    entries = _entries(folder)
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _images(folder: Path) -> list[Path]:
    return [
        file
        for file in _entries(folder)
        if formats.named_format(file) in MEMBER_FORMATS
        and NUMBER.search(file.stem)
        and not file.is_dir()
    ]


def _entries(folder: Path) -> list[Path]:
    return sorted(
        entry
        for entry in folder.glob("*")
        if not entry.name.startswith(".") and entry.name.lower() not in LITTER
    )


def _described(member: Raster) -> str:
    nodata = "" if member.nodata is None else f" with nodata {member.nodata}"
    return f"{spelled(member.data.shape)} {member.data.dtype}{nodata}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
