"""Which stored values are data, and how a filled value stays among them."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

import numpy as np
from jaxtyping import Bool

from pltd_jax.data.gaps import holds_data, nodata_from
from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.possible import Declared, Values, nearest_valid
from pltd_jax.io.formats.limits import UNLIMITED, stored_limits

MARKERS = ("_FillValue", "missing_value", "nodata")
LIMITS = ("valid_range", "valid_min", "valid_max")
NETCDF_UNWRITTEN = 9.969209968386869e36  # what floats hold that were never written
UNITLESS = ("1", "", "none", "n/a", "unitless", "dimensionless")
LABELS = r"ids?|identifiers?|(class|code|label|flag)(e?s)?|categor(y|ies|ical)"  # as units
KEYS = ("Key", "key", "mask_meanings", "flag_meanings")  # texts such as "237=lake, 250=cloud"
# The meanings of flags that stand for a value which was not seen.
UNSEEN = r"(?i)missing|fill|no.?(data|decision)|cloud(?!.?free)|night|saturated|unusable|trim"


@dataclass(frozen=True)
class Packing:
    dtype: np.dtype[Any]
    markers: tuple[float, ...] = ()  # the values that mark gaps
    low: float = -math.inf  # values beyond these two are gaps too
    high: float = math.inf
    scale: float = 1.0
    offset: float = 0.0
    unwritten: tuple[float, ...] = (NETCDF_UNWRITTEN,)  # gaps too, though the file names none
    declared: Declared = field(default_factory=Declared)

    @classmethod
    def of(
        cls,
        stored: np.dtype[Any],
        attributes: Mapping[Any, Any],
        sample: Callable[[], Values] | None = None,
        in_netcdf: bool = False,
    ) -> "Packing":
        """From a variable's CF attributes. `sample` gives stored values, if those leave doubt."""
        dtype = stored.newbyteorder("=")
        if dtype.kind in "iu" and "_Unsigned" in attributes:
            is_unsigned = str(attributes["_Unsigned"]).lower() == "true"
            dtype = np.dtype(f"{'u' if is_unsigned else 'i'}{dtype.itemsize}")

        def numbers(name: str) -> list[Any]:
            values = np.ravel(attributes.get(name, ()))
            if values.dtype.kind == "U":  # against the convention, but common
                with suppress(ValueError):
                    words = re.findall(r"[^\s,{}\[\]]+", " ".join(values))
                    values = np.array([nodata_from(word) for word in words])
            if values.dtype.kind in "iu" and dtype.kind != stored.kind:
                values = values.astype(dtype)  # they have the wrong sign, like the data
            return list(values) if values.dtype.kind in "iuf" else []

        scale = float([*numbers("scale_factor"), 1][0]) or 1.0
        offset = float([*numbers("add_offset"), 0][0])
        given = numbers("valid_range") or [
            *(numbers("valid_min") or [np.float64(-math.inf)]),
            *(numbers("valid_max") or [np.float64(math.inf)]),
        ]
        if len(given) != 2 or np.isnan(given).any():
            said = UNLIMITED
        elif dtype.kind in "iu" and (scale, offset) != (1, 0):
            values = sample and (lambda: sample().astype(dtype))
            said = stored_limits(given, dtype, scale, offset, values)
        else:
            said = min(given).item(), max(given).item()
        # Whole limits on plain floats may be left over from a packing that has been undone.
        is_plain = dtype.kind == "f" and "scale_factor" not in attributes
        is_stale = is_plain and all(each.dtype.kind != "f" for each in given if np.isfinite(each))
        low, high = UNLIMITED if is_stale else said
        markers = tuple(dict.fromkeys(each.item() for name in MARKERS for each in numbers(name)))
        has_default = in_netcdf and "_FillValue" not in attributes and dtype.kind == stored.kind
        unwritten = tuple(each for each in _unwritten(dtype, has_default) if each not in said)
        flags = tuple(
            flag
            for flag, meaning in _flags(attributes, numbers("flag_values"), low, high).items()
            if flag not in markers and (low <= flag <= high or not re.search(UNSEEN, meaning))
        )
        units = str(attributes.get("units", "")).strip().lower()
        full = 100 if units in ("%", "percent") else 1
        bottom, zero, top = sorted((each - offset) / scale for each in (-full, 0, full))
        labels = bool(re.fullmatch(LABELS, units))
        declared = Declared(
            floors=(said[0], bottom, zero),
            ceilings=(said[1], zero, top),
            markers=(*markers, *unwritten),
            flags=flags,
            unitless=labels or units in UNITLESS,
            labels=labels,
        )
        return cls(dtype, markers, low, high, scale, offset, unwritten, declared)

    @property
    def nodata(self) -> float | None:
        return self.markers[0] if self.markers else None

    def valid(self, values: Values) -> Bool[np.ndarray, "*shape"]:
        inside = (values >= self.low) & (values <= self.high)
        return holds_data(values, (*self.markers, *self.unwritten)) & inside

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
        exact = np.clip(plain[wrong].astype(np.float64), self.low, self.high)
        stored[wrong] = nearest_valid(exact, self.dtype, self.valid, len(self.markers) + 1)
        return np.ma.masked_array(stored, mask)


def _flags(
    attributes: Mapping[Any, Any], values: list[Any], low: float, high: float
) -> dict[float, str]:
    """With their meanings. MODIS and VIIRS list theirs in a text, beside the valid values."""
    key = ", ".join(str(attributes.get(name, "")) for name in KEYS)
    listed = {int(code): text for code, text in re.findall(r"(?<![\d.-])(\d+) ?=([^,;]+)", key)}
    meanings = chain(str(attributes.get("flag_meanings", "")).split(), repeat(""))
    beyond = {code: text for code, text in listed.items() if not low <= code <= high}
    return dict(zip((value.item() for value in values), meanings, strict=False)) | beyond


def _unwritten(dtype: np.dtype[Any], has_default: bool) -> tuple[float, ...]:
    """NetCDF's default fill value. That of floats is never data, and bytes have none."""
    if dtype.kind == "f":
        return (NETCDF_UNWRITTEN,)
    if not has_default or dtype.itemsize == 1:
        return ()
    is_long, limits = dtype.itemsize == 8, np.iinfo(dtype)
    return (limits.max - is_long if dtype.kind == "u" else limits.min + 1 + is_long,)
