"""What a method is given, and the way from its estimate back to the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float64, Int, Shaped

from feature_export.cache import digest
from pltd_jax.data.measurement import Measurement
from pltd_jax.data.shapes import Cube, CubeMask, Image, ImageMask

Stack = Float64[np.ndarray, "height width bands frames"]

# Bands share one scale, which keeps their noise comparable, unless that would leave one with
# less than this much of the unit range.
LEAST_BAND_RANGE = 0.25


@dataclass(frozen=True, eq=False)
class Observation:
    """The observed entries of one image. It holds nothing of what lay in the gaps.

    Methods see `values` and `observed`: three axes, scaled to 0..1, zero in the gaps, and
    without the bands that have no observed entry. Frames of one colour are adjacent bands, in the
    order of their dates.
    """

    data: Image
    known: ImageMask
    outside: ImageMask | None = None  # unknown entries that nobody wants filled
    noisy: bool = False  # the known entries are to be estimated too
    times: tuple[float, ...] | None = None  # days, for the last axis
    reference: "Observation | None" = None  # other images of the place, as the bands of one
    outliers: Int[np.ndarray, " few"] | tuple[()] = ()  # flat indices of values that were set aside
    weights: Image | None = None  # of the known entries
    sensors: tuple["Observation", ...] = ()  # the references that have dates of their own
    measured: Measurement | None = None  # what a fit is given; `data` is then its plain inverse

    @classmethod
    def of(cls, data: Image, known: ImageMask, *args: Any, **kwargs: Any) -> "Observation":
        cleaned = np.array(np.ma.getdata(data), order="C")
        cleaned[~known] = 0
        return cls(cleaned, np.ascontiguousarray(known), *args, **kwargs)

    def without(self, hidden: CubeMask) -> "Observation":
        known = self.known.reshape(*hidden.shape[:2], -1).copy()
        known[..., self.channels] &= ~hidden
        known = known.reshape(self.known.shape)
        return replace(self, data=np.where(known, self.data, 0), known=known)

    @cached_property
    def live_bands(self) -> Bool[np.ndarray, " all_bands"]:
        """Which bands have an observed entry."""
        return self.known.any(axis=0).any(axis=0).reshape(-1)

    @cached_property
    def channels(self) -> Int[np.ndarray, " bands"]:
        """Where each band of `values` lies in the data, with its further axes merged."""
        every = np.arange(self.live_bands.size).reshape(-1, len(self.dates))
        by_date = every[:, np.argsort(self.dates, kind="stable")].ravel()
        return by_date[self.live_bands[by_date]]

    @property
    def bands(self) -> Int[np.ndarray, " bands"]:
        """The data's own band behind each band of `values`."""
        return self.channels // len(self.dates)

    @property
    def frames(self) -> Int[np.ndarray, " bands"]:
        """Likewise its frame, counted in the order of the dates."""
        return np.argsort(np.argsort(self.dates, kind="stable"))[self.channels % len(self.dates)]

    @property
    def days(self) -> Float64[np.ndarray, " bands"]:
        return self.dates[self.channels % len(self.dates)]

    @cached_property
    def observed(self) -> CubeMask:
        return self.as_cube(self.known)

    @property
    def gaps(self) -> CubeMask:
        return ~self.observed if self.outside is None else ~self.as_cube(self.known | self.outside)

    @property
    def set_aside(self) -> CubeMask:
        """The gaps that were outliers."""
        marks = np.zeros(self.known.size, bool)
        marks[list(self.outliers)] = True
        return self.as_cube(marks.reshape(self.known.shape))

    @cached_property
    def values(self) -> Cube:
        low, span = self._scaling
        scaled = (self.as_cube(self.data) - low) / np.where(span > 0, span, 1)
        return np.where(self.observed, scaled, 0).astype(np.float32)

    @cached_property
    def band_means(self) -> Cube:
        """Of the observed values, shaped 1 x 1 x bands."""
        total = self.values.sum(axis=(0, 1), keepdims=True, dtype=np.float64)
        return (total / self.observed.sum(axis=(0, 1))).astype(np.float32)

    @cached_property
    def digest(self) -> str:
        if self.measured:
            return self.measured.digest
        if self.times is None and self.reference is None:
            return digest(self.data, self.known)
        return digest(self.data, self.known, self.times, self.reference and self.reference.digest)

    @cached_property
    def identity(self) -> str:
        """Of all that a result depends on. The digest has only what fills and features see."""
        return digest(
            self.digest,
            self.outside,
            self.noisy,
            self.weights,
            *(each.identity for each in self.sensors),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of `values`."""
        return self.data.shape[0], self.data.shape[1], int(self.live_bands.sum())

    def completed(self, estimate: Cube, dated: Stack | None = None) -> Image:
        """The data with its gaps taken from `estimate`, in its own shape, type and units."""
        image, wanted = self.data.copy(), ~self.known | self.noisy
        filled = self._with_dead_bands(self.in_units(estimate), dated).reshape(image.shape)
        image[wanted] = self._representable(filled[wanted])
        return image

    def deviations(self, scaled: Cube, dated: tuple[Any, Any] | None = None) -> Image:
        """Standard errors in the data's shape and units. `dated` has variances and own shares."""
        stack = self.as_stack(scaled * self.spans)
        live = self.live_bands.reshape(stack.shape[2:])
        if dated is not None:
            stack, live = (
                np.sqrt(dated[0] + dated[1] * stack**2),
                live | live.any(axis=1, keepdims=True),
            )
        if not live.all():
            # Nothing can test a band that was never observed, so it gets the data's own spread.
            stack[..., ~live] = np.nanstd(np.where(self.known, self.data, np.nan))
        return stack.reshape(self.data.shape).astype(np.float32)

    @property
    def lows(self) -> Float64[np.ndarray, " bands"]:
        """What 0 in `values` stands for."""
        return self._scaling[0]

    @property
    def spans(self) -> Float64[np.ndarray, " bands"]:
        """What 1 in `values` stands for."""
        return self._scaling[1]

    @cached_property
    def dates(self) -> Float64[np.ndarray, " frames"]:
        """Frames without dates are evenly spaced."""
        return np.array(self.times or range((*self.data.shape, 1, 1)[3]), float)

    def as_stack(self, cube: Shaped[np.ndarray, "height width bands"]) -> Any:
        """Height x width x bands x frames as the data has them, with zeros in the dead bands."""
        bands = np.zeros((*self.shape[:2], self.live_bands.size), cube.dtype)
        bands[..., self.channels] = cube
        return bands.reshape(*self.shape[:2], -1, len(self.dates))

    def in_units(self, estimate: Cube) -> Stack:
        low, span = self._scaling
        if not self.noisy:
            estimate = np.where(self.observed, self.values, estimate)
        return self.as_stack(estimate * span + low)

    def as_cube(self, array: Image) -> Image:
        merged = array.reshape(*array.shape[:2], -1)
        in_order = np.array_equal(self.channels, np.arange(merged.shape[2]))
        return merged.copy() if in_order else np.take(merged, self.channels, axis=2)

    @cached_property
    def _scaling(self) -> tuple[Float64[np.ndarray, " bands"], Float64[np.ndarray, " bands"]]:
        data = np.where(self.observed, self.as_cube(self.data), np.float32(np.nan))
        # Down the rows first: NumPy is slow where the innermost loop is short.
        low, high = (end.reduce(end.reduce(data)).astype(float) for end in (np.fmin, np.fmax))
        if self.times is not None:  # a cloudy date may show little of its range
            same = self.bands[:, None] == self.bands
            low, high = np.where(same, low, np.inf).min(1), np.where(same, high, -np.inf).max(1)
        span = high - low
        return low, np.minimum(span.max(), span / LEAST_BAND_RANGE)

    def _with_dead_bands(self, stack: Stack, dated: Stack | None) -> Stack:
        """Estimates unobserved bands from their neighbours: in time, then in the spectrum."""
        stack = stack if dated is None else dated
        if self.live_bands.all():
            return stack
        live = self.live_bands.reshape(stack.shape[2:])
        ever_live = np.logical_or.reduce(live, axis=1)
        if dated is None:
            for band in np.flatnonzero(ever_live).tolist():
                stack[:, :, band] = stack[:, :, band] @ _interpolation(live[band], self.dates)
        across = _interpolation(ever_live, np.arange(len(live)))
        return np.einsum("hwbt,bc->hwct", stack, across, optimize=True)

    def _representable(self, wanted: Float64[np.ndarray, " gaps"]) -> Image:
        """The nearest values that the data's type holds."""
        dtype, seen = self.data.dtype, self.data[self.known]
        if dtype.kind == "f":
            # Data that is never negative, or that lies in 0..1, stays so.
            low = 0.0 if seen.min() >= 0 else float(np.finfo(dtype).min)
            high = 1.0 if low == 0 and seen.max() <= 1 else float(np.finfo(dtype).max)
            wanted = np.clip(wanted, low, high)
        return nearest_of_type(wanted, dtype)


def nearest_of_type(values: Float64[np.ndarray, "..."], dtype: np.dtype[Any]) -> Image:
    """Rounds and saturates where a plain cast would truncate and wrap round."""
    if dtype.kind == "f":
        return values.astype(dtype)
    # Just inside the top, since a float64 rounds the largest 64-bit integers up.
    low, high = np.iinfo(dtype).min, np.nextafter(float(np.iinfo(dtype).max), 0)
    return np.rint(np.clip(values, low, high)).astype(dtype)


def _interpolation(
    live: Bool[np.ndarray, " n"], positions: np.ndarray
) -> Float64[np.ndarray, "n n"]:
    """The matrix that keeps the live entries of a row and joins them with straight lines."""
    known = np.flatnonzero(live)[np.argsort(positions[live])]
    return np.stack(
        [np.interp(positions, positions[known], unit[known]) for unit in np.eye(len(live))]
    )
