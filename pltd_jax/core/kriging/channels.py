"""What kriging sees: every band of every date and of every reference, as one stack."""

import math
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from pltd_jax.core.kriging.references import look_alikes
from pltd_jax.core.problem import Problem
from pltd_jax.core.series.process import YEAR, usual_interval
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import Size
from pltd_jax.ops.tensors import Tensor

MOST_CHANNELS = 400  # under one spectrum, whose cost grows with their square
Group = tuple[int, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Channels:
    """The problem's own come first, with each band's dates side by side."""

    values: Tensor  # zero in the gaps
    observed: Bool[Array, "height width channels"]
    days: Float[Array, " channels"]
    size: Size
    own: int = field(metadata={"static": True})
    dates: int = field(metadata={"static": True})

    @staticmethod
    @jit(light_below=4e6)
    def of(series: Problem) -> "Channels":
        flat, times = series.merged(), jnp.asarray(series.times)
        stack: Any = jnp.where(flat.observed, flat.values, jnp.nan)
        if series.reference is not None:
            guides = jnp.asarray(series.reference, jnp.float32).reshape(*stack.shape[:2], -1)
            alike = [look_alikes(stack, guides)] if len(times) == 1 else []
            stack = jnp.concatenate([stack, guides, *alike], axis=2)
        observed = jnp.isfinite(stack)
        days = jnp.pad(
            jnp.tile(times - times[0], series.values.shape[2]), (0, stack.shape[2] - flat.shape[2])
        )
        return Channels(
            jnp.where(observed, stack, 0), observed, days, flat.size, flat.shape[2], len(times)
        )

    @property
    def bands(self) -> Int[np.ndarray, " channels"]:
        every = np.arange(self.values.shape[2])
        return np.where(
            every < self.own, every // self.dates, every - self.own + self.own // self.dates
        )

    @property
    def frames(self) -> Int[np.ndarray, " channels"]:
        """-1 for a reference."""
        every = np.arange(self.values.shape[2])
        return np.where(every < self.own, every % self.dates, -1)

    @property
    def live(self) -> Bool[Array, " channels"]:
        return self.observed.any(axis=(0, 1))

    def by_frame(self, cube: Shaped[Array, "h w c"]) -> Shaped[Array, "frames h w bands"]:
        return jnp.moveaxis(cube[..., : self.own].reshape(*cube.shape[:2], -1, self.dates), 3, 0)

    def groups(self) -> list[tuple[Group, int]]:
        """Those to model together, and their dates: all, each band's dates, or runs of those."""
        count, series = self.values.shape[2], self.dates > 1
        if count <= MOST_CHANNELS:
            return [(tuple(range(count)), self.dates)]
        references, part = (
            range(self.own, count)[: MOST_CHANNELS // 8],
            self.dates if series else self.own,
        )
        run = math.ceil(part / math.ceil(part / MOST_CHANNELS))  # the last overlaps the one before
        starts = [
            first + min(at, part - run)
            for first in range(0, self.own, part)
            for at in range(0, part, run)
        ]
        return [
            ((*range(start, start + run), *references), run if series else 1) for start in starts
        ]

    def chosen(self, group: Group, dates: int) -> "Channels":
        some, own = np.array(group), sum(channel < self.own for channel in group)
        if len(group) == self.values.shape[2]:
            return self
        return Channels(
            self.values[..., some], self.observed[..., some], self.days[some], self.size, own, dates
        )

    def means(self) -> Float[Array, " channels"]:
        return self.values.sum(axis=1).sum(axis=0) / jnp.maximum(self.observed.sum(axis=(0, 1)), 1)

    def deviations(self) -> Float[Array, " channels"]:
        """A band has one for all its dates, since some show too little."""
        squares = jnp.square(self.values - self.means()).sum(axis=(0, 1), where=self.observed)
        same = jnp.asarray(self.bands[:, None] == self.bands, jnp.float32)
        pooled = jnp.sqrt(same @ squares / jnp.maximum(same @ self.observed.sum(axis=(0, 1)), 1))
        return jnp.maximum(pooled, 1e-6 * jnp.abs(self.values).max(axis=(0, 1)) + 1e-15)

    def lags(self) -> tuple[Float[Array, "c c"], Float[Array, "c c"]]:
        """How far apart two channels are: in usual intervals, and in season, from 0 to 1."""
        days = jnp.abs(self.days[:, None] - self.days)
        interval = usual_interval(jnp.where(self.live & (self.frames >= 0), self.days, jnp.nan))
        return days / interval, jnp.sin(np.pi * days / YEAR) ** 2

    def kernels(self) -> Float[Array, "kernels channels channels"]:
        """Correlations that channels are likely to have: lasting, fading, or seasonal."""
        (lags, seasons), apart = self.lags(), jnp.abs(jnp.subtract(self.bands[:, None], self.bands))
        in_time = [lags / length for length in (1, 4, 16, 100, np.inf)]
        in_time += [2 * seasons, 16 * seasons, 4 * seasons + lags / 200]
        in_spectrum = apart / np.array([1e-3, 4, 100])[:, None, None]
        return jnp.exp(-jnp.stack(in_time)[:, None] - in_spectrum).reshape(-1, *apart.shape)
