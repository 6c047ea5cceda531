"""A user's image, with the state of each entry: observed, to be filled, or left alone."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Shaped

from pltd_jax.data.classes import Band, BandMask, kind_of
from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.gap_shapes import are_lone
from pltd_jax.data.gaps import check_image, holds_data, holds_nodata
from pltd_jax.data.metrics import shown_peak
from pltd_jax.data.possible import Declared, Possible, Tally
from pltd_jax.data.schedule import Schedule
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
    tallies: list[Tally]  # of each quantity, as `Scene.by_quantity` has them
    gap_pixels: int
    lone: bool  # each of those lies beside a clear one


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
    refilled: bool = False  # any of them may turn out to be suspect, and is then replaced
    times: tuple[float, ...] | None = None  # days, one for each index of the last axis
    # Other images on this grid, which are only learned from. One with `times` has its own dates.
    references: tuple["Scene", ...] = ()
    highest: float = math.inf  # that a fill may be, in samples of an odd depth
    codes: Shaped[np.ndarray, " codes"] | None = None  # sorted; if given, a fill is one of them
    declared: tuple[Declared, ...] = ()  # for each band of the data, or one for all
    first_column: int = 0  # which of its file's it begins with, on a world grid
    weights: Windowed | None = None  # float32, shaped like the data: above 0 at each known entry
    schedule: Schedule | None = None  # if only some frames are wanted, or some were added for that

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
        tallies: list[Tally] = []
        pixels, lone = 0, True
        for strip in strips(self.shape):
            patch = self.patch(strip)
            pairs = zip(self.by_quantity(patch.data), self.by_quantity(patch.known), strict=True)
            new = [Tally.of(values[known]) for values, known in pairs]
            tallies = list(map(Tally.joined, zip(tallies, new, strict=True))) if tallies else new
            wanted, known, with_gaps = (
                np.logical_or.reduce(mask, axis=tuple(range(2, mask.ndim)))
                for mask in (patch.wanted, patch.known, patch.gaps)
            )
            rows, starts = np.r_[strip[0]] // CELL, np.arange(0, self.shape[1], CELL)
            for marks, plane in zip(cells, (wanted, known), strict=True):
                np.logical_or.at(marks, rows, np.logical_or.reduceat(plane, starts, axis=1))
            gaps += int(np.count_nonzero(patch.gaps))
            pixels += int(np.count_nonzero(with_gaps))
            live |= patch.known.any(axis=0).any(axis=0)
            lone &= are_lone(with_gaps, known & ~with_gaps)
        for band, tally in zip(self.active_bands, tallies, strict=False):
            own = self._declared(band)
            if own.flags and own.unitless and len(tally.levels) <= len(own.flags):
                raise classes_refused(band + 1)
        if not live.any():
            raise InputError(
                "no entry is observed, so there is nothing to learn from. "
                "Is the mask the wrong way round?"
            )
        return Census(gaps, live, cells[0], cells[1], tallies, pixels, lone)

    def by_quantity(self, array: Image) -> Shaped[np.ndarray, "quantities height width frames"]:
        """A view of a patch's bands. All of a volume, or of a series of one band, is one."""
        is_one = array.ndim == 2 or (array.ndim == 3 and (self.volume or self.times is not None))
        return np.moveaxis(
            array.reshape(*array.shape[:2], 1 if is_one else array.shape[2], -1), 2, 0
        )

    @cached_property
    def possible(self) -> list[Possible]:
        """What the fills of each quantity may be. It is the same for all tiles."""

        def parts(index: int) -> Iterator[tuple[Band, BandMask]]:
            for patch in map(self.patch, strips(self.shape)):
                yield self.by_quantity(patch.data)[index], self.by_quantity(patch.known)[index]

        found, everything = [], Tally.joined(self.census.tallies)
        for index, tally in enumerate(self.census.tallies):
            own = self._declared(self.active_bands[index])
            own = replace(own, ceilings=(*own.ceilings, self.highest))
            possible = Possible.of(tally if tally.total else everything, own, self.nodata)
            is_open = self.codes is None and not self.noisy
            kind = "classes" if own.labels else is_open and kind_of(tally, parts(index))
            codes = tally.levels if kind == "ordered codes" else self.codes
            found.append(replace(possible, codes=codes, are_classes=kind == "classes"))
        return found

    @property
    def peak(self) -> float:
        """What a PSNR of this scene is stated against."""
        return shown_peak(Tally.joined(self.census.tallies).without_outliers().levels)

    @property
    def leaves_entries(self) -> bool:
        """Whether some entries may be neither observed nor gaps."""
        has_flags = any(own.has_flags for own in self.declared)
        return self.outside is not None or has_flags or bool(self.empty_variables)

    @cached_property
    def empty_variables(self) -> list[int]:
        """The bands that stay empty, counted from 0: their neighbours say nothing of them."""
        empty = [band for band in self.active_bands if self._declared(band).variable]
        for strip in strips(self.data.shape):
            if empty:
                known = np.atleast_3d(self._states(strip)[1])
                empty = [band for band in empty if not known[:, :, band].any()]
        return empty

    @property
    def share_to_fill(self) -> float:
        return self.census.gaps / math.prod(self.shape)

    def warning(self) -> str | None:
        """Names the bands that cannot be learned, if there are any."""
        names = [self._declared(band).variable or "" for band in self.empty_variables]
        empty = f"no value of {', '.join(names)} is observed, so it stays empty." if names else ""
        return " ".join(filter(None, [empty, self._dead_bands_warning()])) or None

    def _dead_bands_warning(self) -> str | None:
        live = np.atleast_1d(self.census.live)[
            ..., : self.schedule.given if self.schedule else None
        ].copy()
        live[[self.active_bands.index(band) for band in self.empty_variables]] = True
        if live.all() or not self.census.gaps:
            return None
        if self.times is not None and (dated := np.atleast_2d(live)).any(1).all():
            empty = f"{(~dated.all(axis=0)).sum()} of {dated.shape[1]} dates have"
            return f"{empty} a band with no observed entry, so they are estimated from the others."
        dead = [self.active_bands[index] + 1 for index in np.unique(np.nonzero(~live)[0])]
        where = " in some frames" if live.ndim == 2 else ""
        return f"bands {dead} have no observed entry{where}, so their neighbours are interpolated."

    def outlier_warning(self, values: Mapping[tuple[int, ...], object], more: bool) -> str:
        """`values` are by their places among the active bands."""
        place, value = min(values.items())
        column = (place[1] + self.first_column) % self.shape[1]
        indices = [place[0], column, *(self.active_bands[band] + 1 for band in place[2:3])]
        indices += [frame + 1 for frame in place[3:]]
        names = zip(("row", "column", "band", "frame"), indices, strict=False)
        where = ", ".join(f"{name} {index}" for name, index in names)
        others = f" (and {'at least ' * more}{len(values) - 1} more)" * (len(values) > 1)
        return (
            f"the value {value!s} at {where}{others} lies far outside the other data, so it is "
            "kept as it is and not learned from. Rows and columns count from 0. To have it filled, "
            f"give --nodata={value!s} (nodata= in Python) or mark it with --missing."
        )

    def patch(self, window: Window, data: Image | None = None) -> Patch:
        """`data` is that of the window's pixels, if it has been read already."""
        data, known, gaps = self._states((window[0], window[1]), data)
        if self.empty_variables:
            np.atleast_3d(gaps)[:, :, self.empty_variables] = False
        arrays = [data, known, gaps, gaps | (known & (self.noisy or self.refilled))]
        if self.kept_bands:
            arrays = [array[:, :, self.active_bands] for array in arrays]
        return Patch(*(array[:, :, *window[2:]] for array in arrays))

    @cached_property
    def _largest_weight(self) -> float:
        return max(
            float(self.weights[strip].max(where=self._states(strip)[1], initial=0))  # type: ignore[index]
            for strip in strips(self.data.shape)
        )

    def weights_in(self, window: Window) -> Any:
        """As shares of the largest, so that they mean the same in every tile."""
        if self.weights is None:
            return None
        weights = self.weights[window[0], window[1]] / self._largest_weight
        return (weights[:, :, self.active_bands] if self.kept_bands else weights)[:, :, *window[2:]]

    def delivered(self, array: Image) -> Image:
        """The wanted frames of an array that has all the scene's."""
        return array[..., self.schedule.frames] if self.schedule else array

    def _states(
        self, area: tuple[slice, slice], data: Image | None = None
    ) -> tuple[Image, ImageMask, ImageMask]:
        """The values, and which are known and which are gaps. A flag is neither, unless named."""
        data = self.data[area] if data is None else data
        plain, known = np.ma.getdata(data), holds_data(data, self.nodata)
        observed = np.True_ if self.observed is None else self.observed[area]
        inside = np.True_ if self.outside is None else ~self.outside[area]
        if self.weights is not None:
            weights = self.weights[area]
            _check_weights(weights[known & observed & inside])
            observed = observed & (weights != 0)
        if any(own.has_flags for own in self.declared):
            bands = enumerate(np.moveaxis(np.atleast_3d(plain), 2, 0))
            flagged = np.stack([self._declared(band).flagged(each) for band, each in bands], 2)
            unnamed = observed & ~holds_nodata(plain, self.nodata)
            inside = inside & ~(flagged.reshape(plain.shape) & unnamed)
        known &= observed
        return plain, known & inside, ~known & inside

    def _declared(self, band: int) -> Declared:
        return self.declared[band % len(self.declared)] if self.declared else Declared()


def _check_weights(weights: Shaped[np.ndarray, " observed"]) -> None:
    if (wrong := weights[~(np.isfinite(weights) & (weights >= 0))]).size:
        raise InputError(
            f"an observed entry has the weight {wrong[0]:g}, but weights must be finite and not "
            "below zero. A weight of 0 makes an entry a gap."
        )


def classes_refused(band: int) -> InputError:
    return InputError(
        f"band {band} holds classes, flags or labels, which cannot be interpolated. Among other "
        "bands, name it in --keep_bands."
    )
