"""A sweep's clean images, with their dates, references and given masks."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from feature_export.cache import digest
from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.gaps import check_image, holds_data, mask_for
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, ImageMask, whole
from pltd_jax.errors import InputError, about, require
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.io.inputs.options import Reading
from pltd_jax.sweep.grid import Files, Grid


class Truth(NamedTuple):
    """For scoring only. Entries that the file itself lacks are never observed nor scored."""

    image: Image
    valid: ImageMask
    rgb: tuple[int, int, int]
    digest: str
    times: tuple[float, ...] | None = None  # these two are no secret from a fit
    references: tuple[Scene, ...] = ()


class Images:
    """Reads each image when it is due and keeps the last few, so memory does not grow with them."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._sources = grid, _by_name("images", grid.images)
        self.names = list(self._sources)
        self._masks = {
            name: (sense, mask)
            for sense, masks in (("missing", grid.missing_masks), ("observed", grid.observed_masks))
            for name, mask in _by_name("masks", masks).items()
        }
        self.masks = list(self._masks)
        count = len(grid.missing_masks) + len(grid.observed_masks)
        require(len(self.masks) == count, "two masks have one name; rename one.")
        require(
            len(self.names) == 1 or len(grid.reference) in (0, len(self.names)),
            f"there are {len(self.names)} images, so give as many references, in the same order.",
        )
        self.digests: dict[str, str] = {}
        self.truth = functools.lru_cache(maxsize=4)(self._read)
        self.mask = functools.lru_cache(maxsize=4)(self._read_mask)

    def rates(self, image: str) -> dict[str, float]:
        """The share that each given mask leaves of it."""
        rates = {name: float(self.mask(image, name).mean()) for name in self.masks}
        for name, rate in rates.items():
            require(0 < rate < 1, f"mask '{name}' must hide some of '{image}', and not all of it.")
        return rates

    def _read(self, name: str) -> Truth:
        source, selection = (
            self._sources[name],
            Selection(self._grid.variable, self._grid.band_axis),
        )
        raster = formats.read(source, selection) if isinstance(source, Path) else Raster(source)
        check_image(raster.data)
        data, wavelengths = _without_alpha(whole(raster.data), raster), raster.wavelengths
        if raster.alpha_band is not None:
            wavelengths = wavelengths and tuple(np.delete(wavelengths, raster.alpha_band - 1))
        valid = holds_data(data, () if raster.nodata is None else (raster.nodata,))
        image = np.where(valid, np.ma.getdata(data), 0)
        rgb = rgb_bands(band_count(data.shape), wavelengths)
        with about(f"image '{name}'"):
            scene = self._scene(name)
            for other in scene.references:
                same = np.array_equal(np.squeeze(whole(other.data)), np.squeeze(data), True)
                require(not same, "its reference is the image itself, which no fit may see.")
        truth = Truth(image, valid, rgb, digest(image, valid), scene.times, scene.references)
        if self.digests.setdefault(name, truth.digest) != truth.digest:
            raise InputError(f"image '{name}' changed while the sweep ran.")
        return truth

    def _scene(self, name: str) -> Scene:
        """As `restore` would open it."""
        grid, source = self._grid, self._sources[name]
        own = slice(None) if len(self.names) == 1 else slice(at := self.names.index(name), at + 1)
        given = {"reference": list(grid.reference)[own], "times": grid.times}
        given["reference_times"] = list(grid.reference_times)[own]
        if isinstance(source, Path):
            return open_scene([source], self._reading(**given)).scene
        is_plain = grid.times is None and not grid.reference
        return Scene(source) if is_plain else scene_of(source, **given)[0]

    def _read_mask(self, image: str, name: str) -> ImageMask:
        """True where it leaves the image observed. A file is placed as `restore` would place it."""
        (sense, mask), source = self._masks[name], self._sources[image]
        shape = self.truth(image).image.shape
        if isinstance(mask, Path) and isinstance(source, Path):
            scene, raster, *_ = open_scene(
                [source], self._reading(**{sense: mask}, times=self._grid.times)
            )
            return _without_alpha(np.asarray(scene.observed), raster).reshape(shape)
        with about(f"mask '{name}'"):
            values = formats.open_mask(mask, Selection())[1] if isinstance(mask, Path) else mask
            return mask_for(shape, values) ^ (sense == "missing")

    def _reading(self, **given: Any) -> Reading:
        grid = self._grid
        return Reading(variable=grid.variable, band_axis=grid.band_axis, collar="fill", **given)


def _without_alpha(array: Image, raster: Raster) -> Image:
    if raster.alpha_band is None:
        return array
    return array[:, :, np.arange(array.shape[2]) != raster.alpha_band - 1]


def _by_name(kind: str, files: Files) -> Mapping[str, Path | Image]:
    if isinstance(files, Mapping):
        return files
    paths = {Path(path).expanduser().resolve(): Path(path) for path in files}
    named = {_stem(typed): path for path, typed in paths.items()}
    cause = f"two {kind} have the same stem, which is their name in the results."
    require(len(named) == len(paths), cause)
    return named


def _stem(path: Path) -> str:
    return Path(path.absolute().name.removesuffix(".gz")).stem
