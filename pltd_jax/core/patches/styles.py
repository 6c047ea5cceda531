"""What a pass over the patches can vary."""

from typing import NamedTuple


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
