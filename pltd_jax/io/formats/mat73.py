"""MAT version 7.3, which is HDF5 with the axes reversed."""

import io
import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pltd_jax.errors import InputError
from pltd_jax.io.formats.arrays import Stored, Variable, choose_variable
from pltd_jax.io.formats.mat5 import CLASSES
from pltd_jax.io.formats.raster import Selection


def read(path: Path, selection: Selection) -> tuple[str, Stored, list[str]]:
    """The image's name and values, and the names of all the variables."""
    with h5py.File(path, "r") as file:
        names = [name for name in file if not name.startswith("#")]
        variables = {}
        for name in names:
            entry = file[name]
            kind = np.bytes_(entry.attrs.get("MATLAB_class", "")).decode()
            if isinstance(entry, h5py.Dataset) and kind in CLASSES:
                # A copy would share that data, so writing to it would change the input.
                if entry.file != file or entry.external or entry.is_virtual:
                    raise InputError(f"'{name}' is stored in another file; save it anew.")
                dtype = np.dtype(bool) if kind == "logical" else entry.dtype
                variables[name] = Variable(entry.shape[::-1], dtype)
        name = choose_variable(variables, selection)
        return name, file[name][...].T, names


def write_exchanged(path: Path, source: Path, name: str, stored: Stored) -> None:
    """Writes `source` with one variable's values exchanged."""
    shutil.copyfile(source, path)
    with _Forbearing(path, "r+") as raw, h5py.File(raw, "r+") as file:
        file[name][...] = stored.T
    if raw.failure:
        raise raw.failure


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
