"""A sweep's clean images, and the damage done to them."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feature_export.cache import digest
from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.gaps import check_image, holds_data
from pltd_jax.data.observation import Observation
from pltd_jax.data.patterns import draw_mask, find_pattern
from pltd_jax.data.shapes import Image, ImageMask, whole
from pltd_jax.errors import InputError, require
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.sweep.grid import Case, Grid


class Truth(NamedTuple):
    """For scoring only. Entries that the file itself lacks are never observed nor scored."""

    image: Image
    valid: ImageMask
    rgb: tuple[int, int, int]
    digest: str


class Images:
    """Reads each image when it is due and keeps the last few, so memory does not grow with them."""

    def __init__(self, grid: Grid) -> None:
        self._selection = Selection(grid.variable, grid.band_axis)
        self._sources: Mapping[str, Path | Image]
        if isinstance(grid.images, Mapping):
            self._sources = grid.images
        else:
            paths = {Path(path).expanduser().resolve(): Path(path) for path in grid.images}
            self._sources = {_stem(typed): path for path, typed in paths.items()}
            if len(self._sources) < len(paths):
                raise InputError(
                    "two images have the same stem, which is their name in the results."
                )
        patterns = set(map(find_pattern, grid.patterns))
        self.patterns = {pattern.name: pattern for pattern in patterns}
        require(len(self.patterns) == len(patterns), "two patterns have one name; rename one.")
        self.names = list(self._sources)
        self.digests: dict[str, str] = {}
        self.truth = functools.lru_cache(maxsize=4)(self._read)
        self.observation = functools.lru_cache(maxsize=4)(self._damage)

    def _read(self, name: str) -> Truth:
        source = self._sources[name]
        raster = (
            formats.read(source, self._selection) if isinstance(source, Path) else Raster(source)
        )
        check_image(raster.data)
        data, wavelengths = whole(raster.data), raster.wavelengths
        if raster.alpha_band is not None:
            data = data[:, :, np.arange(data.shape[2]) != raster.alpha_band - 1]
            wavelengths = wavelengths and tuple(np.delete(wavelengths, raster.alpha_band - 1))
        valid = holds_data(data, () if raster.nodata is None else (raster.nodata,))
        image = np.where(valid, np.ma.getdata(data), 0)
        rgb = rgb_bands(band_count(data.shape), wavelengths)
        truth = Truth(image, valid, rgb, digest(image, valid))
        if self.digests.setdefault(name, truth.digest) != truth.digest:
            raise InputError(f"image '{name}' changed while the sweep ran.")
        return truth

    def _damage(self, case: Case) -> Observation:
        truth, pattern = self.truth(case.image), self.patterns[case.pattern]
        mask = draw_mask(pattern, truth.image.shape, case.sampling_rate, case.random_seed)
        if not (known := mask & truth.valid).any():
            raise InputError(
                f"rate {case.sampling_rate} leaves no entry of '{case.image}' observed."
            )
        return Observation.of(truth.image, known)


def _stem(path: Path) -> str:
    return Path(path.absolute().name.removesuffix(".gz")).stem
