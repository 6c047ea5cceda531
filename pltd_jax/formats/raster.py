"""An image as read from a file, with what is needed to write its like."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pltd_jax.shapes import Windowed


@dataclass(frozen=True)
class Selection:
    """Settles what a file leaves ambiguous."""

    variable: str | None = None  # which array of several
    band_axis: int | None = None  # where the bands are in the file's own axis order


@dataclass(frozen=True)
class Raster:
    data: Windowed  # height x width [x bands [x frames]]; a window may be a masked array
    nodata: float | None = None
    wavelengths: tuple[float, ...] | None = None  # nanometres
    alpha_band: int | None = None  # counted from 1: transparency, which is copied, not restored
    volume: bool = False  # the third axis is space
    georeferenced: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)
