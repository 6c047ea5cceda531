"""Improves a whole estimate, patch by patch.

The estimate's most similar patches give each patch a Gaussian prior over its pixels and bands. The
patch's own observed entries then pick the most probable values under it.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int

from pltd_jax.data.shapes import Cube, CubeMask, Noise
from pltd_jax.ops.blas import one_blas_thread
from pltd_jax.stages.patches.matching import Corners, Matcher, leading_components

BANDS_AT_ONCE = 36
WHOLE_PIXEL_COMPONENTS = 6
AT_ONCE = 2**20  # samples of entries; more would leave the processor's cache
MOST_THREADS = 8  # more would wait for the interpreter
BLOCK = 16  # pixels; the patches in a block share one search

# What the neighbours lack is modelled as a smooth field, with this share of their variance.
SLACK = 0.05
SLACK_FLOOR = 1e-7
SLACK_LENGTH = 5  # pixels
NUGGET = 0.005  # of the slack
TAPER, LEAST_TAPER = 0.4, 5  # in sides of the patch, and in pixels


class Patching(NamedTuple):
    side: int  # pixels
    turned: bool  # whether rotated and reflected patches count as neighbours


class Evidence(NamedTuple):
    values: Cube
    observed: CubeMask
    noise: Noise | None = None  # None: the observed values are exact, and are kept


def refined(estimate: Cube, evidence: Evidence, patching: Patching, shift: int) -> Cube:
    """One pass. Each `shift` lays the patches out differently."""
    values, observed, noise = evidence
    bands = values.shape[2]
    with one_blas_thread():
        matcher = Matcher(estimate, patching.side, patching.turned)
        if _has_components(observed):
            # Every component is then observed wherever the bands are, and a few hold the detail.
            basis = leading_components(estimate.reshape(-1, bands), WHOLE_PIXEL_COMPONENTS)
            mask = observed[..., :WHOLE_PIXEL_COMPONENTS]
            reduced = Evidence(values @ basis, mask, None if noise is None else noise @ basis**2)
            start = estimate @ basis
            return estimate + (_Pass(start, reduced, matcher, shift).run() - start) @ basis.T
        result = np.empty_like(estimate)
        for group in np.array_split(np.arange(bands), math.ceil(bands / BANDS_AT_ONCE)):
            part = Evidence(
                values[..., group], observed[..., group], None if noise is None else noise[group]
            )
            result[..., group] = _Pass(estimate[..., group], part, matcher, shift).run()
        return result


def bands_per_pass(observed: CubeMask) -> float:
    bands = observed.shape[2]
    return (
        WHOLE_PIXEL_COMPONENTS
        if _has_components(observed)
        else bands / math.ceil(bands / BANDS_AT_ONCE)
    )


def _has_components(observed: CubeMask) -> bool:
    """Whether there are many bands, and each pixel has all of them or none."""
    return observed.shape[2] > WHOLE_PIXEL_COMPONENTS and bool(
        (observed == observed[..., :1]).all()
    )


class _Pass:
    def __init__(self, estimate: Cube, evidence: Evidence, matcher: Matcher, shift: int) -> None:
        self._shape, bands = estimate.shape, estimate.shape[2]
        self._matcher, self._shift, self._noise = matcher, shift, evidence.noise
        self._pixels, self._values, self._observed = (
            np.ascontiguousarray(array).reshape(-1, bands) for array in (estimate, *evidence[:2])
        )
        self._side = side = math.isqrt(len(matcher.layout))
        places = np.indices((side, side)).reshape(2, -1).T
        apart = np.linalg.norm(places[:, None] - places, axis=2).astype(np.float32)
        # Far pairs of pixels are where a covariance from few samples is mostly chance.
        self._taper = np.exp(-((apart / max(TAPER * side, LEAST_TAPER)) ** 2) / 2)
        self._slack = np.exp(-apart / SLACK_LENGTH)
        self._window = np.sin(np.pi * (places + 0.5) / side).prod(axis=1)
        self._spectra = _band_covariance(estimate)

    def run(self) -> Cube:
        total, weight = 1e-9 * self._pixels.astype(np.float64), np.full(len(self._pixels), 1e-9)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
            for block in threads.map(self._restore_block, self._blocks()):
                for own, patch, share in block:
                    total[own] += patch * share[:, None]
                    weight[own] += share
        result = (total / weight[:, None]).astype(np.float32)
        if self._noise is None:
            result = np.where(self._observed, self._values, result)
        return result.reshape(self._shape)

    def _blocks(self) -> list[Corners]:
        """Patches that overlap by about half, without those that need nothing."""
        side, stride = self._side, (self._side + 1) // 2
        rows, columns = (
            np.unique(np.arange(offset % stride - stride, size, stride).clip(0, size - side))
            for size, offset in zip(
                self._shape, (self._shift, self._shift + self._shift // stride), strict=False
            )
        )
        corners = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=2).reshape(-1, 2)
        if self._noise is None:
            corners = corners[~self._observed[self._pixels_of(corners)].all(axis=(1, 2))]
        blocks = corners // BLOCK @ [self._shape[1], 1]
        return [corners[blocks == block] for block in np.unique(blocks)]

    def _pixels_of(self, corners: Corners) -> np.ndarray:
        return (corners @ [self._shape[1], 1])[:, None] + self._matcher.layout

    def _restore_block(self, corners: Corners) -> list[tuple[np.ndarray, ...]]:
        """For each patch: its pixels, their most probable values, and how far those are trusted."""
        own, (pixels, weights) = self._pixels_of(corners), self._matcher.neighbours(corners)
        size = max(1, AT_ONCE // (pixels[0].size * self._shape[2]))
        parts = (np.s_[first : first + size] for first in range(0, len(own), size))
        return [
            patch
            for part in parts
            for patch in zip(
                own[part], *self._restore(own[part], pixels[part], weights[part]), strict=True
            )
        ]

    def _restore(
        self,
        own: Int[np.ndarray, "patches area"],
        pixels: Int[np.ndarray, "patches neighbours area"],
        weights: Float32[np.ndarray, "patches neighbours"],
    ) -> tuple[Float[np.ndarray, "patches area bands"], Float[np.ndarray, "patches area"]]:
        count, bands, each = len(own), self._shape[2], np.arange(len(own))[:, None]
        samples = self._pixels.take(pixels, axis=0).reshape(*weights.shape, -1)
        mean = weights[:, None] @ samples
        samples -= mean
        samples *= np.sqrt(weights)[..., None]
        variance = np.einsum("pne,pne->p", samples, samples) / samples.shape[2]
        slack = (SLACK_FLOOR + SLACK * variance)[:, None]

        # The observed entries come first. Patches with fewer are padded with inert ones.
        observed = self._observed[own].reshape(count, -1)
        entries = np.argsort(~observed, axis=1, kind="stable")[:, : observed.sum(axis=1).max()]
        real, (place, band) = observed[each, entries], np.divmod(entries, bands)
        cross = (samples[each, :, entries] @ samples).reshape(*entries.shape, own.shape[1], bands)
        cross *= self._taper[place][..., None]
        cross += (slack[..., None] * self._slack[place])[..., None] * self._spectra[band][
            :, :, None
        ]
        cross = cross.reshape(*entries.shape, samples.shape[2])
        gram = cross[each, :, entries] * (real[:, None] & real[..., None])
        diagonal = np.arange(entries.shape[1])
        gram[:, diagonal, diagonal] += NUGGET * slack + (
            0 if self._noise is None else self._noise[band]
        )
        surprise = (self._values[own].reshape(count, -1) - mean[:, 0])[each, entries] * real
        patches = mean + np.linalg.solve(gram, surprise[..., None]).swapaxes(1, 2) @ cross
        trust = self._window / np.sqrt(variance + 1e-6)[:, None]
        return patches.reshape(*own.shape, bands), trust


def _band_covariance(image: Cube) -> Float32[np.ndarray, "bands bands"]:
    """Of the image's differences, flattened somewhat, with a mean diagonal of 1."""
    bands = image.shape[2]
    steps = np.concatenate([np.diff(image, axis=axis).reshape(-1, bands) for axis in (0, 1)])
    variances, components = np.linalg.eigh(steps.T @ steps)
    variances = np.maximum(variances, 1e-12) ** 0.7
    return (components * (variances / variances.mean() + 0.002)) @ components.T
