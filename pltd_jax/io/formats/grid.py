"""Where a raster's pixels lie."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.io.formats.raster import Raster, present
from pltd_jax.io.formats.sidecars import sidecars_of

SAME_PLACE = 0.01  # of a pixel


class Grid(NamedTuple):
    crs: Any  # rasterio's, or None
    transform: Any  # from the column and row of a pixel's corner; None unless they are even
    centres: tuple[np.ndarray, ...] = ()  # then x and y: one a column and a row, or one a pixel
    swath: "Grid | None" = None  # longitudes and latitudes, beside coordinates that have no CRS
    slack: float = SAME_PLACE  # the pixels by which rounding may have moved its coordinates

    def matches(self, other: "Grid", shape: tuple[int, ...]) -> bool:
        """Whether both put the pixels of an image of this shape in the same places."""
        if self.crs != other.crs or len(self.centres) != len(other.centres):
            return False
        if self.swath and other.swath:
            return self.swath.matches(other.swath, shape)
        if pairs := list(zip(self.centres, other.centres, strict=True)):
            return all(np.array_equal(a.astype("f4"), b.astype("f4"), True) for a, b in pairs)
        corners = np.array([[0, shape[1], 0], [0, 0, shape[0]], [1, 1, 1]])
        own, others = (np.reshape(tuple(grid.transform), (3, 3)) for grid in (self, other))
        moved = np.abs(np.linalg.solve(own, others @ corners) - corners).max()
        return bool(moved <= max(self.slack, other.slack))

    def goes_round(self, width: int) -> bool:
        """Whether its last column borders its first."""
        if not (self.crs and self.crs.is_geographic and width > 1):
            return False
        step = self.transform.a if self.transform else np.ptp(self.centres[0]) / (width - 1)
        is_plain = not self.centres or self.centres[0].ndim == 1
        return is_plain and 359.9 <= abs(step) * width <= 360.1 + abs(step)


def place_beside(path: Path) -> dict[str, Any]:
    """The metadata that a world file or an .aux.xml gives a PNG or JPEG."""
    if not sidecars_of(path):
        return {}
    from pltd_jax.io.formats.gdal_files import open_local

    with open_local(path) as dataset:
        transform = not dataset.transform.is_identity and dataset.transform
        return present({"CRS": dataset.crs, "transform": transform})


def grid_of(raster: Raster) -> Grid | None:
    """None where nothing but control points, or nothing at all, places it."""
    first = raster.layout["members"][0].raster if "members" in raster.layout else raster
    return labels.grid if (labels := first.metadata.get("coordinates")) else even_grid_of(raster)


def even_grid_of(raster: Raster) -> Grid | None:
    """As a format that knows only affine transforms can hold it."""
    metadata = raster.metadata
    return Grid(metadata.get("CRS"), metadata["transform"]) if "transform" in metadata else None
