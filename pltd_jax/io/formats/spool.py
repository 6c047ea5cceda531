"""An image laid out on disk frame by frame, for writers that cannot take it strip by strip."""

import tempfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from pltd_jax.data.shapes import Image, Windowed, strips
from pltd_jax.io.formats.arrays import write_strip


def spooled(data: Windowed, folder: Path) -> Image:
    """Computes each window once. The files have no name, and vanish with the result."""
    order = (*range(len(data.shape) - 1, 1, -1), 0, 1)

    def view(file: IO[bytes], dtype: DTypeLike) -> Image:
        file.flush()
        planes = np.memmap(file, dtype, "r", shape=tuple(data.shape[axis] for axis in order))
        return np.asarray(planes).transpose(np.argsort(order))

    with tempfile.TemporaryFile(dir=folder) as values, tempfile.TemporaryFile(dir=folder) as mask:
        is_masked = False
        for strip in strips(data.shape):
            window, place = data[strip], (0, strip[0].start, data.shape[0], order)
            write_strip(values, np.ma.getdata(window).astype(data.dtype, copy=False), *place)
            if np.ma.isMaskedArray(window):
                write_strip(mask, np.ma.getmaskarray(window), *place)
                is_masked = True
        if not is_masked:
            return view(values, data.dtype)
        mask.truncate(np.prod(data.shape, dtype=int))
        return np.ma.masked_array(view(values, data.dtype), view(mask, bool))
