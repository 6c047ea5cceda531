"""An image laid out on disk frame by frame, for writers that cannot take it strip by strip."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from pltd_jax.data.shapes import Image, Windowed, strips


def spooled(data: Windowed, folder: Path) -> Image:
    """Computes each window once. The memory maps have no name, and vanish with the result."""

    def blank(dtype: DTypeLike) -> Image:
        shape = (*data.shape[:1:-1], *data.shape[:2])
        with tempfile.TemporaryFile(dir=folder) as file:
            planes = np.asarray(np.memmap(file, dtype, "w+", shape=shape))
        return planes.T.swapaxes(0, 1)

    values, mask = blank(data.dtype), None
    for strip in strips(data.shape):
        window = data[strip]
        values[strip] = np.ma.getdata(window)
        if np.ma.isMaskedArray(window):
            mask = blank(bool) if mask is None else mask
            mask[strip] = np.ma.getmaskarray(window)
    return values if mask is None else np.ma.masked_array(values, mask)
