"""Turns the ways that users mark gaps into boolean arrays."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pltd_jax.data.shapes import Image, ImageMask, Windowed
from pltd_jax.errors import InputError

HUGE = 1e20  # a nodata value beyond this is no measurement, and is often written rounded
ROUNDING = 1e-3  # -3.4e38 stands for the lowest float32


def check_image(data: Windowed) -> None:
    if data.dtype.kind not in "iuf":
        raise InputError(f"the data has type {data.dtype}; it must hold integers or real numbers.")
    if not 2 <= len(data.shape) <= 4 or 0 in data.shape:
        raise InputError(
            f"the data has shape {data.shape}; it must be height x width [x bands [x frames]]."
        )


def mask_for(shape: tuple[int, ...], mask: ArrayLike) -> ImageMask:
    """A two-valued mask as booleans of the data's shape, True where it is nonzero."""
    return spread(shape, marked_in(mask))


def marked_in(mask: ArrayLike) -> ImageMask:
    """Where a two-valued mask is nonzero."""
    mask = np.asarray(mask)
    if mask.dtype.kind not in "biuf":
        raise InputError(f"the mask has type {mask.dtype}; it must hold booleans or numbers.")
    if mask.dtype.kind != "b":
        levels = np.unique(mask)
        if len(levels) > 2 or np.isnan(levels).any() or (len(levels) == 2 and levels.all()):
            shown = ", ".join(map(str, levels[:3])) + (", ..." if len(levels) > 3 else "")
            raise InputError(
                f"the mask has {len(levels)} values ({shown}); it must have two, zero and one "
                "other. Threshold it, and save it without anti-aliasing or JPEG."
            )
    return np.asarray(mask != 0)


def spread(shape: tuple[int, ...], marked: Image, name: str = "mask") -> Image:
    """Over the axes that a mask lacks. Beside a series, its third axis of three is always time."""
    if marked.shape == shape:
        return marked
    plane, frames = shape[:2], shape[-1:]
    if marked.shape[:2] == plane:
        # Editors save a black-and-white mask with equal colour channels.
        layers = marked.reshape(*plane, -1)
        if layers.shape[2] in (1, 3) and (layers == layers[..., :1]).all():
            return np.broadcast_to(layers[..., 0].reshape(plane + (1,) * (len(shape) - 2)), shape)
        if len(shape) > 2 and marked.shape[2:] in (frames, (1, *frames)):
            return np.broadcast_to(layers if len(shape) == 3 else layers[:, :, None], shape)
        if len(shape) == 4 and marked.shape[2:] == (shape[2], 1):
            return np.broadcast_to(marked, shape)
    by_frame = f", {plane + frames}" if len(shape) == 4 else ""
    raise InputError(
        f"the {name} has shape {marked.shape}; it must be {plane}{by_frame} or the data's shape, "
        f"{shape}."
    )


def compact(mask: ImageMask) -> ImageMask:
    """One layer of each axis that a mask was spread over, so that work on it stays small."""
    return mask[:, :, *(slice(None if stride else 1) for stride in mask.strides[2:])]


def nodata_from(text: str) -> float:
    """A whole number stays an int, since a float cannot hold every 64-bit integer."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def holds_nodata(data: Image, nodata: Sequence[float]) -> ImageMask:
    """Where the data has a `nodata` value, at the precision that it was stored or declared in."""
    found = np.zeros_like(data, bool, subok=False)  # in its memory order, which is faster
    with np.errstate(over="ignore"):
        for value in nodata:
            if data.dtype.kind != "f":
                found |= data == (
                    int(value) if isinstance(value, int | np.integer) else float(value)
                )
            elif abs(value) < HUGE or data.itemsize < 4:
                found |= data == float(value)
                if (
                    data.itemsize > 4
                    and (single := float(np.float32(value))) != value
                    and abs(value) < 2**24
                ):
                    found |= data == single  # it was widened after the gaps were marked
            elif not math.isnan(value):
                size = min(abs(float(value)), float(np.finfo(data.dtype).max))
                signed = data if value > 0 else -data
                found |= (signed >= size * (1 - ROUNDING)) & (signed <= size * (1 + ROUNDING))
    return found


def holds_data(data: Image, nodata: Sequence[float] = ()) -> ImageMask:
    """True where an entry is finite, not `nodata`, and not masked in a NumPy masked array."""
    plain = np.ma.getdata(data)
    return np.isfinite(plain) & ~(np.ma.getmask(data) | holds_nodata(plain, nodata))
