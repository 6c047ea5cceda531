"""NetCDF, classic and 4. An output is its input with the restored variables exchanged."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import h5py
import netCDF4
import xarray as xr

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats import cf_reading, cf_writing, hdf5
from pltd_jax.io.formats.cf_variables import Groups
from pltd_jax.io.formats.checks import NUMBERS, check_holds, check_length
from pltd_jax.io.formats.raster import Raster, Selection

CLASSIC = b"CDF"
# netCDF4 rounds all that is written to a variable which has this attribute when it is opened.
ROUNDING = {"least_significant_digit": "digits_set_aside"}
# In a classic file, it writes nothing to one whose fill value has another type.
FILL = {"_FillValue": "fill_aside"}


def read(path: Path, selection: Selection) -> Raster:
    is_classic = _is_classic(path)
    try:
        dataset = netCDF4.Dataset(path.absolute())
    except OSError as error:
        raise InputError(f"it is damaged, or is not NetCDF ({error.strerror}).") from error
    with dataset:
        if is_classic:  # the library would read zeros where the file ends too soon
            check_length(path, sum(v.size * v.dtype.itemsize for v in dataset.variables.values()))
    return cf_reading.read(path, selection, _open_groups)


def check(path: Path, like: Raster) -> list[str]:
    check_holds("NetCDF", like.data, NUMBERS)
    if like.layout:
        if not _is_classic(like.layout["source"]):
            _check_own_storage(like.layout["source"], like.metadata["coordinates"].dims)
        with netCDF4.Dataset(like.layout["source"]) as dataset:
            for name in like.metadata["coordinates"].dims:
                _, mode = dataset[name].quantization() or (None, "BitRound")
                if mode != "BitRound":  # which alone leaves its own results as they are
                    raise InputError(f"{mode} would round the observed {name} again; use .zarr.")
    return cf_writing.check(like)


def write(path: Path, data: Windowed, like: Raster) -> None:
    (_write_exchanged if like.layout else _write_new)(path.absolute(), data, like)


def _is_classic(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(CLASSIC)) == CLASSIC


def _check_own_storage(path: Path, names: Iterable[str]) -> None:
    with h5py.File(path, "r") as file:
        for name in names:
            if name in file and hdf5.lies_elsewhere(file[name], file):
                raise InputError(f"'{name}' is stored in another file; use .zarr or .tif.")


def _open_groups(path: Path) -> Groups:
    return xr.open_groups(path.absolute(), engine="netcdf4", **cf_reading.AS_STORED)


def _write_exchanged(path: Path, data: Windowed, like: Raster) -> None:
    source, names = like.layout["source"], list(like.metadata["coordinates"].dims)
    shutil.copyfile(source, path)
    try:
        _exchange(path, names, data, like)
    except (OSError, RuntimeError, AttributeError):
        # The library reads files of h5netcdf and h5py that it declines to change.
        if _is_classic(source):
            raise
        shutil.copyfile(source, path)
        _exchange_as_hdf5(path, names, data, like)


def _exchange_as_hdf5(path: Path, names: list[str], data: Windowed, like: Raster) -> None:
    with hdf5.edited(path) as file:
        targets = [file[name] for name in names]
        chunks = [(target.chunks or (1,))[0] for target in targets]
        for target, span, values in cf_writing.slabs(data, like, targets, chunks, path.parent):
            target[span] = values


def _exchange(path: Path, names: list[str], data: Windowed, like: Raster) -> None:
    aside = ROUNDING | (FILL if _is_classic(path) else {})
    _rename_attributes(path, names, aside)
    with netCDF4.Dataset(path, "r+") as dataset:
        dataset.set_auto_maskandscale(False)
        targets = [dataset[name] for name in names]
        sizes = [target.chunking() for target in targets]
        chunks = [size[0] if isinstance(size, list) else 1 for size in sizes]
        for target, span, values in cf_writing.slabs(data, like, targets, chunks, path.parent):
            target[span] = values
    _rename_attributes(path, names, {new: old for old, new in aside.items()})


def _rename_attributes(path: Path, variables: list[str], names: dict[str, str]) -> None:
    with netCDF4.Dataset(path, "r+") as dataset:
        for name in variables:
            for old in names.keys() & dataset[name].ncattrs():
                dataset[name].renameAttribute(old, names[old])


def _write_new(path: Path, data: Windowed, like: Raster) -> None:
    dataset = cf_writing.new_dataset(data, like, path.parent)
    for variable in dataset.variables.values():
        if variable.ndim >= 2:
            variable.encoding["zlib"] = True
        for holder in (dataset, variable):
            holder.attrs = {key: _attribute(value) for key, value in holder.attrs.items()}
    dataset.to_netcdf(path, engine="netcdf4")


def _attribute(value: object) -> object:
    """Zarr's attributes are any JSON, and NetCDF's are text or numbers."""
    is_flat = isinstance(value, list) and {type(item) for item in value} in (
        {str},
        {int},
        {float},
        {int, float},
    )
    is_foreign = value is None or isinstance(value, bool | dict | list)
    return json.dumps(value) if is_foreign and not is_flat else value
