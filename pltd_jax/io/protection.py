"""No output may be an input, hold one or lie in one, under any of their names."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.sidecars import sidecars_of

Identity = tuple[int, int]  # device and inode, which links and the case of letters do not change


class Inputs:
    """All that a run reads."""

    def __init__(self, sources: Iterable[Path]) -> None:
        files = dict.fromkeys(file for source in sources for file in _read_with(source))
        self._files = {key: file for file in files for key in _identities([file])}
        self._folders = {key: file for file in files for key in _identities(_folders_round(file))}

    def check(self, places: Iterable[Path]) -> None:
        for place in places:
            real = Path(os.path.realpath(place))
            for key in _identities([real]):
                if key in self._files:
                    _refuse(f"{place} is an input and is never overwritten")
                if key in self._folders:
                    _refuse(
                        f"{place} holds the input {self._folders[key]}, which is never overwritten"
                    )
            for key in _identities([*real.parents, *_holders(place)]):
                if key in self._files and self._files[key].is_dir():
                    _refuse(f"{place} lies inside the input {self._files[key]}")


def _refuse(cause: str) -> None:
    raise InputError(f"{cause}; choose another output.")


def _read_with(source: Path) -> Iterator[Path]:
    for file in formats.files_of(source):
        yield from (file, *sidecars_of(file))
    for folder, folders, files in os.walk(source):  # what it links to is read too
        yield from filter(Path.is_symlink, (Path(folder, name) for name in folders + files))


def _holders(path: Path) -> list[Path]:
    """The folders that its name lies in, wherever that leads if it is a link."""
    folder = Path(os.path.realpath(path.parent))
    return [] if path.name in ("", "..") else [folder, *folder.parents]


def _folders_round(path: Path) -> Iterator[Path]:
    """Without any of which the path would lead nowhere."""
    yield from Path(os.path.realpath(path)).parents
    for step in (path, *path.parents):
        if step.is_symlink():
            yield from _holders(step)


def _identities(paths: Iterable[Path]) -> Iterator[Identity]:
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            yield status.st_dev, status.st_ino
