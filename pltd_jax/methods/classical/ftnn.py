"""The framelet tensor nuclear norm (Jiang, Ng, Zhao and Huang, IEEE TIP 29, 2020).

Minimises the weighted nuclear norms of the frontal slices after an undecimated framelet transform
along the bands, subject to the observed entries. It has the authors' four levels, or for few bands
those whose dilation is less than the number of bands.
"""

import functools
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.data.survey import Survey
from pltd_jax.methods.classical.iteration import (
    Admm,
    Growth,
    Step,
    all_within,
    misfit,
    paste,
)
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.ops.tensors import Index, Tensor, shrink_singular_values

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


@dataclass(frozen=True, kw_only=True)
class Ftnn(Admm):
    steps: Count = 200
    penalty: Positive = 1.0
    growth: Growth = 1.0
    tolerance: Weight = 1e-2  # of any entry's change, and of any coefficient's residual
    filters: Literal["linear", "cubic"] = "linear"
    levels: Count

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        return cls(levels=min(4, max(1, math.ceil(math.log2(survey.shape[2])))))

    def floats_per_pixel(self, bands: int) -> int:
        return 8 * len(FILTERS[self.filters]) * self.levels * bands

    def rivals(self) -> list[Settings]:
        return [{"filters": "cubic"}]

    def start(self, problem: Problem, key: PRNGKeyArray) -> State:
        slices = len(self._framelet(problem).weights)
        return State(problem.values, jnp.zeros((slices, *problem.values.shape[:2])))

    def iterate(self, state: State, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        analysis, weights = self._framelet(problem)
        analyse = functools.partial(jnp.einsum, "sb,hwb->shw", analysis)
        penalty = self.penalty_at(index)
        offset = state.multiplier / penalty
        thresholds = weights[:, None, None] / penalty
        low_rank = shrink_singular_values(analyse(state.image) + offset, thresholds)
        model = jnp.einsum("shw,sb->hwb", low_rank - offset, analysis)
        image = paste(jnp.maximum(model, 0), problem)
        residual = analyse(image) - low_rank
        return Step(
            State(image, state.multiplier + penalty * residual),
            misfit(jnp.einsum("shw,sb->hwb", low_rank, analysis), problem),
            all_within(self.tolerance, image - state.image, residual),
        )

    def _framelet(self, problem: Problem) -> Framelet:
        return framelet(self.filters, self.levels, problem.values.shape[2])
