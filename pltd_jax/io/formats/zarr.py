"""Zarr, versions 2 and 3. An output is its input with the restored variables exchanged."""

import os
import shutil
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.storage import LocalStore

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError
from pltd_jax.io.formats import cf_reading, cf_writing, pyramids
from pltd_jax.io.formats.cf_variables import Groups
from pltd_jax.io.formats.packing import MARKERS
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.io.formats.suffixes import is_zarr


def read(path: Path, selection: Selection) -> Raster:
    if not is_zarr(path):
        raise InputError("it is no Zarr group: it has neither zarr.json nor .zgroup.")
    for name, member in _group(path).members(max_depth=None):
        if isinstance(member, zarr.Array):
            _check_array(name, member.metadata.to_dict())
    raster = cf_reading.read(path, selection, _open_groups)
    arrays = (_group(path)[name].metadata for name in raster.metadata["coordinates"].dims)
    if not any(array.zarr_format == 2 and array.fill_value == 0 for array in arrays):
        return raster
    taken = (
        "its zeros are gaps. If they are data, set fill_value to null."
        if raster.nodata == 0
        else "its zeros are data. If they are gaps, give --nodata=0."
    )
    return replace(raster, remarks=(f"its fill_value is 0, which is also Zarr's default; {taken}",))


def check(path: Path, like: Raster) -> list[str]:
    if path.exists() and not is_zarr(path) and (path.is_file() or any(path.iterdir())):
        raise InputError("it exists and is no Zarr store; choose another name.")
    if like.layout and like.layout["source"].resolve() in path.resolve().parents:
        raise InputError("it lies inside the input; choose another place.")
    if like.layout and path.resolve() in like.layout["source"].resolve().parents:
        raise InputError("the input lies inside it; choose another name.")
    return cf_writing.check(like)


def write(path: Path, data: Windowed, like: Raster) -> None:
    # Zarr remarks on each feature that its specification does not have yet.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if like.layout:
            _write_exchanged(path, data, like)
        else:
            dataset: Any = cf_writing.new_dataset(data, like, path.parent)
            dataset.to_zarr(LocalStore(path))


def _group(path: Path, mode: Any = "r") -> Any:
    # A local store, so that no name is taken for a URL; and the arrays' own metadata, as checked.
    store = LocalStore(path, read_only=mode == "r")
    return zarr.open_group(store, mode=mode, use_consolidated=False)


def _open_groups(path: Path) -> Groups:
    store: Any = LocalStore(path, read_only=True)
    groups = xr.open_groups(store, engine="zarr", consolidated=False, **cf_reading.AS_STORED)
    for group in groups.values():
        for variable in group.variables.values():
            if variable.dtype.kind in "iuf":
                _settle_fill_value(variable, (path / ".zmetadata").exists())
    return groups


def _settle_fill_value(variable: xr.Variable, is_consolidated: bool) -> None:
    """What unwritten chunks hold marks gaps, unless it is the zero that Zarr gives by default.

    xarray and GDAL, which consolidate a store, write that zero only as the nodata of integers.
    """
    attributes = variable.attrs
    if "fill_value" in variable.encoding:  # version 3, where xarray leaves it out
        if (value := variable.encoding["fill_value"]) and not np.isnan(value):
            attributes.setdefault("_FillValue", value)
    elif attributes.get("_FillValue") == 0:
        is_alone = len(attributes.keys() & MARKERS) == 1
        if not (is_consolidated and is_alone and variable.dtype.kind != "f"):
            del attributes["_FillValue"]


def _check_array(name: str, metadata: dict[str, Any]) -> None:
    if "pickle" in str([metadata.get(key) for key in ("filters", "compressor", "codecs")]).lower():
        raise InputError(f"its array {name} is pickled, and pickles are never loaded.")


def _write_exchanged(path: Path, data: Windowed, like: Raster) -> None:
    source = like.layout["source"]
    for folder, _, files in os.walk(source, followlinks=True):  # copytree would keep it read-only
        (copy := path / Path(folder).relative_to(source)).mkdir()
        for file in files:
            shutil.copyfile(Path(folder, file), copy / file)
    group = _group(path, "r+")
    targets = [group[name] for name in like.metadata["coordinates"].dims]
    chunks = [(target.shards or target.chunks)[0] for target in targets]
    for target, span, values in cf_writing.slabs(data, like, targets, chunks, path.parent):
        target[span] = values
    for target in targets:
        pyramids.rebuild(group, target.path)
