"""A raster as NetCDF or Zarr variables: in a copy of its own file, or in a new one."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.io.formats import cf_grid
from pltd_jax.io.formats.arrays import Stored
from pltd_jax.io.formats.cf_reading import Labels
from pltd_jax.io.formats.grid import Grid, even_grid_of
from pltd_jax.io.formats.named_axes import NamedAxes
from pltd_jax.io.formats.packing import MARKERS
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.formats.spool import spooled

SLAB_ENTRIES = 2**22
# Each attribute, with the entries of the metadata that hold it, one value a band.
OF_BANDS = {
    "scale_factor": ("scale_factor", "scales"),
    "add_offset": ("add_offset", "offsets"),
    "units": ("units",),
}


def check(like: Raster) -> list[str]:
    if like.layout:
        return []
    kept = ["nodata", "wavelengths", "times", "coordinates", "attributes", "band names"]
    if "coordinates" in like.metadata or _upright_grid(like):
        kept += ["CRS", "transform"]
    kept += [key for keys in OF_BANDS.values() for key in keys if _of_variables(like, key)]
    return like.dropped(kept)


def slabs(
    data: Windowed, like: Raster, targets: Sequence[Any], chunks: Sequence[int], folder: Path
) -> Iterator[tuple[Any, slice, Stored]]:
    """What to put where in each target. A slab splits no chunk, so each is compressed once."""
    variables = _stored(data, like.metadata["coordinates"], folder).values()
    for target, values, packing, chunk in zip(
        targets, variables, like.layout["packings"], chunks, strict=True
    ):
        rows = chunk * max(1, SLAB_ENTRIES // (chunk * math.prod(values.shape[1:])))
        for start in range(0, len(values), rows):
            span = slice(start, min(start + rows, len(values)))
            yield target, span, np.ma.getdata(packing.storable(values[span])).astype(target.dtype)


def new_dataset(data: Windowed, like: Raster, folder: Path) -> xr.Dataset:
    """To be saved as it is, while `folder` lasts."""
    labels = like.metadata.get("coordinates") or _new_labels(like)
    originals = like.metadata.get("attributes", {})
    variables = {}
    for index, (name, values) in enumerate(_stored(data, labels, folder).items()):
        attributes = _attributes(like, labels, name, index)
        variables[Path(name).name] = xr.Variable(
            labels.dims[name], values.view(np.ndarray), attributes
        )
    for name, coordinate in labels.coordinates.items():
        variables[name] = xr.Variable(coordinate.dims, coordinate.values, coordinate.attrs)
    for variable in variables.values():  # or xarray would give all floats one
        variable.encoding["_FillValue"] = variable.attrs.pop("_FillValue", None)
    return xr.Dataset(variables, attrs=originals.get("/"))


def _stored(data: Windowed, labels: Labels, folder: Path) -> dict[str, Stored]:
    image = spooled(data, folder)

    def part(band: int) -> Image:
        return image[:, :, band : band + 1] if len(labels.dims) > 1 else image

    return {
        name: labels.axes.as_stored(part(band), dims)
        for band, (name, dims) in enumerate(labels.dims.items())
    }


def _attributes(like: Raster, labels: Labels, name: str, index: int) -> dict[str, Any]:
    dtype, dims = like.data.dtype, labels.dims[name]
    attributes = dict(like.metadata.get("attributes", {}).get(name, {}))
    if is_original := "attributes" in like.metadata:
        unsigned = str(attributes.pop("_Unsigned", "")).lower() == "true"
        for key in attributes.keys() & {*MARKERS, "valid_range", "valid_min", "valid_max"}:
            value = np.asarray(attributes[key])
            if unsigned and value.dtype.kind == "i":
                attributes[key] = value.astype(f"u{min(value.itemsize, dtype.itemsize)}")
    elif like.nodata is not None and _holds(dtype, like.nodata):
        attributes["_FillValue"] = dtype.type(like.nodata)
    if not is_original:
        for attribute, keys in OF_BANDS.items():
            for values in filter(None, (_of_variables(like, key) for key in keys)):
                attributes[attribute] = values[index]
    auxiliary = [
        str(key)
        for key, coordinate in labels.coordinates.items()
        if key not in dims and set(coordinate.dims) <= set(dims)
    ]
    placing = {"coordinates": " ".join(auxiliary), "grid_mapping": labels.grid_mapping}
    return attributes | {key: text for key, text in placing.items() if text}


def _of_variables(like: Raster, key: str) -> Sequence[Any]:
    """An entry's value for each variable; none if the bands of one variable differ in it."""
    values, labels = like.metadata.get(key, ()), like.metadata.get("coordinates")
    return values if (labels and len(labels.dims) > 1) or len(set(values)) == 1 else ()


def _new_labels(like: Raster) -> Labels:
    shape, grid = like.data.shape, _upright_grid(like)
    is_series = len(shape) == 4
    has_bands = len(shape) == 3 or band_count(shape) > 1
    axes = NamedAxes("y", "x", "band" if has_bands else None, "time" if is_series else None)
    coordinates = cf_grid.coordinates_for(grid, shape) if grid else {}
    if is_series and like.times is not None:
        coordinates["time"] = xr.Variable("time", like.times)
    if has_bands and like.wavelengths:
        coordinates["wavelength"] = xr.Variable("band", list(like.wavelengths), {"units": "nm"})
    if has_bands and (names := like.metadata.get("band names")):
        coordinates["band"] = xr.Variable("band", np.array([name or "" for name in names], object))
    dims = tuple(dim for dim in (axes.time, axes.band, "y", "x") if dim)
    mapping = cf_grid.MAPPING if cf_grid.MAPPING in coordinates else None
    return Labels(axes, {"image": dims}, coordinates, mapping)


def _upright_grid(like: Raster) -> Grid | None:
    grid = even_grid_of(like)
    return grid if grid and not (grid.transform.b or grid.transform.d) else None


def _holds(dtype: np.dtype[Any], value: float) -> bool:
    return dtype.kind == "f" or (
        value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    )
