"""A restored scene, blended from its tiles one window at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pltd_jax.data.gaps import holds_nodata
from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Window
from pltd_jax.restoring.tiles import Tile, blend_weights


@dataclass(frozen=True)
class Mosaic:
    """Windowed like the scene's data, and equal to it except in the gaps."""

    scene: Scene
    tiles: Sequence[Tile]
    restored_tile: Callable[[int], Image]  # by index; covers that tile's context

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scene.data.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scene.data.dtype

    def __getitem__(self, area: tuple[slice, slice], /) -> Image:
        scene = self.scene
        window = (*area, *(slice(0, size) for size in scene.shape[2:]))
        wanted = scene.patch(window).wanted
        blended = np.minimum(_blend(self.tiles, self.restored_tile, window, wanted), scene.highest)
        if scene.codes is None:
            filled = _off_nodata(nearest_of_type(blended, self.dtype), blended, scene.nodata)
        else:
            filled = scene.codes[
                np.searchsorted(scene.codes[:-1] / 2 + scene.codes[1:] / 2, blended)
            ]
        image = scene.data[area].copy()
        bands = np.s_[:, :, scene.active_bands] if scene.kept_bands else ...
        restored = image[bands]
        restored[wanted] = filled  # in a masked array this unmasks them, and no others
        image[bands] = restored
        return image


@dataclass(frozen=True)
class ErrorMosaic:
    """The standard errors of a Mosaic: zero wherever that is the scene's own data."""

    scene: Scene
    tiles: Sequence[Tile]
    tile_deviations: Callable[[int], Image]
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scene.data.shape

    def __getitem__(self, area: tuple[slice, slice], /) -> Image:
        active = self.of_active_bands(area)
        if not self.scene.kept_bands:
            return active
        image = np.zeros((*active.shape[:2], *self.shape[2:]), self.dtype)
        image[:, :, self.scene.active_bands] = active
        return image

    def of_active_bands(self, area: tuple[slice, slice]) -> Image:
        window = (*area, *(slice(0, size) for size in self.scene.shape[2:]))
        wanted = self.scene.patch(window).wanted
        deviations = np.zeros(wanted.shape, self.dtype)
        deviations[wanted] = _blend(self.tiles, self.tile_deviations, window, wanted)
        return deviations


def _blend(
    tiles: Sequence[Tile], values_of: Callable[[int], Image], window: Window, wanted: np.ndarray
) -> np.ndarray:
    mean, total = np.zeros(wanted.shape), np.zeros(wanted.shape)
    for index, tile in enumerate(tiles):
        shared = tuple(map(_intersection, window, tile.window))
        if all(span.start < span.stop for span in shared):
            here = _within(shared, window)
            weight = blend_weights(tile.window)[_within(shared, tile.window)]
            values = values_of(index)[_within(shared, tile.context)]
            # A running mean, which is exact where one tile stands alone.
            total[here] += weight
            mean[here] += (values - mean[here]) * (weight / total[here])
    return mean[wanted]


def _intersection(first: slice, second: slice) -> slice:
    return slice(max(first.start, second.start), min(first.stop, second.stop))


def _within(inner: Window, outer: Window) -> Window:
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(part.start - full.start, part.stop - full.start) for part, full in pairs)


def _off_nodata(values: Image, exact: np.ndarray, nodata: tuple[float, ...]) -> Image:
    """Moves values that would read back as nodata to the next one that the type holds."""
    clashes = holds_nodata(values, nodata)
    if clashes.any():
        floats = values.dtype.kind == "f"
        top = np.finfo(values.dtype).max if floats else np.iinfo(values.dtype).max
        bottom = np.finfo(values.dtype).min if floats else np.iinfo(values.dtype).min
        clashing = values[clashes]
        up = ((exact[clashes] >= clashing) & (clashing < top)) | (clashing == bottom)
        if floats:
            values[clashes] = np.nextafter(clashing, np.where(up, top, bottom))
        else:
            values[clashes] = np.where(up, clashing + 1, clashing - 1)
    return values
