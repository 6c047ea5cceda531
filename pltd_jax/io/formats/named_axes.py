"""Which named dimensions are the height, width, bands and time."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Shaped

from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError

Coordinates = Mapping[Any, xr.Variable]

NAMES = {
    "y": "y lat latitude row rows line lines northing rlat nlat yc ydim ny nj j height "
    "projection_y_coordinate grid_latitude south_north number_of_lines degrees_north",
    "x": "x lon long longitude col cols column columns sample samples easting rlon nlon xc xdim nx "
    "ni i width projection_x_coordinate grid_longitude west_east pixels_per_line degrees_east",
    "band": "band bands variable channel channels wavelength wavelengths wl radiation_wavelength "
    "z depth level lev plev altitude pressure layer",
    "time": "t time times date dates datetime day month year frame frames valid_time",
}
ROLES = {name: role for role, names in NAMES.items() for name in names.split()}


class UnclearAxes(InputError):
    """It lacks the remedy, which differs between a file and an array."""


class NamedAxes(NamedTuple):
    """The dimension in each role. Any other has a length of one."""

    y: Any
    x: Any
    band: Any = None
    time: Any = None

    def arranged(self, variable: xr.Variable) -> Image:
        """Height x width [x bands [x time]], where a series always has an axis of bands."""
        named = [dim for dim in self if dim is not None]
        others = {dim: 0 for dim in variable.dims if dim not in named}
        values = variable.isel(others).transpose(*named).values
        return values[:, :, None] if self.band is None and self.time is not None else values

    def as_stored(self, image: Image, dims: tuple[Any, ...]) -> Shaped[np.ndarray, "*stored"]:
        """The inverse of `arranged`, as a view."""
        named = [dim for dim in self if dim is not None]
        if self.band is None and image.ndim > 2:
            image = image[:, :, 0]
        order = [*named, *(dim for dim in dims if dim not in named)]
        return image[..., *[None] * (len(order) - image.ndim)].transpose([*map(order.index, dims)])


def find_axes(
    sizes: Mapping[Any, int], coordinates: Coordinates, given: Mapping[str, Any] | None = None
) -> NamedAxes:
    """`given` names the dimension of some roles, and the rest are found."""
    found = dict(given or {})
    roles = {dim: role_of(dim, coordinates) for dim in sizes if dim not in found.values()}
    long = {dim: role for dim, role in roles.items() if sizes[dim] != 1}
    if unknown := [str(dim) for dim, role in long.items() if role is None]:
        raise UnclearAxes(f"nothing says what lies along {' and '.join(map(repr, unknown))}")
    for dim, role in long.items():
        if found.setdefault(str(role), dim) != dim:
            raise UnclearAxes(f"both {found[str(role)]!r} and {dim!r} could be the {role} axis")
    found = {role: dim for dim, role in roles.items() if role in ("y", "x")} | found
    if not {"y", "x"} <= found.keys():
        raise UnclearAxes(f"its axes ({', '.join(map(str, sizes))}) lack a y or an x")
    return NamedAxes(**found)


def role_of(dim: Any, coordinates: Coordinates) -> str | None:
    """What its coordinate declares counts before its name."""
    along = _along(dim, coordinates)
    attributes = coordinates[dim].attrs if dim in coordinates else {}
    clues = [attributes.get(key) for key in ("axis", "standard_name", "units")]
    if dim in coordinates and _are_dates(coordinates[dim]):
        return "time"
    named = (ROLES.get(str(clue).lower()) for clue in (*clues, dim))
    return next(filter(None, named), "time" if any(map(_are_dates, along)) else None)


def times_along(dim: Any, coordinates: Coordinates) -> Shaped[np.ndarray, " frames"] | None:
    """Dates where they can be decoded, and else the coordinate's numbers."""
    along = _along(dim, coordinates)
    times = next(filter(_are_dates, along), coordinates.get(dim))
    if times is None:
        return None
    with suppress(ValueError, OverflowError):  # such as months since a date, which have no length
        times = xr.coders.CFDatetimeCoder().decode(times)
    values = times.values
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "D")
    if values.dtype.kind in "iufM" or hasattr(values[0], "calendar"):
        return values
    with suppress(ValueError, TypeError):
        return np.array(values.tolist(), "datetime64[s]")
    return None


def _along(dim: Any, coordinates: Coordinates) -> list[xr.Variable]:
    """Its own coordinate first."""
    names = sorted(coordinates, key=lambda name: name != dim)
    return [coordinates[name] for name in names if coordinates[name].dims == (dim,)]


def _are_dates(coordinate: xr.Variable) -> bool:
    if coordinate.dtype == object and coordinate.size:
        return hasattr(coordinate.values.flat[0], "timetuple")
    return coordinate.dtype.kind == "M" or " since " in str(coordinate.attrs.get("units"))
