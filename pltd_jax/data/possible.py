"""The values that a fill may take, from what a band declares and from what it holds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float64, Int, Shaped

from pltd_jax.data.gaps import holds_nodata
from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.outliers import undeclared_nodata

Values = Shaped[np.ndarray, "*shape"]

KEPT_LEVELS = 64  # at each end of a tally
PILE = 0.05  # the share of a band that makes a pile, however common the next value is


@dataclass(frozen=True)
class Declared:
    """What is said of one band, in the values that the scene holds."""

    floors: tuple[float, ...] = (-1, 0)  # each binds the fills if the observed values keep to it
    ceilings: tuple[float, ...] = (0, 1)
    markers: tuple[float, ...] = ()  # would read back as gaps
    flags: tuple[float, ...] = ()  # codes among the amounts, such as land
    valid: tuple[float, float] | None = None  # if given, all values beyond it are flags too
    slack: float = 0  # by which unpacking may have moved a flag or a limit
    unitless: bool = False  # so that its flags may be all that it holds
    labels: bool = False  # its values name things
    variable: str | None = None  # its name, if its neighbours are other quantities

    @property
    def has_flags(self) -> bool:
        return bool(self.flags or self.valid)

    def flagged(self, values: Values) -> Bool[np.ndarray, "*shape"]:
        found = holds_nodata(values, self.flags)
        for flag in self.flags if self.slack else ():
            found |= np.abs(values - flag) <= self.slack
        if self.valid:
            found |= np.isfinite(values) & ((values < self.valid[0]) | (values > self.valid[1]))
        return found


class DeclaredArray(np.ma.MaskedArray):
    """An image that brings with it what is said of its bands."""

    declared: tuple[Declared, ...] = ()


class Tally(NamedTuple):
    """A band's lowest and highest distinct values, and how often each is observed."""

    levels: Shaped[np.ndarray, " levels"]
    counts: Int[np.ndarray, " levels"]
    total: int

    @classmethod
    def of(cls, values: Values) -> "Tally":
        if values.dtype.kind == "u" and values.itemsize <= 2:  # counting is faster than sorting
            counts = np.bincount(values.ravel())
            levels, counts = np.flatnonzero(counts).astype(values.dtype), counts[counts > 0]
        else:
            levels, counts = np.unique(values, return_counts=True)
        return cls(_ends(levels), _ends(counts), values.size)

    @classmethod
    def joined(cls, parts: Sequence["Tally"]) -> "Tally":
        levels, counts, totals = zip(*parts, strict=True)
        distinct, places = np.unique(np.concatenate(levels), return_inverse=True)
        sums = np.bincount(places, np.concatenate(counts)).astype(int)
        return cls(_ends(distinct), _ends(sums), sum(totals))

    def without_outliers(self) -> "Tally":
        kept = ~np.isin(self.levels, undeclared_nodata(self.levels))
        return Tally(self.levels[kept], self.counts[kept], self.total) if kept.any() else self

    def piles_up(self, end: int) -> bool:
        """Whether the lowest (0) or highest (-1) value is too common for the tip of a tail."""
        inwards = self.counts[:: end or 1]
        return bool(inwards[0] > min(2 * inwards[1:2].sum() + 2, max(2, PILE * self.total)))


@dataclass(frozen=True)
class Possible:
    """Beyond the observed values, a fill is eased so that it never passes the floor or ceiling."""

    floor: float
    least: float
    most: float
    ceiling: float
    reserved: tuple[float, ...]
    codes: Shaped[np.ndarray, " codes"] | None = None  # sorted; if given, a fill is one of them
    are_classes: bool = False  # the codes have no order

    @classmethod
    def of(cls, tally: Tally, declared: Declared, nodata: Sequence[float]) -> "Possible":
        """A limit that no value piles up at is approached half way, since it is no likely value."""
        tally, dtype, slack = tally.without_outliers(), tally.levels.dtype, declared.slack
        least, most = float(tally.levels[0]), float(tally.levels[-1])
        reserved = (*nodata, *declared.markers, *declared.flags)
        limits = [*reserved, -math.inf, math.inf]
        if dtype.kind != "f":
            limits += [np.iinfo(dtype).min, np.iinfo(dtype).max]
        below = max(each for each in (*limits, *declared.floors) if each <= least + slack)
        above = min(each for each in (*limits, *declared.ceilings) if each >= most - slack)
        floor = least if tally.piles_up(0) else min(least, below / 2 + least / 2)
        ceiling = most if tally.piles_up(-1) else max(most, above / 2 + most / 2)
        if dtype.kind != "f":
            floor, ceiling = math.ceil(floor), math.floor(ceiling)
        return cls(floor, least, most, ceiling, reserved)

    def nearest(self, exact: Float64[np.ndarray, " n"], dtype: np.dtype[Any]) -> Values:
        if self.codes is not None:
            return self.codes[np.searchsorted(self.codes[:-1] / 2 + self.codes[1:] / 2, exact)]
        eased = exact.copy()
        for edge, limit, beyond in (
            (self.least, self.floor, exact < self.least),
            (self.most, self.ceiling, exact > self.most),
        ):
            if math.isfinite(room := limit - edge):
                eased[beyond] = edge + (room and room * np.tanh((exact[beyond] - edge) / room))
        values = nearest_of_type(eased, dtype)
        clashes = holds_nodata(values, self.reserved)
        values[clashes] = nearest_valid(eased[clashes], dtype, self._allows, len(self.reserved))
        return values

    def _allows(self, values: Values) -> Bool[np.ndarray, "*shape"]:
        inside = (values >= np.float64(self.floor)) & (values <= np.float64(self.ceiling))
        return inside & ~holds_nodata(values, self.reserved)


def nearest_valid(
    exact: Float64[np.ndarray, " n"],
    dtype: np.dtype[Any],
    is_valid: Callable[[Values], Values],
    reach: int,
) -> Values:
    """Of the values of that type, at most `reach` steps away."""
    below = above = nearest_of_type(exact, dtype)
    tried = [below]
    for _ in range(reach):
        if dtype.kind == "f":
            below, above = np.nextafter(below, -np.inf), np.nextafter(above, np.inf)
        else:
            below, above = below - 1, above + 1  # one that wraps round is never the nearest
        tried += [above, below]
    near = np.stack(tried)
    distances = np.where(is_valid(near), np.abs(near - exact), np.inf)
    return np.take_along_axis(near, distances.argmin(axis=0)[None], axis=0)[0]


def _ends(values: Values) -> Values:
    return np.delete(values, np.s_[KEPT_LEVELS:-KEPT_LEVELS])
