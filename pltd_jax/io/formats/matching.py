"""Picks out of one DataArray the entries at the coordinates of another."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from pltd_jax.errors import InputError, require
from pltd_jax.io.formats.aligning import Alignment
from pltd_jax.io.formats.cf_grid import grid_in
from pltd_jax.io.formats.grid import Grid
from pltd_jax.io.formats.named_axes import NamedAxes


def grid_along(axes: NamedAxes, array: xr.DataArray) -> Grid | None:
    if not {*axes[:2]} <= {*array.dims}:
        return None
    return grid_in(axes, array.sizes, array.coords.variables, {**array.encoding, **array.attrs})


def matched(
    name: str, other: xr.DataArray, data: xr.DataArray, axes: NamedAxes, dims: Iterable[Any]
) -> xr.DataArray:
    """It may run the other way, or cover more. Without coordinates, positions count."""

    def check(dim: Any, lacking: Any) -> None:
        if lacking.any():
            raise InputError(
                f"the {name} has nothing at {dim}={data[dim].values[lacking.argmax()]}, so it is "
                "on another grid; bring it onto the data's, as with interp_like."
            )

    plane = axes[:2]
    indices: dict[Any, Any] = {}
    own, wanted = (grid_along(axes, each) for each in (other, data))
    shape, size = (tuple(each.sizes.get(dim, 0) for dim in plane) for each in (other, data))
    if alignment := own and wanted and Alignment.of(own, shape, wanted, size):
        places = alignment.places((slice(0, size[0]), slice(0, size[1])))
        for axis, (dim, at) in enumerate(zip(plane, places, strict=True)):
            check(dim, ((at % 1 > 0) | (at < 0) | (at >= shape[axis])).any(axis=1 - axis))
        rows, columns = alignment.nearest(places)[0]
        if rows.shape[1] == columns.shape[0] == 1:
            indices = {axes.y: rows[:, 0], axes.x: columns[0]}
        else:
            pairs = zip(plane, np.broadcast_arrays(rows, columns), strict=True)
            indices = {dim: xr.Variable(plane, at) for dim, at in pairs}
    for dim in (dim for dim in dims if not (alignment and dim in plane)):
        if dim in other.indexes and dim in data.indexes and not (own and wanted and dim in plane):
            labels = [each.indexes[dim] for each in (other, data)]
            labels = [each.astype("f4") if each.dtype.kind == "f" else each for each in labels]
            if not labels[0].equals(labels[1]):
                first = np.flatnonzero(~labels[0].duplicated())
                check(dim, (found := labels[0][first].get_indexer(labels[1])) < 0)
                indices[dim] = first[found]
        else:
            cause = f"the {name} has {other.sizes[dim]} entries along {dim!r}, and the data has"
            require(other.sizes[dim] == data.sizes[dim], f"{cause} {data.sizes[dim]}.")
    return other.drop_vars([dim for dim in plane if dim in other.coords]).isel(indices)
