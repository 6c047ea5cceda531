"""A user's image, with the state of each entry: observed, to be filled, or left alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Shaped

from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.gaps import check_image, holds_data
from pltd_jax.data.shapes import Image, ImageMask, Window, Windowed, strips
from pltd_jax.errors import InputError

CELL = 8


class Patch(NamedTuple):
    """A window of a scene, without its kept bands."""

    data: Image
    known: ImageMask
    gaps: ImageMask  # the entries to fill
    wanted: ImageMask  # those to estimate: of a noisy scene, the known ones too


class Census(NamedTuple):
    gaps: int
    live: Bool[np.ndarray, "*rest"]  # which bands and frames have an observed entry
    wanted: Bool[np.ndarray, "rows columns"]  # which cells of CELL pixels have an entry to estimate
    clear: Bool[np.ndarray, "rows columns"]  # and which have an observed one


@dataclass(frozen=True, eq=False)
class Scene:
    """The masks have the data's shape. Entries that are `outside` are neither filled nor used."""

    data: Windowed
    observed: ImageMask | None = None
    outside: ImageMask | None = None
    nodata: tuple[float, ...] = ()  # the values that mark gaps
    kept_bands: tuple[int, ...] = ()  # copied through; counted from 1
    wavelengths: tuple[float, ...] | None = None  # nanometres
    volume: bool = False  # the third axis is space, not a spectrum
    noisy: bool = False  # the observed entries are to be denoised
    times: tuple[float, ...] | None = None  # days, one for each index of the last axis
    references: tuple["Scene", ...] = ()  # other images on this grid, which are only learned from
    highest: float = math.inf  # that a fill may be, in samples of an odd depth
    codes: Shaped[np.ndarray, " codes"] | None = None  # sorted; if given, a fill is one of them

    def __post_init__(self) -> None:
        check_image(self.data)
        bands = band_count(self.data.shape)
        if not set(self.kept_bands) < set(range(1, bands + 1)):
            raise InputError(
                f"cannot keep bands {self.kept_bands} of {bands}: "
                "count them from 1, and leave one to restore."
            )

    @cached_property
    def active_bands(self) -> list[int]:
        """The bands to restore, counted from 0."""
        return [
            band for band in range(band_count(self.data.shape)) if band + 1 not in self.kept_bands
        ]

    @property
    def rgb(self) -> tuple[int, int, int]:
        """Red, green and blue among the active bands, counted from 1."""
        active, wavelengths = self.active_bands, self.wavelengths
        return rgb_bands(len(active), wavelengths and [wavelengths[band] for band in active])

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the kept bands."""
        shape = self.data.shape
        return (*shape[:2], len(self.active_bands), *shape[3:]) if self.kept_bands else shape

    @cached_property
    def census(self) -> Census:
        """Reads the whole scene once, and refuses one with nothing observed."""
        gaps, live = 0, np.zeros(self.shape[2:], bool)
        cells = np.zeros((2, *(-(-size // CELL) for size in self.shape[:2])), bool)
        for strip in strips(self.shape):
            patch = self.patch(strip)
            rows = np.arange(strip[0].start, strip[0].stop) // CELL
            for marks, mask in zip(cells, (patch.wanted, patch.known), strict=True):
                by_row, per_cell = mask.reshape(len(rows), -1), CELL * math.prod(mask.shape[2:])
                starts = np.arange(0, by_row.shape[1], per_cell)
                np.logical_or.at(marks, rows, np.logical_or.reduceat(by_row, starts, axis=1))
            gaps, live = gaps + int(patch.gaps.sum()), live | patch.known.any(axis=(0, 1))
        if not live.any():
            raise InputError(
                "no entry is observed, so there is nothing to learn from. "
                "Is the mask the wrong way round?"
            )
        return Census(gaps, live, *cells)

    @property
    def share_to_fill(self) -> float:
        return self.census.gaps / math.prod(self.shape)

    def warning(self) -> str | None:
        """Names the bands that cannot be learned, if there are any."""
        live = np.atleast_1d(self.census.live)
        if live.all() or not self.census.gaps:
            return None
        if self.times is not None and (dated := live.reshape(-1, len(self.times))).any(1).all():
            empty = f"{(~dated.all(axis=0)).sum()} of {len(self.times)} dates have"
            return f"{empty} a band with no observed entry, so they are estimated from the others."
        dead = [self.active_bands[index] + 1 for index in np.unique(np.nonzero(~live)[0])]
        where = " in some frames" if live.ndim == 2 else ""
        return f"bands {dead} have no observed entry{where}, so their neighbours are interpolated."

    def outlier_warning(self, values: Mapping[tuple[int, ...], object], more: bool) -> str:
        """`values` are by their places among the active bands."""
        place, value = min(values.items())
        indices = [*place[:2], *(self.active_bands[band] + 1 for band in place[2:3])]
        indices += [frame + 1 for frame in place[3:]]
        names = zip(("row", "column", "band", "frame"), indices, strict=False)
        where = ", ".join(f"{name} {index}" for name, index in names)
        others = f" (and {'at least ' * more}{len(values) - 1} more)" * (len(values) > 1)
        return (
            f"the value {value!s} at {where}{others} lies far outside the other data, so it is "
            "kept as it is and not learned from. Rows and columns count from 0. To have it filled, "
            f"give --nodata={value!s} (nodata= in Python) or mark it with --missing."
        )

    def patch(self, window: Window) -> Patch:
        area = window[0], window[1]
        data = self.data[area]
        known = holds_data(data, self.nodata)
        if self.observed is not None:
            known &= self.observed[area]
        inside = True if self.outside is None else ~self.outside[area]
        arrays = [
            np.ma.getdata(data),
            known & inside,
            ~known & inside,
            (~known | self.noisy) & inside,
        ]
        if self.kept_bands:
            arrays = [array[:, :, self.active_bands] for array in arrays]
        return Patch(*(array[:, :, *window[2:]] for array in arrays))
