"""Which pages of a TIFF stack are its channels, slices and times."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped
from tifffile import TiffFile, TiffPage

from pltd_jax.data.shapes import Image
from pltd_jax.errors import require

Pages = Shaped[np.ndarray, "pages *page"]  # in the file's order

NAMELESS = "QI"  # tifffile's letters
# The first of these that a stack has becomes its last axis. All others are merged as its bands.
LAST_AXIS = "TZQI"


class Arrangement(NamedTuple):
    axes: str  # a letter for each axis across the pages, and then for each of a page's own
    shape: tuple[int, ...]
    page_shape: tuple[int, ...]
    order: tuple[int, ...]  # the file's page at each place

    @classmethod
    def of(cls, file: TiffFile, pages: Sequence[TiffPage]) -> "Arrangement":
        """As ImageJ, OME or tifffile declare it, and else as one run of pages."""
        first, series = pages[0], file.series[0]
        index = {page.offset: at for at, page in enumerate(pages)}
        order = tuple(index.get(page.offset, -1) if page else -1 for page in series.pages)
        across = len(series.shape) - len(first.shape)
        if sorted(order) == list(range(len(pages))) and series.shape[across:] == first.shape:
            return cls(series.axes[:across] + first.axes, series.shape, first.shape, order)
        declared = {*series.axes} & {*"CTZ"} - {*first.axes}
        require(not declared, "its pages are several stacks, or part of one; save one on its own.")
        return cls(f"I{first.axes}", (len(pages), *first.shape), first.shape, (*range(len(pages)),))

    @property
    def is_declared(self) -> bool:
        return not {*self.axes} & {*NAMELESS}

    @property
    def further(self) -> str:
        """The letters of the axes after the height and the width."""
        return "".join(
            self.axes[axis] for axis in self._transposition()[2:] if self.shape[axis] > 1
        )

    def arranged(self, pages: Pages) -> Image:
        image = pages[list(self.order)].reshape(self.shape).transpose(self._transposition())
        further = [length for length in image.shape[2:] if length > 1]
        merged = [math.prod(further[:-1]), further[-1]] if len(further) > 1 else further
        return np.ascontiguousarray(image).reshape(*image.shape[:2], *merged)

    def pages(self, image: Image) -> Pages:
        """The inverse of `arranged`."""
        axes = self._transposition()
        stored = image.reshape([self.shape[axis] for axis in axes]).transpose(np.argsort(axes))
        return stored.reshape(-1, *self.page_shape)[np.argsort(self.order)]

    def _transposition(self) -> list[int]:
        plane = [self.axes.rindex("Y"), self.axes.rindex("X")]
        others = [axis for axis in range(len(self.axes)) if axis not in plane]
        long = [axis for axis in others if self.shape[axis] > 1 and self.axes[axis] != "S"]
        last = min(
            long,
            key=lambda axis: (self.axes[axis] not in LAST_AXIS, LAST_AXIS.find(self.axes[axis])),
            default=None,
        )
        # Channels go outermost, so that neighbouring bands are slices of one channel.
        return plane + sorted(others, key=lambda axis: (axis == last, self.axes[axis] not in "CS"))
