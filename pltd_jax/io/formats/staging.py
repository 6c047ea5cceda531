"""Several files and folders that replace their older selves together, or not at all."""

import glob
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feature_export.atomic import DRAFT_PREFIX, drafted, writing
from pltd_jax.errors import InputError
from pltd_jax.io.formats import ownership
from pltd_jax.io.formats.sidecars import stale_beside
from pltd_jax.io.formats.suffixes import found_format


class Staging:
    """Holds the drafts. Leaving its block without an error moves them all into place."""

    def __init__(self, *, rehearsal: bool = False) -> None:
        """A rehearsal does everything else, and moves nothing."""
        self._folders, self._rehearsal = ExitStack(), rehearsal
        self._moves: dict[Path, tuple[Path | None, Path]] = {}  # the new, and where the old waits

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._folders:
            if failure is None and not self._rehearsal:
                self._publish()

    @property
    def places(self) -> list[Path]:
        """All that is to be written or removed."""
        return list(self._moves)

    @contextmanager
    def draft(self, path: Path, owner: str | None = None) -> Iterator[Path]:
        """Where to write `path`. What is written beside that, such as a header, moves with it.

        A layer is signed for its `owner`.
        """
        is_merged = path.is_dir() and found_format(path) == "folder"  # its other files stay
        home = path if is_merged else path.parent
        with writing(path):
            new, old = self._stage(path, home)
            with drafted(new) as folder:
                folder.mkdir()
                yield folder / path.name
            if owner:
                ownership.sign(new, owner)
        entries = (new / path.name if is_merged else new).iterdir()
        fresh = {home / entry.name: entry for entry in entries}
        beside = {place: fresh[place] for place in fresh if not is_merged and place != path}
        try:
            ownership.check_places({p: fresh[p] for p in fresh if p not in beside}, beside)
        except InputError as error:
            raise InputError(f"cannot write {path}: {error}; choose another name.") from None
        stale = {file for place in fresh for file in stale_beside(place)} - fresh.keys()
        for place in [*stale, *sorted(fresh, key=path.__eq__)]:
            self._moves[place] = fresh.get(place), old / place.name

    def remove(self, layer: Path, places: Iterable[Path]) -> None:
        """Has these parts of an older layer go when the drafts arrive."""
        _, old = self._stage(layer, layer.parent)
        for number, place in enumerate(places):
            self._moves.setdefault(place, (None, old / str(number)))

    def _stage(self, path: Path, home: Path) -> tuple[Path, Path]:
        home.mkdir(parents=True, exist_ok=True)
        stage = tempfile.TemporaryDirectory(prefix=_prefix(path), dir=home)
        (old := Path(self._folders.enter_context(stage), "old")).mkdir()
        return old.with_name("new"), old

    def _publish(self) -> None:
        with ExitStack() as undo:
            for place, (new, old) in self._moves.items():
                if os.path.lexists(place):
                    is_plain = place.is_file() and not place.is_symlink()
                    _set_aside(place, old, stays=new is not None and is_plain)
                    undo.callback(old.replace, place)
                if new:
                    new.replace(place)
                    if not old.is_file():
                        undo.callback(place.replace, new)
            undo.pop_all()


def clear_drafts(path: Path) -> None:
    """Those of `path` that a killed run left. The caller must hold the claim on it."""
    for home in path.parent, path:
        for stage in home.glob(f"{glob.escape(_prefix(path))}*") if home.is_dir() else ():
            shutil.rmtree(stage, ignore_errors=True)


def _prefix(path: Path) -> str:
    return f"{DRAFT_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}-"


def _set_aside(place: Path, old: Path, stays: bool) -> None:
    """A file stays until it is replaced, so that a kill in between still leaves one."""
    if stays:
        try:
            return old.hardlink_to(place)
        except OSError:  # the file system has no links
            pass
    place.replace(old)
    return None
