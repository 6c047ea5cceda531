"""What a pass over the patches can vary, and what suits a problem."""

import math
from typing import Any, NamedTuple

import numpy as np

BANDS_AT_ONCE = 36
COMPONENTS = 6  # of many bands, that stand for them where whole pixels are missing
LONGEST_SIDE = 16


class Patching(NamedTuple):
    side: int  # pixels
    turned: bool = False  # all eight rotations and reflections of a patch count as neighbours
    most: int | None = None  # observed entries that a patch uses; None: all
    components: bool = False  # each pixel has all its bands or none, so a few components will do


class Style(NamedTuple):
    neighbours: int = 128
    region: int = 64  # the side in pixels that is searched for them
    scales: tuple[float, ...] = (1, 0.7, 0.5)  # of the copies of the image that are searched
    handicap: float = 1.2  # what distances to the smaller copies are multiplied by
    poses: int = 4  # unless it is turned: as it is, half a turn, and both diagonal reflections
    bins: int = 512  # the candidates are dealt into so many, and only each one's nearest competes
    # What the neighbours lack is modelled as a smooth field, with this share of their variance.
    slack: float = 0.15
    nugget: float = 0.06  # of the slack
    least_taper: float = 6  # pixels


def style_for(bands: int) -> Style:
    """Many bands say more of a gap than other patches do, and their samples deserve more trust."""
    return Style() if bands <= 3 else Style(handicap=2, slack=0.1, nugget=0.005)


def bands_per_pass(bands: int, components: bool) -> int:
    if components:
        return min(bands, COMPONENTS)
    return math.ceil(bands / math.ceil(bands / BANDS_AT_ONCE))


def enough_entries(bands: int) -> float:
    """The observed entries that a patch of so many bands should hold."""
    return 18 * (bands / 3) ** 0.35


def ideal_side(bands: int, rate: Any, whole_pixels: bool, xp: Any = np) -> Any:
    """For the bands of a pass. Where whole pixels are missing, a patch must reach across them."""
    side = (enough_entries(bands) / (bands * rate)) ** 0.5
    if whole_pixels:
        side = xp.maximum(side, xp.minimum(8, (160 / (bands * rate)) ** 0.5))
    return xp.clip(side, 3, LONGEST_SIDE / 1.3)
