"""The framelet tensor nuclear norm (Jiang, Ng, Zhao and Huang, IEEE TIP 29, 2020).

Minimises the weighted nuclear norms of the frontal slices after an undecimated framelet transform
along the bands, subject to the observed entries. It has the authors' four levels, or for few bands
those whose dilation is less than the number of bands.
"""

import functools
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, PRNGKeyArray

from pltd_jax.config import Count, Positive, Weight
from pltd_jax.fitting.algorithm import Algorithm, Sample, Step, Tensor
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.classical.iteration import (
    AdmmConfig,
    Growth,
    Index,
    all_within,
    misfit,
    paste,
)
from pltd_jax.methods.classical.tensors import shrink_singular_values
from pltd_jax.observation import Observation

# B-spline framelets, the low-pass filter first.
FILTERS = {
    "linear": np.array([[1, 2, 1], [1, 0, -1], [-1, 2, -1]]) * np.sqrt([[1], [2], [1]]) / 4,
    "cubic": np.array(
        [
            [1, 4, 6, 4, 1],
            [1, 2, 0, -2, -1],
            [-1, 0, 2, 0, -1],
            [-1, 2, 0, -2, 1],
            [1, -4, 6, -4, 1],
        ]
    )
    * np.sqrt([[1], [4], [6], [4], [1]])
    / 16,
}


@dataclass(frozen=True, kw_only=True)
class FtnnConfig(AdmmConfig):
    steps: Count = 200
    penalty: Positive = 1.0
    growth: Growth = 1.0
    tolerance: Weight = 1e-2  # of any entry's change, and of any coefficient's residual
    filters: Literal["linear", "cubic"] = "linear"
    levels: Count


class Framelet(NamedTuple):
    analysis: Float32[np.ndarray, "slices bands"]  # a tight frame: its transpose undoes it
    weights: Float32[np.ndarray, " slices"]  # of each slice's nuclear norm


def framelet(filters: str, levels: int, bands: int) -> Framelet:
    """The high-pass blocks of each level, and the last low-pass block.

    The authors also threshold the other low-pass blocks, but their synthesis never reads them.
    """
    bank = FILTERS[filters]
    norms, taps = np.linalg.norm(bank, axis=1), np.arange(len(bank)) - len(bank) // 2
    blocks: list[np.ndarray] = []
    weights: list[float] = []
    smooth = np.eye(bands)
    for level in range(levels):
        shifted = [np.roll(smooth, tap * pow(2, level, bands), axis=0) for tap in taps]
        filtered = np.tensordot(bank, shifted, 1)
        smooth, first = filtered[0], 0 if level == levels - 1 else 1
        blocks.extend(filtered[first:])
        weights.extend(norms[first:] * norms[-1] ** level)
    return Framelet(
        np.vstack(blocks, dtype=np.float32), np.repeat(weights, bands).astype(np.float32)
    )


class State(NamedTuple):
    image: Tensor
    multiplier: Float[Array, "slices height width"]


class FtnnAdmm(Algorithm[FtnnConfig]):
    def start(self, sample: Sample, key: PRNGKeyArray) -> State:
        slices = len(self._framelet(sample).weights)
        return State(sample.values, jnp.zeros((slices, *sample.values.shape[:2])))

    def step(self, state: State, sample: Sample, index: Index, key: PRNGKeyArray) -> Step:
        analysis, weights = self._framelet(sample)
        analyse = functools.partial(jnp.einsum, "sb,hwb->shw", analysis)
        penalty = self.config.penalty_at(index)
        offset = state.multiplier / penalty
        thresholds = weights[:, None, None] / penalty
        low_rank = shrink_singular_values(analyse(state.image) + offset, thresholds)
        model = jnp.einsum("shw,sb->hwb", low_rank - offset, analysis)
        image = paste(jnp.maximum(model, 0), sample)
        residual = analyse(image) - low_rank
        return Step(
            State(image, state.multiplier + penalty * residual),
            misfit(jnp.einsum("shw,sb->hwb", low_rank, analysis), sample),
            all_within(self.config.tolerance, image - state.image, residual),
        )

    def estimate(self, state: State, sample: Sample) -> Tensor:
        return state.image

    def _framelet(self, sample: Sample) -> Framelet:
        return framelet(self.config.filters, self.config.levels, sample.values.shape[2])


class Ftnn(Iterative[FtnnConfig]):
    config_type = FtnnConfig

    def configure(self, observation: Observation, preset: str) -> FtnnConfig:
        return FtnnConfig(levels=min(4, max(1, math.ceil(math.log2(observation.shape[2])))))

    def algorithm(self) -> type[FtnnAdmm]:
        return FtnnAdmm

    def floats_per_pixel(self, config: FtnnConfig, bands: int) -> int:
        return 8 * len(FILTERS[config.filters]) * config.levels * bands
