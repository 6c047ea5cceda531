"""Sums the standard errors of single entries up to an estimate of a result's scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pltd_jax.data.shapes import Image, ImageMask

NINETY_PERCENT = 1.645  # standard errors to each side of a value


@dataclass(frozen=True)
class ErrorEstimate:
    """On the gaps alone, and otherwise as `score` would measure it with that `peak`."""

    rmse: float  # in the data's units
    psnr: float  # dB, mean over bands
    peak: float = 1  # what the PSNR is stated against
    # In a series with empty dates, the RMSE on the others and on those, each from its own test
    under_clouds: float | None = None
    on_empty_dates: float | None = None

    def __str__(self) -> str:
        apart = {"on partly cloudy dates": self.under_clouds, "on empty dates": self.on_empty_dates}
        parts = "".join(f"; RMSE {rmse:.3g} {where}" for where, rmse in apart.items() if rmse)
        return f"RMSE {self.rmse:.3g}, PSNR {self.psnr:.1f} dB for a peak of {self.peak:g}{parts}"


def error_estimate(parts: Iterable[tuple[Image, ImageMask]], peak: float) -> ErrorEstimate | None:
    """From the standard errors and the gaps of each strip of an image. None if it has no gaps."""
    sums = [
        (np.square(deviations, dtype=float).sum(axis=(0, 1), where=gaps), gaps.sum(axis=(0, 1)))
        for deviations, gaps in parts
    ]
    squares, counts = np.sum(sums, axis=0).reshape(2, -1)
    if not counts.any():
        return None
    by_band = squares[squares > 0] / counts[squares > 0]
    psnr = np.mean(10 * np.log10(peak**2 / by_band)) if by_band.size else np.inf
    return ErrorEstimate(float(np.sqrt(squares.sum() / counts.sum())), float(psnr), peak)
