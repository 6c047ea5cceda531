"""What a new output may take the place of: its older self, and nobody else's files."""

import filecmp
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from pltd_jax.errors import InputError
from pltd_jax.io.formats.modules import files_of
from pltd_jax.io.formats.sidecars import sidecars_of, stale_beside, unshared_sidecars
from pltd_jax.io.formats.suffixes import is_zarr, named_format

ZARR_NOTES = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")
LITTER = (".ds_store", "thumbs.db", "desktop.ini")
SECOND = 10**9


def check_places(named: Mapping[Path, Path], beside: Mapping[Path, Path]) -> None:
    """Of drafts by their places: those that the user named, and those that come with them."""
    own = {file for place in named if place.is_file() for file in _parts(place)}
    for place, draft in {**named, **beside}.items():
        is_foreign = place in beside and place not in own and os.path.lexists(place)
        if is_foreign and not _same(place, draft):
            raise InputError(f"it would replace {place}, which is no part of an older output")
        if place.is_dir():
            _check_folder(place, draft)
        for file in set(unshared_sidecars(place)) - {*stale_beside(place), *named, *beside}:
            raise InputError(f"{file} would be taken to describe it, and is no older output's")


def sign(draft: Path, owner: str) -> None:
    """Marks the files of a layer as written by us for that output, until they are changed.

    The mark is the fraction of a second in a file's time: few formats have room for another.
    """
    for file in files_in(draft):
        now, mark = file.stat().st_mtime_ns, _mark(file, owner)
        os.utime(file, ns=(now, now - (now - mark) % SECOND))


def is_signed(file: Path, owner: str) -> bool:
    return file.lstat().st_mtime_ns % SECOND == _mark(file, owner)


def files_in(path: Path) -> list[Path]:
    """A folder's at any depth, or else the file itself."""
    if path.is_symlink() or path.is_file():
        return [path]
    entries = path.iterdir() if path.is_dir() else ()
    return [file for each in entries if each.name.lower() not in LITTER for file in files_in(each)]


def _mark(file: Path, owner: str) -> int:
    microseconds = 1 + zlib.crc32(os.fsencode(f"{owner}/{file.name}")) % 999_999
    return 1000 * microseconds


def _parts(old: Path) -> set[Path]:
    """Without a sidecar that it shares."""
    return (set(files_of(old)) - set(sidecars_of(old))) | set(stale_beside(old))


def _check_folder(place: Path, draft: Path) -> None:
    """Only a Zarr store is replaced whole, and only if no more than its arrays go with it."""
    if named_format(place) != "zarr":
        raise InputError(f"{place} is a {'Zarr store' if is_zarr(place) else 'folder'}")
    for entry in _lost(place, draft):
        raise InputError(f"replacing the store would delete {entry}")


def _lost(old: Path, new: Path) -> Iterator[Path]:
    """The groups and the foreign files of a store that its successor lacks."""
    for entry in sorted(old.iterdir()):
        if entry.name.lower() in (*ZARR_NOTES, *LITTER) or _is_array(entry):
            continue
        if entry.is_dir() and (new / entry.name).is_dir():
            yield from _lost(entry, new / entry.name)
        elif not _same(entry, new / entry.name):
            yield entry


def _is_array(entry: Path) -> bool:
    if (notes := entry / "zarr.json").is_file():
        return dict(json.loads(notes.read_bytes())).get("node_type") == "array"
    return (entry / ".zarray").is_file()


def _same(old: Path, new: Path) -> bool:
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)
