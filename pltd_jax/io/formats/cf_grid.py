"""Between a grid and the coordinates that stand for it in NetCDF and Zarr."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from pltd_jax.io.formats.grid import SAME_PLACE, MapGrid
from pltd_jax.io.formats.named_axes import Coordinates, NamedAxes

MAPPING = "spatial_ref"  # as GDAL and rioxarray call it


def transform_of(axes: NamedAxes, coordinates: Coordinates) -> Affine | None:
    """None unless both coordinates are evenly spaced."""
    x, y = (_edge_and_step(coordinates.get(dim)) for dim in (axes.x, axes.y))
    return Affine(x[1], 0, x[0], 0, y[1], y[0]) if x and y else None


def crs_of(axes: NamedAxes, coordinates: Coordinates, attributes: Mapping[Any, Any]) -> CRS | None:
    """From WKT or an EPSG code. Plain latitudes with no grid mapping are taken as WGS 84."""
    name = str(attributes.get("grid_mapping", MAPPING)).split(":")[0]
    mapping = coordinates[name].attrs if name in coordinates else {}
    texts = [mapping.get(key) for key in ("crs_wkt", "spatial_ref", "epsg_code")]
    for text in map(str, filter(None, [*texts, attributes.get("crs")])):
        with suppress(CRSError):
            code = re.fullmatch(r"(?:\+init=)?epsg:(\d+)", text, re.IGNORECASE)
            return CRS.from_epsg(int(code[1])) if code else CRS.from_wkt(text)
    units = str(coordinates[axes.y].attrs.get("units")) if axes.y in coordinates else ""
    is_latitude = str(axes.y).lower() in ("lat", "latitude") or units == "degrees_north"
    is_plain = mapping.get("grid_mapping_name", "latitude_longitude") == "latitude_longitude"
    return CRS.from_epsg(4326) if is_latitude and is_plain else None


def coordinates_for(grid: MapGrid, shape: tuple[int, ...]) -> dict[str, xr.Variable]:
    """The pixels' centres along y and x, and a grid mapping. The grid must not be rotated."""
    crs, transform = grid
    centres = {
        "y": transform.f + transform.e * (np.arange(shape[0]) + 0.5),
        "x": transform.c + transform.a * (np.arange(shape[1]) + 0.5),
    }
    found = {dim: xr.Variable(dim, at, {"axis": dim.upper()}) for dim, at in centres.items()}
    if not crs:
        return found
    for dim, name, way in [("y", "latitude", "north"), ("x", "longitude", "east")]:
        if crs.is_geographic:
            found[dim].attrs.update(standard_name=name, units=f"degrees_{way}")
        else:
            units = "m" if crs.linear_units == "metre" else crs.linear_units
            found[dim].attrs.update(standard_name=f"projection_{dim}_coordinate", units=units)
    texts = dict.fromkeys(["crs_wkt", "spatial_ref"], crs.to_wkt())
    return {**found, MAPPING: xr.Variable((), np.int32(0), texts)}


def _edge_and_step(coordinate: xr.Variable | None) -> tuple[float, float] | None:
    if coordinate is None or coordinate.dtype.kind not in "iuf" or coordinate.size < 2:
        return None
    scale, offset = coordinate.attrs.get("scale_factor", 1), coordinate.attrs.get("add_offset", 0)
    centres = coordinate.values.astype(np.float64) * scale + offset
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    is_even = step and np.abs(centres - even).max() <= SAME_PLACE * abs(step)
    return (float(centres[0] - step / 2), float(step)) if is_even else None
