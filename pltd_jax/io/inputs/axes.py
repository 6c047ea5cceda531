"""Which axes of a bare array are its height, width, bands and time."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Shaped

from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError, require

Given = Shaped[np.ndarray, "*given"]  # in the user's own order of axes

SMALLEST_SIDE = 16  # of two axes that are taken for a picture's


@dataclass(frozen=True)
class AxisOrder:
    axes: tuple[int, ...]  # the user's axis behind each of height, width, bands and time

    @classmethod
    def of(
        cls, shape: tuple[int, ...], band_axis: int | None, time_axis: int | None
    ) -> "AxisOrder":
        """The axes that are not named keep their order."""
        named = {"band_axis": band_axis, "time_axis": time_axis}
        given = {name: axis for name, axis in named.items() if axis is not None}
        spelled, count = ", ".join(f"{name}={axis}" for name, axis in given.items()), len(shape)
        fits = all(isinstance(a, int | np.integer) and -count <= a < count for a in given.values())
        taken = {axis % count for axis in given.values()} if fits else set()
        require(
            len(taken) == len(given) <= count - 2,
            f"{spelled} does not fit the shape {shape}: count the axes from 0, name each once, "
            "and leave two for the height and the width.",
        )
        axes = [axis for axis in range(count) if axis not in taken]
        if len(given) == 1 and count == 4 and _leads(*(shape[axis] for axis in axes)):
            [other] = named.keys() - given.keys()
            raise InputError(
                f"{spelled} leaves the other axes of {shape} open. Give {other}={axes[0]} too, "
                f"or {other}={axes[2]} if the height and the width come first."
            )
        if band_axis is not None:
            axes.insert(2, band_axis % count)
        if time_axis is not None:
            axes.append(time_axis % count)
        return cls(tuple(axes))

    def arranged(self, array: Given, lacking: int = 3) -> Image:
        """Height and width first. A cube beside a series has no axis for `lacking`."""
        axes = list(self.axes)
        if (array.ndim, len(axes)) == (3, 4):
            del axes[lacking]
        return array.transpose(np.argsort(np.argsort(axes))) if array.ndim == len(axes) else array

    def as_given(self, image: Image) -> Given:
        return image.transpose(np.argsort(self.axes))


def doubt_about(shape: tuple[int, ...]) -> str | None:
    """A warning, if the shape suggests that bands or time come before the height and the width."""
    if len(shape) == 3 and _leads(*shape):
        likely, plain = "band_axis=0 or time_axis=0", "band_axis=2 or time_axis=2"
    elif len(shape) == 4 and _is_plane(*shape[2:]) and 3 * min(shape[:2]) <= min(shape[2:]):
        likely, plain = "time_axis=0, band_axis=1", "band_axis=2, time_axis=3"
    elif len(shape) == 4 and _leads(*shape[:3]):
        likely, plain = "time_axis=0, band_axis=3", "band_axis=2, time_axis=3"
    else:
        return None
    return (
        f"the shape {shape} suggests that bands or time come first, but it is read as a picture of "
        f"{shape[0]} x {shape[1]} pixels. Name the axes, as in {likely}; {plain} keeps it so."
    )


def _leads(first: int, second: int, third: int) -> bool:
    """Whether the last two lengths look more like a picture's than the first two."""
    stands_out = 2 * first <= min(second, third) or first >= 8 * max(second, third)
    return _is_plane(second, third) and (stands_out or first != second == third)


def _is_plane(height: int, width: int) -> bool:
    return min(height, width) >= max(SMALLEST_SIDE, max(height, width) / 3)
