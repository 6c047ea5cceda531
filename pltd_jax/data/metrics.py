"""PSNR, SSIM and SAM, by the conventions of the tensor completion literature."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64
from numpy.typing import ArrayLike

from pltd_jax.data.gaps import check_image, mask_for
from pltd_jax.data.shapes import CubeMask, Image
from pltd_jax.errors import InputError

SSIM_WINDOW = 11


@dataclass(frozen=True)
class Scores:
    psnr: float  # dB, mean over bands
    ssim: float  # mean over bands; NaN for an image smaller than the window
    sam: float  # degrees, mean over pixels; NaN for a single band

    def __str__(self) -> str:
        return f"PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.4f}, SAM {self.sam:.2f} degrees"


class _Pair(NamedTuple):
    """Scaled to a peak of 1, and zero where nothing is scored."""

    clean: Float64[np.ndarray, "height width bands"]
    restored: Float64[np.ndarray, "height width bands"]
    scored: CubeMask


def score(
    reference: Image, result: Image, *, peak: float | None = None, where: ArrayLike | None = None
) -> Scores:
    """Compares two images, everywhere or `where` a mask is nonzero.

    Each colour of each frame of a video counts as a band. `peak` is the value of full brightness:
    by default an integer type's maximum; for floats 1, or the reference's largest magnitude if that
    is more.
    """
    pair = _pair(reference, result, peak, where)
    return Scores(_psnr(pair), _ssim(pair), _sam(pair))


def psnr(
    reference: Image, result: Image, *, peak: float | None = None, where: ArrayLike | None = None
) -> float:
    return _psnr(_pair(reference, result, peak, where))


def check_peak(peak: float | None) -> None:
    if peak is not None and not 0 < peak < np.inf:
        raise InputError(f"the peak must be a positive number, not {peak}.")


def default_peak(image: Image) -> float:
    if image.dtype.kind in "iu":
        return float(np.iinfo(image.dtype).max)
    return max(1.0, float(np.abs(image).max()))


def shown_peak(values: Image) -> float:
    """Data seldom spans a type wider than a byte, whose maximum would flatter any result."""
    return default_peak(values if values.itemsize == 1 else values.astype(np.float64))


def _pair(reference: Image, result: Image, peak: float | None, where: ArrayLike | None) -> _Pair:
    check_peak(peak)
    check_image(reference)
    check_image(result)
    if np.atleast_3d(reference).shape != np.atleast_3d(result).shape:
        raise InputError(f"cannot compare shapes {reference.shape} and {result.shape}.")
    bands = (*reference.shape[:2], -1)
    scored = np.ones(reference.shape, bool) if where is None else mask_for(reference.shape, where)
    scored = scored.reshape(bands)
    clean, restored = (np.where(scored, image.reshape(bands), 0) for image in (reference, result))
    if not (scored.any() and np.isfinite(clean).all() and np.isfinite(restored).all()):
        raise InputError("cannot score: the entries to compare are none, or hold NaN or infinity.")
    # An 8-bit picture and its 16-bit copy are the same picture; otherwise the units are shared.
    own_depths = {clean.dtype.name, restored.dtype.name} == {"uint8", "uint16"}
    return _Pair(
        clean / np.float64(peak or default_peak(clean)),
        restored / np.float64(peak or default_peak(restored if own_depths else clean)),
        scored,
    )


def _psnr(pair: _Pair) -> float:
    from skimage.metrics import peak_signal_noise_ratio

    # Exact bands are left out: one constant band would make the mean infinite.
    by_band = [
        peak_signal_noise_ratio(clean[scored], restored[scored], data_range=1)
        for clean, restored, scored in zip(*(array.T for array in pair), strict=True)
        if (clean != restored).any()
    ]
    return float(np.mean(by_band)) if by_band else np.inf


def _ssim(pair: _Pair) -> float:
    from skimage.metrics import structural_similarity

    inner = np.s_[SSIM_WINDOW // 2 : -(SSIM_WINDOW // 2)]
    if not pair.scored[inner, inner].any():
        return np.nan
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    _, local = structural_similarity(*pair[:2], data_range=1, channel_axis=2, full=True, **window)
    return float(local[inner, inner][pair.scored[inner, inner]].mean())


def _sam(pair: _Pair) -> float:
    lengths = np.linalg.norm(pair.clean, axis=2) * np.linalg.norm(pair.restored, axis=2)
    lit = lengths > 0  # a black pixel has no direction
    if pair.clean.shape[2] < 2 or not lit.any():
        return np.nan
    cosines = (pair.clean * pair.restored).sum(axis=2)[lit] / lengths[lit]
    return float(np.degrees(np.arccos(np.clip(cosines, -1, 1))).mean())
