"""What kriging sees: every band of every date and of every reference, as one stack."""

import functools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int

from pltd_jax.data.dates import YEAR, usual_interval
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube, CubeMask
from pltd_jax.methods.kriging.look_alikes import look_alikes

MOST_CHANNELS = 400  # under one spectrum, whose cost grows with their square


class Channels(NamedTuple):
    values: Cube
    observed: CubeMask
    spans: Float[np.ndarray, " channels"]  # what 1 stands for
    bands: Int[np.ndarray, " channels"]  # those of the references follow the image's own
    frames: Int[np.ndarray, " channels"]  # negative for a reference
    days: Float[np.ndarray, " channels"]

    @staticmethod
    @functools.lru_cache(maxsize=1)  # both parts of a stage ask for it
    def of(seen: Observation) -> "Channels":
        guides = [seen.reference]
        if seen.reference and not seen.frames.any():
            guides.append(look_alikes(seen, seen.reference))
        stack = _own(seen)
        for more in map(_own, filter(None, guides)):
            more = more._replace(
                bands=more.bands + stack.bands.max() + 1,
                frames=more.frames - 1,
                days=more.days + stack.days[0],
            )
            stack = Channels(*(np.concatenate(pair, -1) for pair in zip(stack, more, strict=True)))
        return stack

    def chosen(self, channels: Int[np.ndarray, " some"]) -> "Channels":
        return Channels(*(part[..., channels] for part in self))

    def within(self, area: tuple[slice, slice]) -> "Channels":
        return self._replace(values=self.values[area], observed=self.observed[area])

    def groups(self) -> list[Int[np.ndarray, " some"]]:
        """Those to model together: all, or else each band's dates, or else runs of those."""
        every = np.arange(len(self.bands))
        if len(every) <= MOST_CHANNELS:
            return [every]
        own, references = every[self.frames >= 0], every[self.frames < 0][: MOST_CHANNELS // 8]
        series = self.frames.max() > 0
        parts = [own[self.bands[own] == b] for b in np.unique(self.bands[own])] if series else [own]
        return [
            np.append(run, references)
            for part in parts
            for run in np.array_split(part, math.ceil(len(part) / MOST_CHANNELS))
        ]

    def means(self) -> Float32[np.ndarray, " channels"]:
        total = self.values.sum(axis=(0, 1), dtype=float)
        return (total / self.observed.sum(axis=(0, 1))).astype(np.float32)

    def deviations(self) -> Float[np.ndarray, " channels"]:
        """In the data's units a band has one for all its dates, since some show too little."""
        squares = np.square(self.values - self.means()).sum(axis=(0, 1), where=self.observed)
        counts = np.bincount(self.bands, self.observed.sum(axis=(0, 1)))[self.bands]
        pooled = np.bincount(self.bands, squares * self.spans**2)[self.bands] / counts
        return np.maximum(np.sqrt(pooled) / self.spans, 1e-4)

    def lags(self) -> tuple[Float[np.ndarray, "c c"], Float[np.ndarray, "c c"]]:
        """How far apart two channels are: in usual intervals, and in season, from 0 to 1."""
        days = np.abs(self.days[:, None] - self.days)
        return days / usual_interval(self.days), np.sin(np.pi * days / YEAR) ** 2

    def kernels(self) -> Float32[np.ndarray, "kernels channels channels"]:
        """Correlations that channels are likely to have: lasting, fading, or seasonal."""
        (lags, seasons), apart = self.lags(), np.abs(self.bands[:, None] - self.bands)
        in_time = [np.exp(-lags / length) for length in (1, 4, 16, 100, np.inf)]
        in_time += [np.exp(-2 * seasons), np.exp(-16 * seasons), np.exp(-4 * seasons - lags / 200)]
        in_spectrum = [np.exp(-apart / length) for length in (1e-3, 4, 100)]
        return np.array([time * bands for time in in_time for bands in in_spectrum], np.float32)


def _own(seen: Observation) -> Channels:
    spans = np.where(seen.spans > 0, seen.spans, 1)
    return Channels(seen.values, seen.observed, spans, seen.bands, seen.frames, seen.days)
