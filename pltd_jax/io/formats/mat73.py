"""MAT version 7.3, which is HDF5 with the axes reversed."""

import shutil
from pathlib import Path

import h5py
import numpy as np

from pltd_jax.errors import InputError
from pltd_jax.io.formats import hdf5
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
                if hdf5.lies_elsewhere(entry, file):
                    raise InputError(f"'{name}' is stored in another file; save it anew.")
                dtype = np.dtype(bool) if kind == "logical" else entry.dtype
                variables[name] = Variable(entry.shape[::-1], dtype)
        name = choose_variable(variables, selection)
        return name, file[name][...].T, names


def write_exchanged(path: Path, source: Path, name: str, stored: Stored) -> None:
    """Writes `source` with one variable's values exchanged."""
    shutil.copyfile(source, path)
    with hdf5.edited(path) as file:
        file[name][...] = stored.T
