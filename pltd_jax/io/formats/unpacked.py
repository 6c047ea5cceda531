"""What a DataArray's attributes say of its values, which xarray may have unpacked."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pltd_jax.data.possible import Declared
from pltd_jax.io.formats.packing import LIMITS, Packing

PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")


def plain_packing(array: xr.DataArray) -> Packing:
    """Of the values as they are."""
    return Packing.of(array.dtype, array.attrs, in_netcdf=_is_from_netcdf(array))


def decoded_packing(array: xr.DataArray) -> Packing | None:
    """The packing that xarray has undone, and will apply again on saving."""
    stored = np.dtype(array.encoding.get("dtype", array.dtype))
    is_scaled = array.encoding.keys() & {"scale_factor", "add_offset"}
    if array.dtype.kind == "f" and (stored.kind in "iu" or is_scaled):
        attributes = {**array.attrs, **array.encoding}
        return Packing.of(stored, attributes, in_netcdf=_is_from_netcdf(array))
    return None


def declared_of(array: xr.DataArray, band: Any) -> tuple[Declared, ...]:
    """Bands that have names are variables, as `to_dataarray` stacks them."""
    packing = decoded_packing(array)
    declared = _in_units(packing) if packing else plain_packing(array).declared
    if band in array.coords and array[band].dtype.kind in "OSUT":
        return tuple(replace(declared, variable=str(name)) for name in array[band].values)
    return (declared,)


def without_packing(array: xr.DataArray) -> xr.DataArray:
    """To be saved as floats, so without the limits that count in stored values."""
    if not (packing := decoded_packing(array)):
        return array
    plain = array.copy(deep=False)
    plain.encoding = {key: value for key, value in array.encoding.items() if key not in PACKING}
    if (packing.scale, packing.offset) != (1, 0):
        for key in array.attrs.keys() & LIMITS:
            if np.asarray(array.attrs[key]).dtype.kind != "f" or packing.dtype.kind == "f":
                del plain.attrs[key]
        if (flags := np.asarray(array.attrs.get("flag_values"))).dtype.kind in "iuf":
            flags = flags.astype(packing.dtype).astype(array.dtype)
            plain.attrs["flag_values"] = flags * packing.scale + packing.offset
    return plain


def as_safely_saved(chunked: xr.DataArray) -> xr.DataArray:
    """Joined files have the packing of the first, and only reading them shows whether it fits."""
    is_one_file = str(getattr(chunked.data, "name", "")).startswith("open_dataset-")
    return chunked if is_one_file else without_packing(chunked)


def _in_units(packing: Packing) -> Declared:
    own = packing.declared
    floors, ceilings, flags = (
        tuple(value * packing.scale + packing.offset for value in values)
        for values in (own.floors, own.ceilings, own.flags)
    )
    floors, ceilings = (floors, ceilings) if packing.scale > 0 else (ceilings, floors)
    slack = 0 if packing.dtype.kind == "f" else abs(packing.scale) / 2
    return replace(own, floors=floors, ceilings=ceilings, markers=(), flags=flags, slack=slack)


def _is_from_netcdf(array: xr.DataArray) -> bool:
    return "original_shape" in array.encoding  # which only xarray's NetCDF readers note
