"""An image as read from a file, with what is needed to write its like."""

import functools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Shaped

from pltd_jax.data.possible import Declared
from pltd_jax.data.shapes import Image, Windowed

HELD_BYTES = 2**26


@dataclass(frozen=True)
class Selection:
    """Settles what a file leaves ambiguous."""

    variable: str | None = None  # which array of several; in NetCDF and Zarr, also "a,b,c"
    band_axis: int | None = None  # where the bands are in the file's own axis order
    of_mask: bool = False  # the two above were given for the data, and hold only where they fit
    as_series: bool = False  # dated TIFFs of one band are frames with dates, and not bands


class Driver(NamedTuple):
    """How a file was read whose suffix need not name its format."""

    name: str
    suffix: str


@dataclass(frozen=True)
class Raster:
    data: Windowed  # height x width [x bands [x frames]]; a window may be a masked array
    nodata: float | None = None
    wavelengths: tuple[float, ...] | None = None  # nanometres
    alpha_band: int | None = None  # counted from 1: transparency, which is not restored
    volume: bool = False  # the third axis is space
    georeferenced: bool = False
    bad_bands: tuple[int, ...] = ()  # counted from 1: those that the file says not to use
    class_bands: tuple[int, ...] = ()  # likewise: those that it says hold labels, not amounts
    declared: tuple[Declared, ...] = ()  # for each band, or one for all
    remarks: tuple[str, ...] = ()  # on how it was read, where it could mean something else
    times: Shaped[np.ndarray, " frames"] | None = None  # dates or numbers, where the file has them
    # Keyed by the names that users are told when an output cannot keep an entry.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    format: str | None = None
    driver: Driver | None = None
    layout: Mapping[str, Any] = field(default_factory=dict)  # of use to that format's writer only
    axes: tuple[int, ...] | None = None  # the file's own axis behind each of the data's

    @property
    def dates(self) -> list[str]:
        """The times as ISO text, with the hour only if one has it; none if they are no dates."""
        if self.times is None or self.times.dtype.kind != "M" or np.isnat(self.times).any():
            return []
        are_days = (self.times == self.times.astype("datetime64[D]")).all()
        return np.datetime_as_string(self.times, "D" if are_days else "s").tolist()

    def dropped(self, kept: Collection[str] = ()) -> list[str]:
        """A warning that lists what an output loses if it holds only `kept`, or no warning."""
        fields = {"nodata": self.nodata, "wavelengths": self.wavelengths}
        names = [*present({**fields, "times": self.times is not None}), *self.metadata]
        lost = [name for name in names if name not in kept]
        return [f"the output drops: {', '.join(lost)}."] if lost else []


@dataclass(frozen=True, eq=False)
class OnDisk:
    """An image that is read a window at a time, and holds no file open in between."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[tuple[slice, slice]], Image]

    def __getitem__(self, window: tuple[slice, slice], /) -> Image:
        return self.read(window)


def decoded_once(data: Windowed) -> Windowed:
    """For many passes over an image. If it is small, it stays in memory until others replace it."""
    if not isinstance(data, OnDisk) or math.prod(data.shape) * data.dtype.itemsize > HELD_BYTES:
        return data
    return OnDisk(data.shape, data.dtype, lambda window: _decoded(data)[window].copy(order="K"))


@functools.lru_cache(maxsize=2)
def _decoded(data: OnDisk) -> Image:
    return data[slice(0, data.shape[0]), slice(0, data.shape[1])]


def present(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that a file does not have. Zero is a value."""
    return {
        name: value
        for name, value in entries.items()
        if value is not None
        and value is not False
        and not (hasattr(value, "__len__") and not value)
    }
