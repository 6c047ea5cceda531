"""A folder of numbered images. Grey ones are bands; colour ones and dated ones are frames."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from pltd_jax.data.shapes import Image, Windowed, whole
from pltd_jax.errors import InputError, require
from pltd_jax.io import formats
from pltd_jax.io.formats import series
from pltd_jax.io.formats.checks import NUMBERS, check_holds, check_size, spelled
from pltd_jax.io.formats.conversion import with_frames_as_bands
from pltd_jax.io.formats.dated_names import by_band, dates_of, natural, pattern_of
from pltd_jax.io.formats.meaning import MEANINGS
from pltd_jax.io.formats.providers import has_word, holds_flags
from pltd_jax.io.formats.raster import OnDisk, Raster, Selection, present
from pltd_jax.io.formats.series import Member
from pltd_jax.io.formats.spool import spooled

MEMBER_FORMATS = ("png", "jpeg", "tiff")
DATED_SUFFIXES = (formats.FORMATS["tiff"], (".jp2",), (".nc", ".nc4"))  # the first found counts
LITTER = ("thumbs.db", "desktop.ini", "__macosx")
SHARED_BY_BANDS = ("CRS", "transform", "ground control points", "RPCs", *MEANINGS)
SHARED_BY_FRAMES = (*SHARED_BY_BANDS, "scales", "offsets", "units", "band names")
ASIDES = "mask|preview|thumb|thumbnail|browse|quicklook|TCI|PVI"
NUMBER = re.compile(r"\d+")


def read(path: Path, selection: Selection) -> Raster:
    folder = _innermost(path)
    open_file = functools.cache(lambda file: formats.open_file(file, selection))
    if frames := _dated_frames(folder, open_file):
        raster = series.joined(frames, open_file, formats.output_name)
        is_tiff = formats.named_format(raster.layout["sources"][0][0]) == "tiff"
        if len(frames) == 1:
            raster = _as_image(raster)
        elif is_tiff and raster.data.shape[2] == 1 and not selection.as_series:
            raster = _as_cube(raster)
    else:
        raster = _read_numbered(_series(folder))
    files = {file for frame in raster.layout["sources"] for file in frame}
    others = [entry for entry in _entries(folder) if entry not in files]
    unread = present({f"other files ({_some([entry.name for entry in others])})": others})
    layout = {**raster.layout, "others": others}
    return replace(raster, metadata={**raster.metadata, **unread}, layout=layout)


def files_of(path: Path) -> list[Path]:
    folder = _innermost(path)
    dated = [file for suffixes in DATED_SUFFIXES for file in _with_suffix(folder, suffixes)]
    return list(dict.fromkeys([path, *_images(folder), *dated]))


def check(path: Path, like: Raster) -> list[str]:
    check_holds("a folder of images", like.data, NUMBERS)
    if path.exists() and not path.is_dir():
        raise InputError("it is a file, and an output with no suffix is a folder.")
    members = _members(like)
    names = Counter(member.name for member in members)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"several inputs are called {twice[0]}; rename them, or write to .nc.")
    strays = [file.name for file in _images(path) if file.name not in names]
    if strays:
        raise InputError(f"it holds other numbered images ({_some(strays)}); choose a new folder.")
    if like.layout:
        unread = {name: True for name in like.metadata if name.startswith("other files")}
        each = [replace(m.raster, metadata={**m.raster.metadata, **unread}) for m in members]
        found = map(formats.check_writable, (path / name for name in names), each)
        return list(dict.fromkeys(warning for warnings in found for warning in warnings))
    name, first, _ = members[0]
    kept = ["nodata", "wavelengths", *first.metadata, *(["times"] if _stamps(like) else [])]
    return like.dropped(kept) + formats.check_writable(path / name, first)


def write(path: Path, data: Windowed, like: Raster) -> None:
    path.mkdir()
    stack = np.atleast_3d(spooled(data, path))
    for name, member, place in _members(like):
        values = stack[:, :, *place].reshape(member.data.shape)
        is_ready = like.nodata is not None and values.dtype == member.data.dtype
        part = values if is_ready else _as_stored(values, member)
        formats.write_draft(path / name, path / name, part, member)


def _as_cube(frames: Raster) -> Raster:
    members = [member._replace(place=member.place[1:]) for member in frames.layout["members"]]
    return replace(with_frames_as_bands(frames), layout={**frames.layout, "members": members})


def _as_image(frame: Raster) -> Raster:
    """One date is no series."""
    members = [member._replace(place=member.place[:1]) for member in frame.layout["members"]]
    data = OnDisk(frame.data.shape[:3], frame.data.dtype, lambda area: frame.data[area][..., 0])
    return replace(frame, data=data, times=None, layout={**frame.layout, "members": members})


def _as_stored(values: Image, member: Raster) -> Windowed:
    """For files that share no type or nodata value, so that filling could not keep to it."""
    packing = series.packing_of(member)
    return OnDisk(values.shape, packing.dtype, lambda window: packing.storable(values[window]))


def _dated_frames(folder: Path, open_file: Callable[[Path], Raster]) -> list[dict[str, Path]]:
    """The files of each frame, or none if the names tell neither dates nor bands."""
    wanted = DATED_SUFFIXES[:1] if len(_images(folder)) > 1 else DATED_SUFFIXES
    kinds = (_with_suffix(folder, suffixes) for suffixes in wanted)
    dates = next((dates for dates in map(_by_date, kinds) if sum(map(len, dates)) > 1), [])
    if crowded := [files for files in dates if len(files) > 1]:
        is_mapped = open_file(crowded[0][0]).georeferenced
        dates = _without_asides(dates, open_file)
        crowded = [files for files in dates if len(files) > 1]
        if crowded and not is_mapped:
            return []  # such as the slices of a scan that went on overnight
        if 2 * len(crowded) >= len(dates) and len(open_file(crowded[0][0]).data.shape) == 2:
            return by_band(dates)
        if crowded and len(dates) == 1:
            return []
    return [{"": file} for files in dates for file in files]


def _by_date(files: list[Path]) -> list[list[Path]]:
    """In order of time. Files with no date are left out, unless one seems to be mistyped."""
    groups, files = defaultdict(list), sorted(files, key=lambda file: natural(file.name))
    for file, date in zip(files, dates_of(files), strict=True):
        groups[date].append(file)
    undated = groups.pop(None, [])
    forms = {re.sub(r"\d", "0", group[0].name) for group in groups.values()}
    if strays := [file.name for file in undated if re.sub(r"\d", "0", file.name) in forms]:
        cause = f"{strays[0]} is named like the dated files, but its date is none; rename it."
        require(len(strays) >= len(groups), cause)
        return []  # a few numbers only looked like dates
    return [groups[date] for date in sorted(filter(None, groups))]


def _without_asides(
    dates: list[list[Path]], open_file: Callable[[Path], Raster]
) -> list[list[Path]]:
    """Beside a date's data may lie a mask, a preview, or flags of another size."""
    files = [file for group in dates for file in group]
    plain = {file for file in files if not (holds_flags(file.stem) or has_word(file.stem, ASIDES))}
    shapes = Counter(open_file(file).data.shape for file in files if file in (plain or files))
    patterns, [(usual, _)] = Counter(map(pattern_of, files)), shapes.most_common(1)

    def belongs(file: Path) -> bool:
        is_alone = patterns[pattern_of(file)] == 1
        if open_file(file).data.shape != usual:
            return file in plain and not is_alone  # and so it is refused
        return not (is_alone and has_word(file.stem, ASIDES))

    return [[*filter(belongs, group)] or group for group in dates]


