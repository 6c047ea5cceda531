"""Between a grid and the coordinates that stand for it in NetCDF and Zarr."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from rasterio import Affine
from rasterio.crs import CRS

from pltd_jax.io.formats.grid import SAME_PLACE, Grid
from pltd_jax.io.formats.named_axes import Coordinates, NamedAxes

MAPPING = "spatial_ref"  # as GDAL and rioxarray call it
CRS_KEYS = ("crs_wkt", "spatial_ref", "epsg_code", "crs", "_CRS", "proj:code", "proj4", "proj4text")
LONGITUDE = r"(nav_|x)?lon(g|gitude)?(_\w+)?|degrees?_?e(ast)?"
LATITUDE = r"(nav_|x)?lat(itude)?(_\w+)?|degrees?_?n(orth)?"


def grid_in(
    axes: NamedAxes, sizes: Mapping[Any, int], coordinates: Coordinates, attrs: Mapping[Any, Any]
) -> Grid | None:
    """Of a variable with these attributes. Latitudes with no grid mapping are taken as WGS 84."""
    name = str(attrs.get("grid_mapping")).split(":")[0]
    named = [coordinates[name]] if name in coordinates else coordinates.values()
    mapping = next((c.attrs for c in named if {"grid_mapping_name", *CRS_KEYS} & {*c.attrs}), {})
    numeric = {name: c for name, c in coordinates.items() if c.dtype.kind in "iuf"}
    lines = {dim: numeric[dim] for dim in axes[:2] if dim in numeric}
    unit = "".join(str(line.attrs.get("units")).lower() for line in lines.values())
    metres = 1000 if re.match("km|kilomet", unit) else 1
    crs = _crs(mapping, attrs, metres)
    if not crs and axes.y in _named(LATITUDE, lines) and "grid_mapping_name" not in mapping:
        crs = CRS.from_epsg(4326)
    swath = None if crs and lines else _swath({dim: sizes[dim] for dim in axes[:2]}, numeric)
    if not lines:
        return swath
    scale = 1.0
    if crs and crs.is_projected and "rad" in unit:  # the angles at which a geostationary looks
        scale = crs.to_dict().get("h", 1) * (1e-6 if "micro" in unit else 1)
    elif crs and crs.is_projected and re.match("[km]", unit):
        scale = metres / crs.linear_units_factor[1]
    y, x = (_decoded(lines.get(dim, xr.Variable(dim, range(sizes[dim])))) for dim in axes[:2])
    slack = _rounding(x), _rounding(y)
    x, y = np.unwrap(x, period=360) if crs and crs.is_geographic else x * scale, y * scale
    across, down = map(_spacing, (x, y), (scale * each for each in slack))
    if not (across and down and len(lines) == 2):
        return Grid(crs, None, (x, y), swath)
    transform = Affine(across[1], 0, across[0], 0, down[1], down[0])
    return Grid(crs, transform, (), swath, max(across[2], down[2]))


def coordinates_for(grid: Grid, shape: tuple[int, ...]) -> dict[str, xr.Variable]:
    """The pixels' centres along y and x, and a grid mapping. The grid must not be rotated."""
    crs, transform = grid[:2]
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


def _crs(mapping: dict[str, Any], attributes: Mapping[Any, Any], metres: float) -> CRS | None:
    """From WKT, an EPSG code or a PROJ string, or else from CF's parameters."""
    for text in (each[key] for each in (mapping, attributes) for key in CRS_KEYS if key in each):
        text = str(text.get("wkt") or text.get("url") if isinstance(text, dict) else text)
        with suppress(ValueError):
            if code := re.fullmatch(r"(?:\S*epsg(?::|/0/))?(\d+)", text, re.IGNORECASE):
                return CRS.from_epsg(int(code[1]))
            return CRS.from_proj4(text) if text.startswith("+proj") else CRS.from_wkt(text)
    if (name := mapping.get("grid_mapping_name")) == "latitude_longitude" or not name:
        return CRS.from_epsg(4326) if name else None
    import pyproj

    # These are in the unit of the coordinates.
    false = {key: mapping[key] * metres for key in mapping if key.startswith("false_")}
    with suppress(pyproj.exceptions.CRSError, KeyError, TypeError, ValueError):
        return CRS.from_wkt(pyproj.CRS.from_cf(mapping | false).to_wkt())
    return None


def _named(words: str, coordinates: Coordinates) -> list[Any]:
    clues = {
        name: (name, each.attrs.get("standard_name"), each.attrs.get("units"))
        for name, each in coordinates.items()
    }
    return [name for name in clues if any(re.fullmatch(words, str(c).lower()) for c in clues[name])]


def _swath(plane: Mapping[Any, int], coordinates: Coordinates) -> Grid | None:
    """From longitudes and latitudes that are not the coordinates of the axes themselves."""
    varying = {name: each for name, each in coordinates.items() if {*plane} & {*each.dims}}
    names = [*_named(LONGITUDE, varying)[:1], *_named(LATITUDE, varying)[:1]]
    if len(names) < 2 or min(plane.values()) < 2:
        return None
    first = {dim: 0 for name in names for dim in varying[name].dims if dim not in plane}
    parts = (varying[name].isel(first, missing_dims="ignore").set_dims(plane) for name in names)
    lon, lat = map(_decoded, parts)
    if not (known := np.abs(lat + 0 * lon) <= 90).any():
        return None
    return Grid(CRS.from_epsg(4326), None, tuple(np.where(known, [lon, lat], np.nan)))


def _decoded(coordinate: xr.Variable) -> np.ndarray:
    values, attrs = coordinate.values, coordinate.attrs
    exact = values.astype(float) * attrs.get("scale_factor", 1) + attrs.get("add_offset", 0)
    return np.where(values == attrs.get("_FillValue", np.nan), np.nan, exact)


def _rounding(values: np.ndarray) -> float:
    """How far they may be off, if they have been float32."""
    single = values.astype(np.float32)
    return float(2 * np.spacing(np.abs(single).max())) if (single == values).all() else 0


def _spacing(centres: np.ndarray, rounding: float) -> tuple[float, float, float] | None:
    """The edge, the step and the slack of centres that are even."""
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    if not abs(step) > 0:
        return None
    off, slack = np.abs(centres - even).max() / abs(step), min(0.45, rounding / abs(step))
    slack = max(SAME_PLACE, slack if off > 1e-9 else 0)
    return (float(centres[0] - step / 2), float(step), float(slack)) if off <= slack else None
