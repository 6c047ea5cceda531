"""Puts another raster on a scene's grid, a window at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image
from pltd_jax.errors import require
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import OnDisk, Raster

Area = tuple[slice, slice]

MARGIN = 2  # pixels round a window that resampling may reach


class Placed(NamedTuple):
    """A grid of pixels on the ground."""

    crs: Any
    transform: Any
    shape: tuple[int, ...]  # height and width

    def under(self, area: Area, other: "Placed") -> Area | None:
        """The window of this grid that covers an area of the other, if they meet."""
        from rasterio.warp import transform_bounds

        corners = [
            (x, y) for x in (area[1].start, area[1].stop) for y in (area[0].start, area[0].stop)
        ]
        xs, ys = zip(*(other.transform * corner for corner in corners), strict=True)
        left, low, right, high = transform_bounds(
            other.crs, self.crs, min(xs), min(ys), max(xs), max(ys)
        )
        places = [~self.transform * (x, y) for x in (left, right) for y in (low, high)]
        if not np.isfinite(places).all():
            return None
        rows, columns = (
            slice(max(0, math.floor(min(at)) - MARGIN), min(size, math.ceil(max(at)) + MARGIN))
            for at, size in zip(np.transpose(places)[::-1], self.shape, strict=True)
        )
        return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None

    def transform_of(self, area: Area) -> Any:
        return self.transform * self.transform.translation(area[1].start, area[0].start)


def on_grid(scene: Scene, own: Raster, wanted: Raster, *, classes: bool = False) -> Scene:
    """The scene of `own` on the grid of `wanted`. Classes are never blended."""
    shape, grids = wanted.data.shape[:2], [formats.grid_of(raster) for raster in (own, wanted)]
    if not (grids[0] and grids[1]):
        check_same_size(scene.shape, shape)
        return scene
    if scene.shape[:2] == shape and grids[0].matches(grids[1], shape):
        return scene
    crs = grids[0].crs or grids[1].crs or "EPSG:3857"  # with none, any serves for both
    source = Placed(grids[0].crs or crs, grids[0].transform, scene.shape[:2])
    target = Placed(grids[1].crs or crs, grids[1].transform, shape)
    everything = slice(0, shape[0]), slice(0, shape[1])
    require(source.under(everything, target), "it does not overlap the input.")
    resampling = "nearest" if classes else "bilinear"

    def read(area: Area) -> Image:
        return _warped(scene, source, target, area, resampling)

    data = OnDisk((*shape, *scene.shape[2:]), np.dtype(np.float32), read)
    return Scene(data, times=scene.times)


def check_same_size(own: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    require(
        own[:2] == wanted[:2],
        f"it is {own[0]} x {own[1]} pixels and the input is {wanted[0]} x {wanted[1]}, and they "
        "cannot be aligned unless both are georeferenced.",
    )


def _warped(scene: Scene, source: Placed, target: Placed, area: Area, resampling: str) -> Image:
    """NaN where the scene has a gap, or does not reach."""
    from rasterio.warp import Resampling, reproject

    area = slice(*area[0].indices(target.shape[0])), slice(*area[1].indices(target.shape[1]))
    size = tuple(span.stop - span.start for span in area)
    warped = np.full((math.prod(scene.shape[2:]), *size), np.nan, np.float32)
    # With a margin on this side too, since one of its pixels may cover many of the source's.
    rows, columns = (slice(span.start - MARGIN, span.stop + MARGIN) for span in area)
    if window := source.under((rows, columns), target):
        data, known, *_ = scene.patch(window)
        layers = np.where(known, data.astype(np.float32), np.nan).reshape(*data.shape[:2], -1)
        for index, layer in enumerate(warped):  # one by one, since each has gaps of its own
            reproject(
                layers[:, :, index],
                layer,
                src_transform=source.transform_of(window),
                src_crs=source.crs,
                src_nodata=np.nan,
                dst_transform=target.transform_of(area),
                dst_crs=target.crs,
                dst_nodata=np.nan,
                resampling=Resampling[resampling],
            )
    return np.moveaxis(warped, 0, 2).reshape(*size, *scene.shape[2:])
