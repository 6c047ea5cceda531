"""Which three bands stand for red, green and blue."""

from collections.abc import Sequence

import numpy as np

# Nanometres. They are CAVE's bands 28, 17 and 6, which the paper uses.
RGB_WAVELENGTHS = (670, 560, 450)


def band_count(shape: tuple[int, ...]) -> int:
    """The length of an image's third axis."""
    return shape[2] if len(shape) > 2 else 1


def rgb_bands(bands: int, wavelengths: Sequence[float] | None = None) -> tuple[int, int, int]:
    """Counted from 1: the bands nearest in wavelength, if that is known and gives three.

    Otherwise the first three of up to four bands; more are taken to span 400 to 700 nm.
    """
    if wavelengths is not None and len(set(nearest := _nearest(np.asarray(wavelengths)))) == 3:
        return nearest
    if bands <= 4:
        return 1, min(2, bands), min(3, bands)
    return _nearest(np.linspace(400, 700, bands))


def _nearest(wavelengths: np.ndarray) -> tuple[int, int, int]:
    red, green, blue = (int(np.abs(wavelengths - aim).argmin()) + 1 for aim in RGB_WAVELENGTHS)
    return red, green, blue
