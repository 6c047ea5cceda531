"""Names for the arrays that the whole package passes round."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from jaxtyping import Bool, Float32, Shaped

# As the user has it: height x width, then optionally bands, then optionally frames.
Image = Shaped[np.ndarray, "height width *rest"]
ImageMask = Bool[np.ndarray, "height width *rest"]
# As the methods see it: scaled, with all further axes merged into bands.
Cube = Float32[np.ndarray, "height width bands"]
CubeMask = Bool[np.ndarray, "height width bands"]
Curve = Float32[np.ndarray, " steps"]
Noise = Float32[np.ndarray, " bands"]  # variances, on the scale of a Cube
Window = tuple[slice, ...]  # a slice with a start and a stop for each leading axis


class Windowed(Protocol):
    """An image that may be too large to hold: an array, or anything that reads windows of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> Image: ...


def whole(image: Windowed) -> Image:
    return image[slice(0, image.shape[0]), slice(0, image.shape[1])]


def strips(shape: tuple[int, ...], entries: int = 2**22) -> Iterator[tuple[slice, slice]]:
    """Windows of whole rows that cover an image, each of about `entries`."""
    rows = max(1, entries // math.prod(shape[1:]))
    for top in range(0, shape[0], rows):
        yield slice(top, min(top + rows, shape[0])), slice(0, shape[1])
