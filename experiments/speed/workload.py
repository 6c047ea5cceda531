"""What both sides are timed on. A step's time does not depend on the values."""

import numpy as np
from skimage import data, transform

from feature_export.cache import Tokens
from pltd_jax import draw_mask
from pltd_jax.data.shapes import Cube, CubeMask

CHANNELS, WIDTHS, STRIDE = 384, (192, 96), 16


def photograph(size: int) -> Cube:
    return transform.resize(data.astronaut(), (size, size)).astype(np.float32)


def problem(size: int, bands: int) -> tuple[Cube, CubeMask, Tokens]:
    image = photograph(size)[..., np.arange(bands) % 3]
    grid = -(-size // STRIDE)
    tokens = np.random.default_rng(0).standard_normal((grid, grid, CHANNELS), np.float32)
    return image, draw_mask("random", image.shape, 0.1), tokens


def paper_flops(size: int, bands: int, folded: bool) -> float:
    """Of the convolutions and their two gradients, counted as direct convolutions."""
    widths = (1 if folded else CHANNELS, *WIDTHS, bands)
    return 3 * 2 * 9 * size**2 * float(np.dot(widths[:-1], widths[1:]))
