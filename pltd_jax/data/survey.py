"""The one look at the data: all the facts that a recipe is chosen by."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pltd_jax.data.colour import band_count, rgb_bands
from pltd_jax.data.gap_shapes import are_areas, are_lone
from pltd_jax.data.noise import MISFIT
from pltd_jax.data.observation import Observation

FEW_GAPS = 0.001  # of the entries
FEW_PIXELS, MOST_OF_FEW = 256, 0.25  # so many are few in any image, up to this share of it
MOST_SPECKS, MOST_BANDS_OF_SPECKS = 500, 12  # beyond these, one by one is the slower way
LEAST_PIXELS_OF_SPECKS = 512**2  # so that nearly all windows are clear


@dataclass(frozen=True)
class Survey:
    data_shape: tuple[int, ...]  # of what is fitted in one piece
    bands: int  # those with an observed entry; each date's count
    share: float  # of the entries that are gaps
    gap_pixels: int
    areas: bool  # the gaps are mostly clouds, stripes or holes
    beside: float  # the bands observed at an average gap's pixel; 0 if whole pixels are missing
    clumping: float  # an empty pixel's distance from the data, over that of scattered ones
    lone: bool = False  # each pixel with a gap lies beside a clear one
    dates: int = 0
    reference: bool = False
    weighted: bool = False
    noisy: bool = False  # the observed entries are to be estimated too
    rgb: tuple[int, ...] | None = None  # the bands that show it best, counted from 1, if known
    tiled: bool = False
    clear_frames: tuple[int, ...] = ()  # of a tiled scene: those with an observed entry, by date
    entries: int = 0  # in the parts of the scene that have gaps
    operator: bool = False  # the image is seen only through one
    variance: float = 0.0  # of its misfit on a fit's scale, times the entries for each measured one

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.data_shape[0], self.data_shape[1], self.bands

    @property
    def few(self) -> bool:
        return 0 < self.share < (MOST_OF_FEW if self.gap_pixels <= FEW_PIXELS else FEW_GAPS)

    @property
    def specks(self) -> bool:
        """Whether the gaps are a few lone pixels, with nothing to go by but their surroundings."""
        large = self.entries >= LEAST_PIXELS_OF_SPECKS * self.bands
        few = self.few and large and self.gap_pixels <= MOST_SPECKS
        plain = not (self.dates or self.reference or self.weighted or self.noisy)
        return few and plain and self.lone and self.bands <= MOST_BANDS_OF_SPECKS

    @property
    def guide_bands(self) -> Any:
        return self.rgb or rgb_bands(band_count(self.data_shape))

    def sized(self, tile: Observation) -> "Survey":
        """For a part of the scene. Only its shape counts, so that all parts get one route."""
        bands = tile.shape[2]
        beside = self.beside * ((bands - 1) / max(1, self.bands - 1))
        return replace(self, data_shape=tile.data.shape, bands=bands, beside=beside)

    def __str__(self) -> str:
        kind = "few" if self.few else "areas" if self.areas else "scattered"
        more = [f"{self.dates} dates"] * (self.dates > 0) + ["a reference"] * self.reference
        return "; ".join([f"{self.share:.1%} gaps ({kind})", *more])


def survey(seen: Observation) -> Survey:
    from scipy import ndimage

    gaps, observed = seen.gaps.sum(axis=2), seen.observed.sum(axis=2)
    empty, clumping = (observed == 0) & (gaps > 0), 0.0
    if empty.any():
        scattered = max(1.0, 0.5 * np.sqrt(1 + empty.sum() / np.count_nonzero(observed)))
        clumping = float(ndimage.distance_transform_edt(observed == 0)[empty].mean() / scattered)
    return Survey(
        data_shape=seen.data.shape,
        bands=seen.shape[2],
        share=float(gaps.sum() / (gaps.sum() + observed.sum())),
        gap_pixels=int(np.count_nonzero(gaps)),
        areas=bool(are_areas(seen.as_stack(seen.gaps), seen.as_stack(seen.observed))),
        beside=float(np.average(observed, weights=gaps)) if gaps.any() else 0.0,
        clumping=clumping,
        lone=are_lone(gaps > 0, observed == seen.shape[2]),
        dates=len(seen.times or ()),
        reference=seen.reference is not None,
        weighted=seen.weights is not None,
        noisy=seen.noisy,
        entries=seen.data.size,
        operator=seen.measured is not None,
        variance=_variance(seen),
    )


def _variance(seen: Observation) -> float:
    if not (measured := seen.measured):
        return 0.0
    deviation = measured.noise * measured.peak / (seen.spans.max() or 1)
    # Rounded, since it enters a job's key, and the span was computed.
    return float(f"{(MISFIT**2 + deviation**2) * seen.data.size / measured.observed.sum():.2g}")
