"""ENVI's georeferencing. GDAL knows its projections, and is asked through a file of one pixel."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pltd_jax.io.formats.checks import silenced
from pltd_jax.io.formats.envi_header import Header, encoded, parsed
from pltd_jax.io.formats.grid import Grid, even_grid_of
from pltd_jax.io.formats.raster import Raster, present

KEYS = ("map info", "coordinate system string", "projection info", "geo points")
POINTS = "ground control points"


def read(header: Header) -> dict[str, Any]:
    """As entries of a raster's metadata."""
    if not (fields := {key: [header[key]] for key in KEYS if key in header}):
        return {}
    import rasterio

    with _pixel() as path:
        path.write_bytes(bytes(2))
        size = {"samples": 1, "lines": 1, "bands": 1, "data type": 2}
        path.with_suffix(".hdr").write_bytes(encoded(size | fields))
        with rasterio.open(path, driver="ENVI") as pixel:
            crs, points = pixel.crs, pixel.gcps[0]
            transform = not pixel.transform.is_identity and pixel.transform
    is_known = crs and (crs.is_geographic or crs.is_projected)
    return present(
        {
            "CRS": is_known and crs,
            "transform": transform,
            POINTS: not transform and points and (points, rasterio.CRS.from_epsg(4326)),
        }
    )


def fields_for(like: Raster) -> dict[str, list[Any]]:
    """Those of a new header. None if ENVI cannot place the pixels where they lie."""
    if not (grid := even_grid_of(like)):
        return _geo_points(like.metadata)
    import rasterio

    with _pixel() as path:
        rasterio.open(path, "w", "ENVI", 1, 1, 1, *grid[:2], "int16").close()
        header = parsed(path.with_suffix(".hdr").read_bytes())
    back = read(header).get("transform")
    if not (back and grid.matches(Grid(grid.crs, back), like.data.shape)):
        return {}
    return {key: [header[key]] for key in KEYS if key in header}


def _geo_points(metadata: Mapping[str, Any]) -> dict[str, list[Any]]:
    """They are latitudes and longitudes, at pixels counted from 1."""
    points, crs = metadata.get(POINTS, ((), None))
    if not crs or crs.to_epsg() != 4326:
        return {}
    return {"geo points": [v for p in points for v in (p.col + 1, p.row + 1, p.y, p.x)]}


@contextmanager
def _pixel() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
        silenced("rasterio._env"),
    ):
        yield Path(folder, "pixel.img")
