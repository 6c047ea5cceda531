"""A restored scene, blended from its tiles one window at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pltd_jax.data.classes import nearest_observed
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, ImageMask, Window
from pltd_jax.restoring.store import RestoredTile
from pltd_jax.restoring.tiles import Tile, blend_weights


@dataclass(frozen=True)
class _Tiled:
    """Windowed like the scene's data."""

    scene: Scene
    tiles: Sequence[Tile]
    restored: Callable[[int], RestoredTile]  # by index; covers that tile's context

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scene.data.shape

    def suspect(self, window: Window) -> ImageMask:
        """What any tile distrusts."""
        marks = np.zeros([span.stop - span.start for span in window], bool)
        for index, tile, shared in _overlaps(self.tiles, window):
            if (own := self.restored(index).suspect).size:
                marks[_within(shared, window)] |= own[_within(shared, tile.context)]
        return marks

    def replaced(self, window: Window, data: Image | None = None) -> ImageMask:
        patch = self.scene.patch(window, data)
        return (
            patch.gaps | self.suspect(window)
            if self.scene.refilled and not self.scene.noisy
            else patch.wanted
        )

    def _with_kept_bands(self, active: Image) -> Image:
        if not self.scene.kept_bands:
            return active
        image = np.zeros((*active.shape[:2], *self.shape[2:]), active.dtype)
        image[:, :, self.scene.active_bands] = active
        return image


class Suspects(_Tiled):
    """True at the observed entries that were not learned from."""

    dtype = np.dtype(bool)

    def __getitem__(self, area: tuple[slice, slice], /) -> Image:
        return self._with_kept_bands(self.suspect(_window(area, self.scene)))


class Mosaic(_Tiled):
    """Equal to the scene's data, except in the gaps."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scene.data.dtype

    def __getitem__(self, area: tuple[slice, slice], /) -> Image:
        scene = self.scene
        window = _window(area, scene)
        wanted = self.replaced(window, image := scene.data[area])
        blended = _blend(self.tiles, lambda index: self.restored(index).image, window)
        filled = np.zeros(wanted.shape, self.dtype)
        quantities = map(scene.by_quantity, (wanted, blended, filled))
        for index, (where, exact, values) in enumerate(zip(*quantities, strict=True)):
            if (possible := scene.possible[index]).are_classes:
                values[where] = self._classes(index, window)[where]
            else:
                values[where] = possible.nearest(exact[where], self.dtype)
        image = image.copy()
        bands = np.s_[:, :, scene.active_bands] if scene.kept_bands else ...
        restored = image[bands]
        restored[wanted] = filled[wanted]  # in a masked array this unmasks them, and no others
        image[bands] = restored
        return image

    def _classes(self, index: int, window: Window) -> Image:
        """One quantity, with the nearest observed class in its gaps."""
        scene = self.scene
        image = np.zeros([span.stop - span.start for span in window], self.dtype)
        for _, tile, shared in _overlaps(self.tiles, window):
            patch = scene.patch(tile.context)
            values = np.array(patch.data, order="C")
            own = scene.by_quantity(values)[index]
            own[:] = nearest_observed(own, scene.by_quantity(patch.known)[index])
            image[_within(shared, window)] = values[_within(shared, tile.context)]
        return scene.by_quantity(image)[index]


class ErrorMosaic(_Tiled):
    """The standard errors of a Mosaic: zero wherever that is the scene's own data."""

    dtype = np.dtype(np.float32)

    def __getitem__(self, area: tuple[slice, slice], /) -> Image:
        return self._with_kept_bands(self.of_active_bands(area))

    def of_active_bands(self, area: tuple[slice, slice]) -> Image:
        window = _window(area, self.scene)
        blended = _blend(self.tiles, lambda index: self.restored(index).deviations, window)
        return np.where(self.replaced(window), blended, 0).astype(self.dtype)


def _window(area: tuple[slice, slice], scene: Scene) -> Window:
    spans = (*area, slice(None), slice(None))
    return tuple(slice(*spans[axis].indices(size)[:2]) for axis, size in enumerate(scene.shape))


def _blend(tiles: Sequence[Tile], values_of: Callable[[int], Image], window: Window) -> np.ndarray:
    mean, total = np.zeros((2, *(span.stop - span.start for span in window)))
    for index, tile, shared in _overlaps(tiles, window):
        here = _within(shared, window)
        weight = blend_weights(tile.window)[_within(shared, tile.window)]
        values = values_of(index)[_within(shared, tile.context)]
        # A running mean, which is exact where one tile stands alone.
        total[here] += weight
        mean[here] += (values - mean[here]) * (weight / total[here])
    return mean


def _overlaps(tiles: Sequence[Tile], window: Window) -> Iterator[tuple[int, Tile, Window]]:
    for index, tile in enumerate(tiles):
        shared = tuple(map(_intersection, window, tile.window))
        if all(span.start < span.stop for span in shared):
            yield index, tile, shared


def _intersection(first: slice, second: slice) -> slice:
    return slice(max(first.start, second.start), min(first.stop, second.stop))


def _within(inner: Window, outer: Window) -> Window:
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(part.start - full.start, part.stop - full.start) for part, full in pairs)
