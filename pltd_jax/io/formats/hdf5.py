"""Changes an HDF5 file in place, and raises the system's own error if that fails."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


@contextmanager
def edited(path: Path) -> Iterator[h5py.File]:
    with _Forbearing(path, "r+") as raw, h5py.File(raw, "r+") as file:
        yield file
    if raw.failure:
        raise raw.failure


def lies_elsewhere(entry: h5py.Dataset, file: h5py.File) -> bool:
    """A copy of the file would share such values, so writing to it would change the input."""
    return bool(entry.file != file or entry.external or entry.is_virtual)


class _Forbearing(io.FileIO):
    """Holds back a failed write, which HDF5 would ignore while closing, or crash on."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = content = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)
        return len(content)

    def truncate(self, size: int | None = None, /) -> int:
        return 0 if self.failure else super().truncate(size)
