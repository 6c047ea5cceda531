"""NumPy's .npy, memory-mapped and never unpickled."""

import math
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats.arrays import Variable, choose_axes, mapped, write_by_strips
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
    order = tuple(np.argsort(like.axes or range(len(data.shape))).tolist())
    dtype, shape = like.layout.get("dtype", data.dtype), tuple(data.shape[axis] for axis in order)
    header = {"descr": npy_format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        npy_format.write_array_header_1_0(file, header)
        write_by_strips(file, data, order, dtype)
