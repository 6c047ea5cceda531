"""Picks out of one DataArray the entries at the coordinates of another."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Int

from pltd_jax.errors import InputError
from pltd_jax.io.formats.cf_grid import crs_of
from pltd_jax.io.formats.cf_reading import Labels
from pltd_jax.io.formats.grid import SAME_PLACE
from pltd_jax.io.formats.named_axes import NamedAxes


def matched(
    name: str, other: xr.DataArray, data: xr.DataArray, dims: Iterable[Any]
) -> xr.DataArray:
    """It may run the other way, or cover more. Without coordinates, positions count."""
    for dim in dims:
        if dim in other.indexes and dim in data.indexes:
            positions = _positions(other.indexes[dim], data.indexes[dim])
            if (positions < 0).any():
                raise InputError(
                    f"the {name} has nothing at {dim}={data.indexes[dim][positions.argmin()]}, so "
                    "it is on another grid; bring it onto the data's, as with interp_like."
                )
            other = other.isel({dim: positions})
        elif other.sizes[dim] != data.sizes[dim]:
            raise InputError(
                f"the {name} has {other.sizes[dim]} entries along {dim!r}, "
                f"and the data has {data.sizes[dim]}."
            )
    return other


def positions_along(axis: int, own: Labels, wanted: Labels, length: int) -> Int[np.ndarray, " n"]:
    """For two files: which of the one's rows or columns lies at each of the other's."""
    lines = [labels.coordinates.get(labels.axes[axis]) for labels in (own, wanted)]
    if lines[0] is None or lines[1] is None:
        return np.arange(length)
    positions = _positions(lines[0].to_index(), lines[1].to_index())
    if (positions < 0).any():
        place = f"{wanted.axes[axis]}={lines[1].values[positions.argmin()]}"
        raise InputError(f"it has nothing at {place}; bring it onto the input's coordinates.")
    return positions


def check_same_crs(name: str, other: xr.DataArray, data: xr.DataArray, axes: NamedAxes) -> None:
    own, wanted = (
        crs_of(axes, array.coords.variables, {**array.encoding, **array.attrs})
        for array in (other, data)
    )
    if own and wanted and own.is_projected and own != wanted:
        raise InputError(f"the {name} is in {own}, and the data in {wanted}; reproject it.")


def _positions(own: Any, wanted: Any) -> Int[np.ndarray, " n"]:
    """Where in one pandas index the labels of another are; -1 for those that it lacks."""
    if own.equals(wanted):
        return np.arange(len(own))
    first = np.flatnonzero(~own.duplicated())
    if own.dtype.kind == "f" and wanted.dtype.kind in "iuf" and len(first) > 1:
        first = first[own[first].argsort()]
        tolerance = SAME_PLACE * np.diff(own[first]).min()
        found = (
            own[first].astype(float).get_indexer(wanted.astype(float), "nearest", None, tolerance)
        )
    else:
        found = own[first].get_indexer(wanted)
    return np.where(found < 0, -1, first[found])
