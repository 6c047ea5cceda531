"""NetCDF or Zarr variables as a raster. Values stay as stored, and gaps are masked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError
from pltd_jax.io.formats import cf_grid
from pltd_jax.io.formats.cf_variables import (
    Groups,
    choose_variables,
    coordinates_of,
    has_classes,
    variables_in,
)
from pltd_jax.io.formats.checks import MOST_BYTES_BY_WINDOWS, check_size, reading
from pltd_jax.io.formats.grid import Grid
from pltd_jax.io.formats.named_axes import (
    Coordinates,
    NamedAxes,
    UnclearAxes,
    find_axes,
    role_of,
    times_along,
)
from pltd_jax.io.formats.packing import Packing
from pltd_jax.io.formats.raster import OnDisk, Raster, Selection, present
from pltd_jax.io.formats.wavelengths import in_nanometres

# Values, attributes and coordinates as the file has them. open_groups ignores decode_cf.
AS_STORED: dict[str, Any] = dict.fromkeys(
    ["mask_and_scale", "decode_times", "decode_timedelta", "decode_coords", "cache"], False
)
SAMPLE_SIDE = 64  # entries along each axis


class Labels(NamedTuple):
    """What a new file needs to put values where those of the original lie."""

    axes: NamedAxes
    dims: Mapping[str, tuple[Any, ...]]  # of each variable; several are one band each
    coordinates: Coordinates
    grid_mapping: str | None
    grid: Grid | None = None


def read(path: Path, selection: Selection, open_groups: Callable[[Path], Groups]) -> Raster:
    with _closing(open_groups(path)) as groups:
        names, everything = choose_variables(groups, selection), variables_in(groups)
        variables = {name: everything[name] for name in names}
        first = variables[names[0]]
        coordinates = {key: c.load() for key, c in coordinates_of(names[0], groups).items()}
        packings = [_packing(variable, in_netcdf=path.is_file()) for variable in variables.values()]
    axes = _axes(first.sizes, coordinates, selection)
    dtype = np.result_type(*(packing.dtype for packing in packings))
    if len(names) > 1:
        _check_as_bands(variables, axes, dtype)
    height, width, bands, frames = (first.sizes.get(dim, 1) for dim in axes)
    has_bands = axes.band is not None or len(names) > 1
    rank = 4 if axes.time is not None else 2 + has_bands
    shape = (height, width, bands * len(names), frames)[:rank]
    check_size(shape, dtype, MOST_BYTES_BY_WINDOWS)

    def read_window(window: tuple[slice, slice]) -> Image:
        area = dict(zip(axes, window, strict=False))
        with reading(path), _closing(open_groups(path)) as groups:
            stored = [axes.arranged(variables_in(groups)[name].isel(area).load()) for name in names]
        parts = [packing.masked(part) for packing, part in zip(packings, stored, strict=True)]
        return (
            np.ma.concatenate([*map(np.ma.atleast_3d, parts)], axis=2)
            if len(parts) > 1
            else parts[0]
        )

    grid = cf_grid.grid_in(axes, first.sizes, coordinates, {**groups["/"].attrs, **first.attrs})
    is_swath = grid and grid.centres and grid.centres[0].ndim == 2  # no other format holds one
    crs, transform = grid[:2] if grid and not is_swath else (None, None)
    dims = {name: variable.dims for name, variable in variables.items()}
    attributes = {name: variable.attrs for name, variable in variables.items()}
    metadata = {
        "coordinates": Labels(axes, dims, coordinates, first.attrs.get("grid_mapping"), grid),
        "CRS": crs,
        "transform": transform,
        **_of_bands(attributes, packings, bands),
        "attributes": (groups["/"].attrs or any(attributes.values()))
        and {"/": groups["/"].attrs, **attributes},
        "other variables": [
            name for name in everything if name not in names and Path(name).name not in coordinates
        ],
    }
    agree = len({str(packing.nodata) for packing in packings}) == 1
    return Raster(
        OnDisk(shape, dtype, read_window),
        nodata=packings[0].nodata if agree else None,
        wavelengths=_wavelengths(axes.band, coordinates),
        georeferenced=bool(crs or transform),
        class_bands=tuple(n for n, own in enumerate(attributes.values(), 1) if has_classes(own)),
        declared=tuple(
            replace(packing.declared, variable=name if len(names) > 1 else None)
            for name, packing in zip(names, packings, strict=True)
        ),
        times=times_along(axes.time, coordinates),
        metadata=present(metadata),
        layout={"source": path.absolute(), "packings": packings},
    )


@contextmanager
def _closing(groups: Groups) -> Iterator[Groups]:
    try:
        yield groups
    finally:
        for group in groups.values():
            group.close()


def _packing(variable: xr.Variable, in_netcdf: bool) -> Packing:
    def sample() -> Image:
        steps = (slice(None, None, -(-size // SAMPLE_SIDE)) for size in variable.shape)
        return variable[tuple(steps)].values

    return Packing.of(variable.dtype, variable.attrs, sample, in_netcdf)


def _axes(sizes: Mapping[Any, int], coordinates: Coordinates, selection: Selection) -> NamedAxes:
    dims, given = list(sizes), {}
    roles = {dim: role_of(dim, coordinates) for dim in dims if sizes[dim] != 1}
    unknown = [dim for dim, role in roles.items() if role is None]
    # A mask takes the data's band axis only if it has a use for one.
    is_plain_mask = selection.of_mask and (len(roles) < 3 or not unknown)
    if selection.band_axis is not None and not is_plain_mask:
        if len(dims) < 3 or not -len(dims) <= selection.band_axis < len(dims):
            raise InputError(f"--band_axis={selection.band_axis} does not fit its axes, {dims}.")
        given["band"] = dims[selection.band_axis]
        unknown = [dim for dim in unknown if dim != given["band"]]
    # Nameless axes are read in CF's order, where their number leaves no doubt.
    vacant = [role for role in ("y", "x") if role not in roles.values()]
    if given and len(unknown) == len(vacant) + 1 and "time" not in roles.values():
        vacant.insert(0, "time")
    if len(unknown) == len(vacant):
        given |= zip(vacant, unknown, strict=True)
    try:
        return find_axes(sizes, coordinates, given)
    except UnclearAxes as error:
        listed = ", ".join(f"{index} for {dim}" for index, dim in enumerate(dims))
        raise InputError(
            f"{error}. Say where the bands are with --band_axis ({listed}), or name the axes "
            "y, x, band and time; any other must have a length of 1."
        ) from None


def _check_as_bands(
    variables: Mapping[str, xr.Variable], axes: NamedAxes, dtype: np.dtype[Any]
) -> None:
    first_name, first = next(iter(variables.items()))
    if axes.band is not None:
        raise InputError(f"{first_name} has bands along {axes.band!r}; restore it on its own.")
    for name, variable in variables.items():
        if variable.sizes != first.sizes:
            raise InputError(
                f"{name} has the axes {dict(variable.sizes)}, but {first_name} has "
                f"{dict(first.sizes)}; variables that are restored together need one grid."
            )
        if dtype.kind == "f" and variable.dtype.name in ("int64", "uint64"):
            raise InputError(f"{name} is {variable.dtype}, and no type holds it and the others.")


def _of_bands(
    attributes: Mapping[str, Mapping[str, Any]], packings: Sequence[Packing], bands: int
) -> dict[str, Any]:
    """One value a band, where any differs from the usual."""
    scales = [packing.scale for packing in packings] * bands
    offsets = [packing.offset for packing in packings] * bands
    units = [str(own.get("units", "")) for own in attributes.values()] * bands
    return {
        "scale_factor": set(scales) != {1} and scales,
        "add_offset": any(offsets) and offsets,
        "units": any(units) and units,
        "band names": len(attributes) > 1 and list(attributes),
    }


def _wavelengths(dim: Any, coordinates: Coordinates) -> tuple[float, ...] | None:
    for name, coordinate in coordinates.items():
        if coordinate.dims == (dim,) and "wavelength" in str(name).lower():
            return in_nanometres([*map(str, coordinate.values)], coordinate.attrs.get("units"))
    return None
