"""Where on the earth a raster's pixels lie."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pltd_jax.io.formats.raster import Raster, present
from pltd_jax.io.formats.sidecars import sidecars_of

if TYPE_CHECKING:
    from rasterio import Affine
    from rasterio.crs import CRS

SAME_PLACE = 0.01  # of a pixel; coordinates in float32 are no finer


class MapGrid(NamedTuple):
    crs: "CRS | None"
    transform: "Affine"  # from the column and row of a pixel's corner

    def matches(self, other: "MapGrid", shape: tuple[int, ...]) -> bool:
        """Whether both put the pixels of an image of this shape in the same places."""
        corners = np.array([[0, shape[1], 0], [0, 0, shape[0]], [1, 1, 1]])
        own, others = (np.reshape(tuple(grid.transform), (3, 3)) for grid in (self, other))
        moved = np.linalg.solve(own, others @ corners)
        return self.crs == other.crs and bool(np.abs(moved - corners).max() <= SAME_PLACE)


def place_beside(path: Path) -> dict[str, Any]:
    """The metadata that a world file or an .aux.xml gives a PNG or JPEG."""
    if not sidecars_of(path):
        return {}
    from pltd_jax.io.formats.gdal_files import open_local

    with open_local(path) as dataset:
        transform = not dataset.transform.is_identity and dataset.transform
        return present({"CRS": dataset.crs, "transform": transform})


def grid_of(raster: Raster) -> MapGrid | None:
    """None unless an affine transform places it, which control points and swaths do not have."""
    if "transform" in raster.metadata:
        return MapGrid(raster.metadata.get("CRS"), raster.metadata["transform"])
    return None
