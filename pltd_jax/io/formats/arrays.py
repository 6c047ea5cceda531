"""For files of bare arrays: which array is the image, and which of its axes are which."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from jaxtyping import Shaped

from pltd_jax.data.shapes import Image, Windowed, strips, whole
from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import MOST_BYTES_BY_WINDOWS, check_size, reading, spelled
from pltd_jax.io.formats.raster import OnDisk, Raster, Selection

Stored = Shaped[np.ndarray, "*stored"]  # in the file's own order of axes and of bytes
Axes = tuple[int, ...]

MOST_COLOURS = 4


class Variable(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def choose_variable(variables: Mapping[str, Variable], selection: Selection) -> str:
    """The array that was asked for, or else the only cube, or else the only plane."""
    images = {
        name: variable
        for name, variable in variables.items()
        if variable.dtype.kind in ("biuf" if selection.of_mask else "iuf")
        and sum(length > 1 for length in variable.shape) >= 2
    }
    if not images:
        raise InputError("it holds no array of real numbers with two or more axes.")
    listed = ", ".join(f"{name} ({spelled(image.shape)})" for name, image in images.items())
    if selection.variable not in (None, *images) and not selection.of_mask:
        raise InputError(f"it has no image '{selection.variable}'; set --variable to: {listed}.")
    likeliest = (
        [name for name, image in images.items() if image.dtype == bool]
        or [name for name in images if name == selection.variable]
        or [name for name, image in images.items() if len(image.shape) > 2]
        or list(images)
    )
    if len(likeliest) > 1:
        remedy = "save the mask alone" if selection.of_mask else "choose one with --variable"
        raise InputError(f"it holds several images, {listed}; {remedy}.")
    check_size(*images[likeliest[0]])
    return likeliest[0]


def choose_axes(shape: tuple[int, ...], selection: Selection) -> Axes:
    """Which stored axes are the height, width, bands and frames."""
    axes, bands = list(range(len(shape))), selection.band_axis
    if bands is None or (selection.of_mask and len(shape) < 3):
        if not selection.of_mask and (likelier := _likelier_band_axis(shape)) is not None:
            raise InputError(
                f"its shape is {spelled(shape)}, so its bands may not be on the third axis. "
                f"Give --band_axis={likelier}, or --band_axis=2 if they are."
            )
        return tuple(axes)
    if len(shape) < 3 or not -len(shape) <= bands < len(shape):
        raise InputError(f"--band_axis={bands} does not fit its shape, {spelled(shape)}.")
    bands = axes.pop(bands)
    if len(axes) == 3 and bands != 2 and shape[axes[0]] < shape[axes[2]]:
        axes.append(axes.pop(0))  # video libraries put time first
    return (*axes[:2], bands, *axes[2:])


def _likelier_band_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) == 4 and shape[2] > MOST_COLOURS and 3 in shape:
        return shape.index(3)
    if len(shape) == 3:
        shortest, middle, longest = sorted(shape)
        stands_out = shortest <= MOST_COLOURS or 2 * shortest <= middle or middle == longest
        if stands_out and shortest < middle and shape[2] > max(shortest, MOST_COLOURS):
            return shape.index(shortest)
    return None


def arranged(stored: Stored, axes: Axes) -> Image:
    return np.array(stored.transpose(axes), stored.dtype.newbyteorder("="), order="C")


def as_stored(data: Windowed, like: Raster) -> Stored:
    """The whole image, with its axes back in the order of the file that it came from."""
    image = np.ma.getdata(whole(data))
    return image if like.axes is None else image.transpose(np.argsort(like.axes))


def mapped(path: Path, open_map: Callable[[], Image]) -> OnDisk:
    """Windows of a memory map. It is opened anew for each, so that pages read are let go."""
    shape, dtype = open_map().shape, open_map().dtype.newbyteorder("=")
    check_size(shape, dtype, MOST_BYTES_BY_WINDOWS)

    def read(window: tuple[slice, slice]) -> Image:
        with reading(path):
            return np.array(open_map()[window], dtype, order="C")

    return OnDisk(shape, dtype, read)


def write_by_strips(file: IO[bytes], data: Windowed, order: Axes, dtype: np.dtype[Any]) -> None:
    """From where the file stands. Not through a memory map, where a full disk kills the process."""
    start = file.tell()
    for strip in strips(data.shape):
        values = np.ma.getdata(data[strip]).astype(dtype, copy=False)
        values = np.atleast_3d(values) if len(order) > values.ndim else values
        write_strip(file, values, start, strip[0].start, data.shape[0], order)


def write_strip(
    file: IO[bytes], values: Image, start: int, top: int, height: int, order: Axes
) -> None:
    """Rows from `top` on, of an array that is stored from `start` with its axes in this order."""
    stored = np.ascontiguousarray(values.transpose(order))
    runs = stored.reshape(math.prod(stored.shape[: order.index(0)]), len(values), -1)
    for index, run in enumerate(runs):
        file.seek(start + (index * height + top) * run[0].nbytes)
        file.write(run.tobytes())
