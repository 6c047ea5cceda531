"""A mask from a file, laid over an image."""

import numpy as np

from pltd_jax.data.gaps import marked_in, spread
from pltd_jax.data.shapes import Image, ImageMask
from pltd_jax.errors import require
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.inputs.placing import UNCOVERED, on_dates, placed


def mask_over(
    image: Raster, days: tuple[float, ...] | None, own: Raster, values: Image, in_space: bool
) -> ImageMask:
    """True where the values, which are those of `own`, are nonzero. `days` are the image's.

    Pixels that look past the earth are `in_space`.
    """
    states, shape = marked_in(values).view(np.uint8), image.data.shape
    require(states.ndim >= 2, f"the mask has shape {states.shape}; it must be {shape[:2]}.")
    states = placed(on_dates(_with_pages_of(image, states, own), own, days), own, image, in_space)
    share = np.mean(states != UNCOVERED)
    require(
        share == 1, f"by its coordinates it covers only {np.floor(share * 100):.0f}% of the input."
    )
    if len(shape) == 4 and states.shape[2:] == shape[2:3] and _is_timeless(own, image):
        states = states[..., None]
    return spread(shape, states.view(bool))


def _is_timeless(own: Raster, image: Raster) -> bool:
    """Whether a mask's third axis is that of the image's slices or bands, and not its time."""
    if labels := own.metadata.get("coordinates"):
        return labels.axes.band is not None
    if (stack := own.layout.get("arrangement")) and stack.is_declared:
        theirs = image.layout.get("arrangement")
        return stack.further == theirs.further[0] if theirs else stack.further != "T"
    return image.volume


def _with_pages_of(image: Raster, states: Image, own: Raster) -> Image:
    """A stack that names no axes matches the image page for page."""
    stack, theirs = (raster.layout.get("arrangement") for raster in (own, image))
    if not (stack and theirs) or stack.is_declared or states.shape != own.data.shape:
        return states
    is_alike = (len(stack.order), stack.page_shape) == (len(theirs.order), theirs.page_shape)
    return theirs.arranged(stack.pages(states)) if is_alike else states
