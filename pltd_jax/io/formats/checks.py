"""Refusals that all formats share."""

import logging
import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from pltd_jax.data.shapes import Windowed
from pltd_jax.errors import InputError

GIB = 2**30
MOST_BYTES_HELD = 4 * GIB
MOST_BYTES_BY_WINDOWS = 64 * GIB
MOST_PIXELS = 2**30  # masks and footprints are held whole, at a byte a pixel

INTEGERS = tuple(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", ""))
NUMBERS = (*INTEGERS, "float32", "float64")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a library makes of a bad file into one line that names the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # decoders raise every kind, from SyntaxError to zlib.error
        if isinstance(error, InputError):
            if str(path) in str(error):
                raise
            cause = str(error)
        elif isinstance(error, OSError) and error.errno:
            cause = f"{_one_line(error.strerror)}."
        else:
            detail = _one_line(error.__cause__ or error)
            cause = f"it is damaged, or is not what its name says ({detail})."
        raise InputError(f"cannot read {path}: {cause}") from error


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Keeps a decoder's own remarks on a file out of the command's output."""
    logger = logging.getLogger(library)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def check_size(shape: Sequence[int], dtype: DTypeLike, limit: int = MOST_BYTES_HELD) -> None:
    """Refuses an image from its header, before any memory is spent on it."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > limit or math.prod(map(int, shape[:2])) > MOST_PIXELS:
        raise InputError(
            f"its {spelled(shape)} entries take {size / GIB:,.1f} GiB; the limit is "
            f"{limit // GIB} GiB and {MOST_PIXELS:,} pixels. Crop it."
        )


def check_length(file: Path, needed: int) -> None:
    if (length := file.stat().st_size) < needed:
        raise InputError(
            f"{file.name} is truncated: it has {length:,} bytes, and its header needs {needed:,}."
        )


def check_holds(name: str, data: Windowed, dtypes: Collection[str], most_axes: int = 4) -> None:
    if data.dtype.name not in dtypes:
        raise InputError(f"{name} cannot hold {data.dtype} values; .npy can.")
    if len(data.shape) > most_axes:
        raise InputError(f"{name} cannot hold {spelled(data.shape)} entries; .npy can.")


def spelled(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _one_line(message: object) -> str:
    return " ".join(str(message).split()).rstrip(".")[:200]
