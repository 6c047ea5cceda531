"""Files that appear whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

DRAFT_PREFIX = ".draft-"


class WriteError(OSError):
    """A file could not be written, as on a full disk."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}."


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` in an OSError, which by itself names a draft or nothing."""
    try:
        yield
    except OSError as error:
        cause = " ".join((error.strerror or str(error)).split()).rstrip(".")
        raise WriteError(error.errno, cause, str(path)) from error


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yields where to write `path`, and moves it into place if the block succeeds.

    Whatever else the block writes beside the draft, such as a header, moves too, before it.
    """
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            for entry in Path(folder).rglob("*"):
                _flush(entry)
            _move(draft, path)
        _flush(path.parent)


def append(path: Path, data: bytes) -> None:
    """Adds all of `data` to a file, or none of it."""
    with writing(path), path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise


def clear(folder: Path, ours: str) -> None:
    """Removes the drafts and the entries whose names match, and the folder if that was all."""
    with suppress(OSError):
        for entry in list(folder.iterdir()):
            if re.fullmatch(rf"{ours}|{re.escape(DRAFT_PREFIX)}\w{{8}}", entry.name):
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
        folder.rmdir()


def _flush(path: Path) -> None:
    """To the disk. A network's file system may report only now that it is full."""
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError), ExitStack() as stack:  # not every system can flush a folder
        stack.callback(os.close, folder := os.open(path, os.O_RDONLY))
        os.fsync(folder)


def _move(draft: Path, path: Path) -> None:
    """If one move fails, the earlier ones are undone: no new header describes older data."""
    companions = sorted(set(draft.parent.iterdir()) - {draft})
    with ExitStack() as undo:
        for entry in companions:
            target = path.with_name(entry.name)
            if target.is_file():
                older = target.replace(Path(tempfile.mkdtemp(dir=draft.parent), entry.name))
                undo.callback(older.replace, target)
            undo.callback(entry.replace(target).replace, entry)
        if draft.exists():
            draft.replace(path)
        undo.pop_all()
