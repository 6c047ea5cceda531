"""Pictures for people: any image as 8-bit colour, and a before-and-after pair."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, UInt8

from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.shapes import Image, Windowed, strips

Picture = UInt8[np.ndarray, "height width 3"]
Colours = Float[np.ndarray, "height width 3"]
Limits = tuple[Float[np.ndarray, "..."], Float[np.ndarray, "..."]]

LONGEST_SIDE = 1024
GUTTER = 8


def colours(image: Image, bands: Sequence[int] | None = None) -> Colours:
    """Three bands, counted from 1, as floats; of a video, its middle frame."""
    frame = image[..., image.shape[3] // 2] if image.ndim == 4 else np.atleast_3d(image)
    chosen = [band - 1 for band in bands or rgb_bands(band_count(image.shape))]
    return frame[..., chosen].astype(np.float64)


def thinned(image: Windowed, longest: int = LONGEST_SIDE) -> Image:
    """Every n-th pixel, so that gaps stay gaps. Reads strip by strip."""
    step = math.ceil(max(image.shape[:2]) / longest)
    parts = [
        image[area][-area[0].start % step :: step, ::step].copy() for area in strips(image.shape)
    ]
    return np.ma.concatenate(parts) if np.ma.isMaskedArray(parts[0]) else np.concatenate(parts)


def display_limits(shown: Colours, dtype: np.dtype) -> Limits:
    """Black and white: the type's own for 8 bits, else a stretch that ignores outliers and NaN."""
    if dtype == np.uint8 or not np.isfinite(shown).any():
        return np.array(0.0), np.array(255.0)
    low, high = np.percentile(shown[np.isfinite(shown)], [0.5, 99.5])
    return low, high if high > low else low + 1


def picture(shown: Colours, limits: Limits) -> Picture:
    """NaN comes out black."""
    low, high = limits
    return np.rint(255 * np.clip(np.nan_to_num((shown - low) / (high - low)), 0, 1)).astype(
        np.uint8
    )


def side_by_side(pictures: Sequence[Picture]) -> Picture:
    padded = [np.pad(one, ((0, 0), (0, GUTTER), (0, 0)), constant_values=255) for one in pictures]
    return np.concatenate(padded, axis=1)[:, :-GUTTER]


def in_rows(rows: Sequence[Sequence[Picture]]) -> Picture:
    return side_by_side([side_by_side(row).swapaxes(0, 1) for row in rows]).swapaxes(0, 1)


def encode_png(pixels: Picture) -> bytes:
    import imagecodecs

    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
