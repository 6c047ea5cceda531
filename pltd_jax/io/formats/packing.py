"""Which stored values are data, and how a filled value stays among them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Shaped

from pltd_jax.data.gaps import holds_data, nodata_from
from pltd_jax.data.observation import nearest_of_type

Values = Shaped[np.ndarray, "*shape"]

MARKERS = ("_FillValue", "missing_value", "nodata")
NETCDF_UNWRITTEN = 9.969209968386869e36  # what floats hold that were never written


@dataclass(frozen=True)
class Packing:
    dtype: np.dtype[Any]
    markers: tuple[float, ...] = ()  # the values that mark gaps
    low: float = -math.inf  # values beyond these two are gaps too
    high: float = math.inf
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, stored: np.dtype[Any], attributes: Mapping[Any, Any]) -> "Packing":
        """From a variable's CF attributes."""
        dtype = stored.newbyteorder("=")
        if dtype.kind in "iu" and "_Unsigned" in attributes:
            is_unsigned = str(attributes["_Unsigned"]).lower() == "true"
            dtype = np.dtype(f"{'u' if is_unsigned else 'i'}{dtype.itemsize}")

        def numbers(name: str) -> list[Any]:
            values = np.ravel(attributes.get(name, ()))
            if values.dtype.kind in "iu" and dtype.kind != stored.kind:
                values = values.astype(dtype)  # they have the wrong sign, like the data
            if values.dtype.kind == "U":  # against the convention, but common
                with suppress(ValueError):
                    return [nodata_from(text) for text in values.tolist()]
            return values.tolist() if values.dtype.kind in "iuf" else []

        scale, offset = [*numbers("scale_factor"), 1.0][0], [*numbers("add_offset"), 0.0][0]

        def as_stored(limit: float) -> float:
            is_physical = isinstance(limit, float) and dtype.kind != "f" and math.isfinite(limit)
            return round((limit - offset) / scale) if is_physical else limit

        limits = numbers("valid_range") or [
            *(numbers("valid_min") or [-math.inf]),
            *(numbers("valid_max") or [math.inf]),
        ]
        # Whole limits on plain floats are left over from a packing that has been undone.
        is_plain = dtype.kind == "f" and "scale_factor" not in attributes
        if len(limits) != 2 or (is_plain and any(isinstance(limit, int) for limit in limits)):
            limits = [-math.inf, math.inf]
        low, high = sorted(map(as_stored, limits))
        markers = dict.fromkeys(value for name in MARKERS for value in numbers(name))
        return cls(dtype, tuple(markers), low, high, scale, offset)

    @property
    def nodata(self) -> float | None:
        return self.markers[0] if self.markers else None

    def valid(self, values: Values) -> Bool[np.ndarray, "*shape"]:
        inside = (values >= self.low) & (values <= self.high)
        return holds_data(values, (*self.markers, NETCDF_UNWRITTEN)) & inside

    def masked(self, stored: Values) -> Values:
        """The values as they are meant, with the gaps masked."""
        values = stored.astype(self.dtype, copy=False)
        return np.ma.masked_array(values, ~self.valid(values))

    def storable(self, values: Values) -> Values:
        """In this type. Of a masked array, no entry that is shown will read back as a gap."""
        plain = np.ma.getdata(values)
        stored = plain.copy() if plain.dtype == self.dtype else nearest_of_type(plain, self.dtype)
        if not np.ma.isMaskedArray(values):
            return stored
        mask = np.ma.getmaskarray(values)
        wrong = ~mask & np.isfinite(stored) & ~self.valid(stored)
        stored[wrong] = self._nearest_valid(plain[wrong].astype(np.float64))
        return np.ma.masked_array(stored, mask)

    def _nearest_valid(self, exact: Shaped[np.ndarray, " n"]) -> Shaped[np.ndarray, " n"]:
        below = above = nearest_of_type(np.clip(exact, self.low, self.high), self.dtype)
        tried = [below]
        for _ in self.markers:
            if self.dtype.kind == "f":
                below, above = np.nextafter(below, -np.inf), np.nextafter(above, np.inf)
            else:
                below, above = below - 1, above + 1  # one that wraps round is never the nearest
            tried += [above, below]
        near = np.stack(tried)
        distances = np.where(self.valid(near), np.abs(near - exact), np.inf)
        return np.take_along_axis(near, distances.argmin(axis=0)[None], axis=0)[0]
