"""MATLAB's files. An output is its input with one variable exchanged, or a new version 5 file."""

from pathlib import Path

from scipy.io.matlab import matfile_version

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats import mat5, mat73
from pltd_jax.io.formats.arrays import arranged, as_stored, choose_axes
from pltd_jax.io.formats.checks import GIB, NUMBERS, check_holds, check_size
from pltd_jax.io.formats.raster import Raster, Selection, present

MOST_BYTES_IN_VERSION_5 = 2 * GIB


def read(path: Path, selection: Selection) -> Raster:
    with path.open("rb") as file:
        major, _ = matfile_version(file)
    if major == 0:
        raise InputError("it is not a MAT file of version 5 to 7.3.")
    is_hdf5 = major == 2
    name, stored, names = (mat73 if is_hdf5 else mat5).read(path, selection)
    axes = choose_axes(stored.shape, selection)
    # SciPy cannot write a variable that would fit among big-endian ones.
    is_alone = not (is_hdf5 or mat5.is_little_endian(path))
    return Raster(
        arranged(stored, axes),
        axes=axes,
        metadata=present({"other variables": [other for other in names if other != name]}),
        layout={"source": path, "is_alone": is_alone, "variable": name, "is_hdf5": is_hdf5},
    )


def check(path: Path, like: Raster) -> list[str]:
    check_holds("MAT", like.data, NUMBERS)
    if not like.layout.get("is_hdf5"):
        check_size(like.data.shape, like.data.dtype, MOST_BYTES_IN_VERSION_5)
    return like.dropped([] if like.layout.get("is_alone", True) else ["other variables"])


def write(path: Path, data: Windowed, like: Raster) -> None:
    name, stored = like.layout.get("variable", "image"), as_stored(data, like)
    if not like.layout:
        mat5.write_new(path, name, stored)
    elif like.layout["is_alone"]:
        mat5.write_alone(path, like.layout["source"], name, stored)
    else:
        version = mat73 if like.layout["is_hdf5"] else mat5
        version.write_exchanged(path, like.layout["source"], name, stored)