def _read_numbered(files: list[Path]) -> Raster:
    first = formats.read(files[0])
    shape, dtype = first.data.shape, first.data.dtype
    check_size((*shape, len(files)), dtype)
    stack, members = np.ma.empty((*shape, len(files)), dtype), []
    for index, file in enumerate(files):
        member = formats.read(file) if index else first
        if _described(member) != _described(first):
            raise InputError(
                f"{file.name} is {_described(member)}, but {files[0].name} is {_described(first)}."
            )
        series.check_same_meaning(file, member, files[0], first)
        stack[..., index] = whole(member.data)
        member = replace(member, data=stack[..., index])
        members.append(Member(formats.output_name(file), member, _last(shape, index)))
    centres = [centre for member in members for centre in member.raster.wavelengths or ()]
    return Raster(
        stack if np.ma.is_masked(stack) else stack.data,
        nodata=first.nodata,
        wavelengths=tuple(centres) if len(centres) == len(files) and len(shape) == 2 else None,
        alpha_band=first.alpha_band,
        georeferenced=first.georeferenced,
        metadata=first.metadata,
        layout={"members": members, "sources": [[file] for file in files]},
    )


def _members(like: Raster) -> list[Member]:
    """Each file to write, with the raster whose metadata it takes."""
    if like.layout:
        return like.layout["members"]
    *shape, count = like.data.shape if len(like.data.shape) > 2 else (*like.data.shape, 1)
    are_frames, dtype, stamps = len(shape) == 3, like.data.dtype, _stamps(like)
    keys = SHARED_BY_FRAMES if are_frames else SHARED_BY_BANDS
    shared = {name: like.metadata[name] for name in keys if name in like.metadata}
    fits_png = dtype.name in ("uint8", "uint16") and (not are_frames or shape[2] <= 4)
    is_plain = like.nodata is None and not any(
        [like.georeferenced, like.wavelengths, stamps, shared.keys() & MEANINGS]
    )
    stem, suffix = "frame" if are_frames else "band", "png" if fits_png and is_plain else "tif"
    blank = np.broadcast_to(np.zeros((), dtype), shape)

    def member(index: int) -> Member:
        bands = slice(None) if are_frames else slice(index, index + 1)
        raster = Raster(
            blank,
            nodata=like.nodata,
            wavelengths=like.wavelengths and like.wavelengths[bands],
            alpha_band=like.alpha_band if are_frames else None,
            metadata=shared,
        )
        words = [stem, f"{index + 1:0{len(str(count))}}", *stamps[index : index + 1]]
        return Member(f"{'_'.join(words)}.{suffix}", raster, _last(blank.shape, index))

    return [member(index) for index in range(count)]


