"""Several files and folders that replace their older selves together, or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feature_export.atomic import DRAFT_PREFIX, drafted, writing
from pltd_jax.io.formats.sidecars import stale_beside
from pltd_jax.io.formats.suffixes import found_format


class Staging:
    """Holds the drafts. Leaving its block without an error moves them all into place."""

    def __init__(self) -> None:
        self._folders = ExitStack()
        self._moves: list[tuple[Path | None, Path, Path]] = []  # new, place, where the old waits

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._folders:
            if failure is None:
                self._publish()

    @contextmanager
    def draft(self, path: Path) -> Iterator[Path]:
        """Where to write `path`. What is written beside that, such as a header, moves with it."""
        is_merged = path.is_dir() and found_format(path) == "folder"  # its other files stay
        home = path if is_merged else path.parent
        with writing(path), _as_os_errors():
            home.mkdir(parents=True, exist_ok=True)
            stage = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=home)
            new = Path(self._folders.enter_context(stage), "new")
            (old := new.with_name("old")).mkdir()
            with drafted(new) as folder:
                folder.mkdir()
                yield folder / path.name
        entries = (new / path.name if is_merged else new).iterdir()
        fresh = {home / entry.name: entry for entry in entries}
        stale = {file for place in fresh for file in stale_beside(place)} - fresh.keys()
        for place in [*stale, *sorted(fresh, key=path.__eq__)]:
            self._moves.append((fresh.get(place), place, old / place.name))

    def _publish(self) -> None:
        with ExitStack() as undo:
            for new, place, old in self._moves:
                if place.exists():
                    _set_aside(place, old, stays=new is not None and place.is_file())
                    undo.callback(old.replace, place)
                if new:
                    new.replace(place)
                    if not old.is_file():
                        undo.callback(place.replace, new)
            undo.pop_all()


def _set_aside(place: Path, old: Path, stays: bool) -> None:
    """A file stays until it is replaced, so that a kill in between still leaves one."""
    if stays:
        try:
            return old.hardlink_to(place)
        except OSError:  # the file system has no links
            pass
    place.replace(old)
    return None


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """HDF5 and GDAL report a full disk in errors of their own."""
    try:
        yield
    except Exception as error:
        is_gdal = type(error).__module__.startswith("rasterio")
        if is_gdal or isinstance(error, RuntimeError):
            raise OSError(f"{error}; the disk may be full") from error
        raise
