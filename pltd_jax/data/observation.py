"""What a method is given, and the way from its estimate back to the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float64

from feature_export.cache import digest
from pltd_jax.data.shapes import Cube, CubeMask, Image, ImageMask

# Bands share one scale, which keeps their noise comparable, unless that would leave one with
# less than this much of the unit range.
LEAST_BAND_RANGE = 0.25


@dataclass(frozen=True, eq=False)
class Observation:
    """The observed entries of one image. It holds nothing of what lay in the gaps.

    Methods see `values` and `observed`: three axes, scaled to 0..1, zero in the gaps, and
    without the bands that have no observed entry. Frames of one colour are adjacent bands.
    """

    data: Image
    known: ImageMask
    outside: ImageMask | None = None  # unknown entries that nobody wants filled
    noisy: bool = False  # the known entries are to be estimated too

    @classmethod
    def of(
        cls, data: Image, known: ImageMask, outside: ImageMask | None = None, noisy: bool = False
    ) -> "Observation":
        cleaned = np.array(np.ma.getdata(data), order="C")
        cleaned[~known] = 0
        return cls(cleaned, np.ascontiguousarray(known), outside, noisy)

    def without(self, hidden: CubeMask) -> "Observation":
        known = self.known.reshape(*hidden.shape[:2], -1).copy()
        known[..., self.live_bands] &= ~hidden
        return self.of(self.data, known.reshape(self.known.shape), self.outside, self.noisy)

    @cached_property
    def live_bands(self) -> Bool[np.ndarray, " all_bands"]:
        """Which bands have an observed entry."""
        return self.known.any(axis=(0, 1)).reshape(-1)

    @cached_property
    def observed(self) -> CubeMask:
        return self._live(self.known)

    @property
    def gaps(self) -> CubeMask:
        return ~self.observed if self.outside is None else ~self._live(self.known | self.outside)

    @cached_property
    def values(self) -> Cube:
        low, span = self._scaling
        scaled = (self._live(self.data) - low) / np.where(span > 0, span, 1)
        return np.where(self.observed, scaled, 0).astype(np.float32)

    @cached_property
    def band_means(self) -> Cube:
        """Of the observed values, shaped 1 x 1 x bands."""
        total = self.values.sum(axis=(0, 1), keepdims=True, dtype=np.float64)
        return (total / self.observed.sum(axis=(0, 1))).astype(np.float32)

    @cached_property
    def digest(self) -> str:
        return digest(self.data, self.known)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of `values`."""
        return self.data.shape[0], self.data.shape[1], int(self.live_bands.sum())

    def completed(self, estimate: Cube) -> Image:
        """The data with its gaps taken from `estimate`, in its own shape, type and units."""
        low, span = self._scaling
        if not self.noisy:
            estimate = np.where(self.observed, self.values, estimate)
        image, wanted = self.data.copy(), ~self.known | self.noisy
        image[wanted] = self._representable(self._as_image(estimate * span + low)[wanted])
        return image

    def deviations(self, scaled: Cube) -> Image:
        """Standard errors in the data's shape and units."""
        image = self._as_image(scaled * self.spans)
        if not self.live_bands.all():  # nothing can test those, so they get the data's own spread
            spread = np.nanstd(np.where(self.known, self.data, np.nan))
            image.reshape(*self.shape[:2], -1)[..., ~self.live_bands] = spread
        return image.astype(np.float32)

    @property
    def spans(self) -> Float64[np.ndarray, " bands"]:
        """What 1 in `values` stands for."""
        return self._scaling[1]

    def _as_image(self, cube: Float64[np.ndarray, "height width bands"]) -> Image:
        bands = np.zeros((*self.shape[:2], self.live_bands.size))
        bands[..., self.live_bands] = cube
        return np.ascontiguousarray(self._with_dead_bands(bands.reshape(self.data.shape)))

    def _live(self, array: Image) -> Image:
        return np.compress(self.live_bands, array.reshape(*array.shape[:2], -1), axis=2)

    @cached_property
    def _scaling(self) -> tuple[Float64[np.ndarray, " bands"], Float64[np.ndarray, " bands"]]:
        data = self._live(self.data).astype(np.float64)
        low = data.min(axis=(0, 1), where=self.observed, initial=np.inf)
        span = data.max(axis=(0, 1), where=self.observed, initial=-np.inf) - low
        return low, np.minimum(span.max(), span / LEAST_BAND_RANGE)

    def _with_dead_bands(self, image: Image) -> Image:
        """Interpolates unobserved bands from their neighbours: in time, then in the spectrum."""
        if self.live_bands.all():
            return image
        stack = image.reshape(*image.shape[:2], image.shape[2], -1)
        live = self.live_bands.reshape(stack.shape[2:])
        ever_live = np.logical_or.reduce(live, axis=1)
        for band in np.flatnonzero(ever_live):
            stack[:, :, band] = stack[:, :, band] @ _interpolation(live[band])
        across = np.einsum("hwbt,bc->hwct", stack, _interpolation(ever_live), optimize=True)
        return across.reshape(image.shape)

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


def _interpolation(live: Bool[np.ndarray, " n"]) -> Float64[np.ndarray, "n n"]:
    """The matrix that keeps the live entries of a row and joins them with straight lines."""
    positions = np.arange(len(live))
    return np.stack(
        [np.interp(positions, positions[live], unit[live]) for unit in np.eye(len(live))]
    )
