"""Where on the earth a raster's pixels lie."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pltd_jax.io.formats.raster import Raster

if TYPE_CHECKING:
    from rasterio import Affine
    from rasterio.crs import CRS

SAME_PLACE = 0.01  # of a pixel; coordinates in float32 are no finer
ENVI_KEYS = ("map info", "coordinate system string", "projection info")


class Grid(NamedTuple):
    crs: "CRS | None"
    transform: "Affine"  # from the column and row of a pixel's corner

    def matches(self, other: "Grid", shape: tuple[int, ...]) -> bool:
        """Whether both put the pixels of an image of this shape in the same places."""
        corners = np.array([[0, shape[1], 0], [0, 0, shape[0]], [1, 1, 1]])
        own, others = (np.reshape(tuple(grid.transform), (3, 3)) for grid in (self, other))
        moved = np.linalg.solve(own, others @ corners)
        return self.crs == other.crs and bool(np.abs(moved - corners).max() <= SAME_PLACE)


def grid_of(raster: Raster) -> Grid | None:
    """None unless an affine transform places it, which control points and swaths do not have."""
    if "transform" in raster.metadata:
        return Grid(raster.metadata.get("CRS"), raster.metadata["transform"])
    return _envi_grid(raster) if "ENVI map info" in raster.metadata else None


def _envi_grid(raster: Raster) -> Grid | None:
    """GDAL knows ENVI's projections, so it is shown them in the header of a single pixel."""
    import rasterio

    lines = ["ENVI", "samples = 1", "lines = 1", "bands = 1", "data type = 2"]
    for key in ENVI_KEYS:
        if value := raster.metadata.get(f"ENVI {key}"):
            lines.append(f"{key} = {{{value if isinstance(value, str) else ','.join(value)}}}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pixel.hdr").write_text("\n".join(lines) + "\n")
        Path(folder, "pixel.img").write_bytes(bytes(2))
        with rasterio.open(Path(folder, "pixel.img"), driver="ENVI") as pixel:
            return None if pixel.transform.is_identity else Grid(pixel.crs, pixel.transform)
