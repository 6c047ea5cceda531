"""Finds the pixels of one grid on another, for masks, quality flags and references alike."""

from functools import cached_property
from typing import Any

import numpy as np

from pltd_jax.errors import require
from pltd_jax.io.formats.grid import Grid

Area = tuple[slice, slice]
Shape = tuple[int, ...]
Pair = tuple[np.ndarray, np.ndarray]  # which broadcast to the shape of an area

BEYOND = -9.0  # a row or column that no grid has


class Alignment:
    """Of a grid of this shape to the wanted one. A grid with no CRS is in the other's."""

    def __init__(self, own: Grid, shape: Shape, wanted: Grid) -> None:
        self.own, self.shape, self.wanted = own, shape[:2], wanted

    @classmethod
    def of(cls, own: Grid, shape: Shape, wanted: Grid, size: Shape) -> "Alignment | None":
        """None if they are the same."""
        if (own.swath or own).crs and (wanted.swath or wanted).crs:
            own, wanted = own.swath or own, wanted.swath or wanted
        elif any(each.centres and each.centres[0].ndim == 2 for each in (own, wanted)):
            return None  # nothing relates degrees to the other's coordinates
        is_same = shape[:2] == size[:2] and own.matches(wanted, size)
        return None if is_same else cls(own, shape, wanted)

    def places(self, area: Area) -> Pair:
        """Its row and column, with fractions, at each wanted pixel. NaN where that is in space."""
        own, wanted, (x, y) = self.own, self.wanted, _centres(self.wanted, area)
        in_space = np.isnan(x + y) if x.shape == y.shape else False
        with np.errstate(invalid="ignore"):
            if own.crs and wanted.crs and own.crs != wanted.crs:
                lon, lat = self._transformers[0].transform(*np.broadcast_arrays(x, y))
                in_space, (x, y) = ~np.isfinite(lon), self._transformers[1].transform(lon, lat)
            slack, found = max(own.slack, wanted.slack), []
            for at in self._located(x, y):
                at = np.where(np.abs(at - np.rint(at)) <= slack, np.rint(at), at)
                found.append(np.where(in_space, np.nan, np.where(np.isfinite(at), at, BEYOND)))
        return found[0], found[1]

    def nearest(self, places: Pair) -> tuple[Pair, np.ndarray]:
        """The indices at those places, and where it has them."""
        rows, columns = (np.floor(np.nan_to_num(at, nan=BEYOND) + 0.5) for at in places)
        kept = np.clip(rows, 0, self.shape[0] - 1), np.clip(columns, 0, self.shape[1] - 1)
        return (kept[0].astype(int), kept[1].astype(int)), (kept[0] == rows) & (kept[1] == columns)

    def _located(self, x: np.ndarray, y: np.ndarray) -> Pair:
        own, crs = self.own, self.own.crs or self.wanted.crs
        if own.centres and own.centres[0].ndim == 2:
            return self._on_swath(_on_sphere(x, y))
        if crs and crs.is_geographic:  # longitudes go round
            along = _centres(own, (slice(0, 1), slice(0, self.shape[1])))[0]
            west = (along.min() + along.max()) / 2 - 180
            x = (x - west) % 360 + west
        if own.centres:
            return _along(own.centres[1], y), _along(own.centres[0], x)
        columns, rows = _applied(~own.transform, x, y)
        return rows - 0.5, columns - 0.5

    def _on_swath(self, points: np.ndarray) -> Pair:
        """From the nearest pixel, one step along the grid's own directions there."""
        tree, indices, slopes = self._swath
        nearest = tree.query(points := np.nan_to_num(points))[1]
        inverse = np.linalg.pinv(slopes[nearest])
        steps = np.einsum("...ij,...j->...i", inverse, offsets := points - tree.data[nearest])
        is_near = np.linalg.norm(offsets, axis=-1) <= np.linalg.norm(slopes[nearest], axis=(-2, -1))
        places = np.where(is_near[..., None], indices[nearest] + steps.clip(-0.51, 0.51), BEYOND)
        return places[..., 0], places[..., 1]

    @cached_property
    def _swath(self) -> tuple[Any, np.ndarray, np.ndarray]:
        from scipy.spatial import KDTree

        points = _on_sphere(*self.own.centres)
        seen, slopes = np.isfinite(points[..., 0]), np.stack(np.gradient(points, axis=(0, 1)), -1)
        return KDTree(points[seen]), np.argwhere(seen), np.nan_to_num(slopes[seen], nan=1e-9)

    @cached_property
    def _transformers(self) -> list[Any]:
        """By way of degrees, which tell a pixel in space from one that this grid cannot see."""
        from pyproj import CRS, Transformer

        wanted, own = CRS(self.wanted.crs.to_wkt()), CRS(self.own.crs.to_wkt())
        require(wanted.geodetic_crs and own.geodetic_crs, "only one of the two lies on the earth.")
        ways = (wanted, wanted.geodetic_crs), (wanted.geodetic_crs, own)
        return [Transformer.from_crs(start, end, always_xy=True) for start, end in ways]


def _centres(grid: Grid, area: Area) -> Pair:
    if not grid.centres:
        rows, columns = np.ogrid[area]
        return _applied(grid.transform, columns + 0.5, rows + 0.5)
    x, y = grid.centres
    return (x[area], y[area]) if x.ndim == 2 else (x[None, area[1]], y[area[0], None])


def _applied(transform: Any, x: np.ndarray, y: np.ndarray) -> Pair:
    """An upright transform keeps a row a row and a column a column, which saves most work."""
    a, b, c, d, e, f = transform[:6]
    return a * x + (b and b * y) + c, (d and d * x) + e * y + f


def _along(centres: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The fractional index among centres in any order."""
    ordered, order = np.unique(centres, return_index=True)
    steps = np.diff(ordered) if len(ordered) > 1 else 1e-3 * (1 + np.abs(ordered))
    ordered = np.r_[ordered[0] - steps[0], ordered, ordered[-1] + steps[-1]]
    ranks = np.interp(at, ordered, np.arange(-1, len(order) + 1))
    nearest = np.rint(np.nan_to_num(ranks)).astype(int).clip(0, len(order) - 1)
    rest = (ranks - nearest) * (1 if order[-1] >= order[0] else -1)
    return np.where(np.abs(rest) <= 0.5, order[nearest] + rest, BEYOND)


def _on_sphere(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    lon, lat = np.radians(np.broadcast_arrays(lon, lat))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)
