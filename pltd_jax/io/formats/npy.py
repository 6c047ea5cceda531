"""NumPy's .npy, memory-mapped and never unpickled."""

import math
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from feature_export.atomic import drafted
from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats.arrays import Variable, choose_axes, copy_by_strips, mapped
from pltd_jax.io.formats.checks import check_length
from pltd_jax.io.formats.raster import Raster, Selection


def read(path: Path, selection: Selection) -> Raster:
    with path.open("rb") as file:
        shape, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError("it holds pickled objects, which are never loaded; save an array.")
        check_length(path, file.tell() + math.prod(shape) * dtype.itemsize)
    axes = choose_axes(shape, selection)
    data = mapped(path, lambda: npy_format.open_memmap(path, "r").transpose(axes))
    return Raster(data, axes=axes, layout={"dtype": dtype})


def read_header(file: IO[bytes]) -> Variable:
    first = npy_format.read_magic(file) == (1, 0)
    reader = npy_format.read_array_header_1_0 if first else npy_format.read_array_header_2_0
    shape, _, dtype = reader(file)
    return Variable(shape, dtype)


def check(path: Path, like: Raster) -> list[str]:
    return like.dropped()


def write(path: Path, data: Windowed, like: Raster) -> None:
    axes = like.axes or tuple(range(len(data.shape)))
    shape = tuple(data.shape[axis] for axis in np.argsort(axes))
    with drafted(path) as draft:
        stored = npy_format.open_memmap(draft, "w+", like.layout.get("dtype", data.dtype), shape)
        copy_by_strips(data, stored.transpose(axes))
        stored.flush()
