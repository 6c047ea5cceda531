"""Sums the standard errors of single entries up to an estimate of a result's scores."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pltd_jax.data.shapes import Image, ImageMask

NINETY_PERCENT = 1.645  # standard errors to each side of a value
GapSums = Float[np.ndarray, "2 channels"]  # the gaps' variances in sum, and their count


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


def gap_sums(deviations: Image, gaps: ImageMask) -> GapSums:
    """Those of an image's strips add up to its own."""
    squares = np.square(deviations, dtype=float).sum(axis=(0, 1), where=gaps)
    return np.reshape([squares, gaps.sum(axis=(0, 1))], (2, -1))


def error_estimate(sums: GapSums, peak: float) -> ErrorEstimate | None:
    """None if there are no gaps."""
    squares, counts = sums
    if not counts.any():
        return None
    by_band = squares[squares > 0] / counts[squares > 0]
    psnr = np.mean(10 * np.log10(peak**2 / by_band)) if by_band.size else np.inf
    return ErrorEstimate(float(np.sqrt(squares.sum() / counts.sum())), float(psnr), peak)
