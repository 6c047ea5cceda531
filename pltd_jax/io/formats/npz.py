"""NumPy's .npz. The other arrays are copied as bytes, so nothing is ever unpickled."""

import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from numpy.lib import format as npy_format

from pltd_jax.data.shapes import Windowed
from pltd_jax.io.formats.arrays import arranged, as_stored, choose_axes, choose_variable
from pltd_jax.io.formats.checks import check_size
from pltd_jax.io.formats.npy import read_header
from pltd_jax.io.formats.raster import Raster, Selection, present


def read(path: Path, selection: Selection) -> Raster:
    with ZipFile(path) as archive:
        variables = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    variables[member.removesuffix(".npy")] = read_header(file)
        name = choose_variable(variables, selection)
        axes, member = choose_axes(variables[name].shape, selection), f"{name}.npy"
        with archive.open(member) as file:
            stored = npy_format.read_array(file, allow_pickle=False)
        others = [other for other in archive.namelist() if other != member]
        compression = archive.getinfo(member).compress_type
    return Raster(
        arranged(stored, axes),
        axes=axes,
        metadata=present({"other arrays": others}),
        layout={"source": path, "member": member, "compression": compression},
    )


def check(path: Path, like: Raster) -> list[str]:
    check_size(like.data.shape, like.data.dtype)
    return like.dropped(["other arrays"])


def write(path: Path, data: Windowed, like: Raster) -> None:
    compression = like.layout.get("compression", ZIP_DEFLATED)
    with ZipFile(path, "w", compression) as archive:
        with archive.open(like.layout.get("member", "image.npy"), "w", force_zip64=True) as file:
            npy_format.write_array(file, as_stored(data, like), allow_pickle=False)
        for member in like.metadata.get("other arrays", ()):
            with (
                ZipFile(like.layout["source"]) as source,
                source.open(member) as original,
                archive.open(member, "w", force_zip64=True) as copy,
            ):
                shutil.copyfileobj(original, copy)