def _stamps(like: Raster) -> list[str]:
    """Each frame's date, as a name can hold it."""
    return [date.replace(":", "") for date in like.dates]


def _last(shape: tuple[int, ...], index: int) -> tuple[int | slice, ...]:
    """The place of a member of this shape on the last axis."""
    return (*[slice(None)] * (len(shape) - 2), index)


def _series(folder: Path) -> list[Path]:
    """The images whose names differ only in their numbers, in the order of those numbers."""
    by_pattern = defaultdict(list)
    for file in _images(folder) or _with_suffix(folder, (".jp2",)):
        by_pattern[f"{pattern_of(file)}.{formats.named_format(file) or 'jp2'}"].append(file)
    if not by_pattern:
        raise InputError("it holds no numbered PNG, JPEG, JP2 or TIFF images, as band_01.png.")
    repeated = {pattern: files for pattern, files in by_pattern.items() if len(files) > 1}
    if len(repeated := repeated or by_pattern) > 1:
        raise InputError(f"it holds several series ({_some(list(repeated))}); keep one in it.")
    [files] = repeated.values()
    return sorted(files, key=lambda file: natural(file.name))


def _innermost(folder: Path) -> Path:
    """An archive often unpacks to a folder that holds nothing but the real one."""
    entries = _entries(folder)
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _images(folder: Path) -> list[Path]:
    suffixes = [suffix for name in MEMBER_FORMATS for suffix in formats.FORMATS[name]]
    return _with_suffix(folder, tuple(suffixes))


def _with_suffix(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [
        file
        for file in _entries(folder)
        if file.suffix.lower() in suffixes and NUMBER.search(file.stem) and not file.is_dir()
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
