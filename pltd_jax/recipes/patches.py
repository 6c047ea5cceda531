"""The stage that refines an estimate by what its own similar patches say."""

import math
from dataclasses import dataclass

import numpy as np

from pltd_jax.data.shapes import CubeMask
from pltd_jax.data.survey import Survey
from pltd_jax.presets import bands_per_pass, ideal_side
from pltd_jax.recipes.stage import Estimate, Stage
from pltd_jax.recipes.task import Task, Work, padded

ENTRY_STEP = 8  # a patch's observed entries are rounded up to its multiples, to compile less


@dataclass(frozen=True)
class Patches(Stage):
    name = "patches"
    is_one_call = True
    rounds: int
    side: int
    turned: bool = False

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        from pltd_jax import core

        seen, noise = task.observation, (task.whole or task).noise
        observed, side = seen.observed, min(self.side, *seen.shape[:2])
        whole = bool((observed == observed[..., :1]).all())
        most = _most_entries(observed, side, bands_per_pass(seen.shape[2], whole), noise is None)
        cube = yield from task.call(
            core.refine,
            {"patching": core.Patching(side, self.turned, most, whole)},
            problem=task.problem,
            estimate=padded(estimate.cube),
            key=task.key,
            rounds=np.int32(self.rounds),
            first_round=np.int32(estimate.rounds),
            noise=None if noise is None else np.float32(noise),
        )
        return estimate._replace(cube=task.cropped(cube), rounds=estimate.rounds + self.rounds)


def side_for(survey: Survey, factor: float = 1) -> int:
    """At a factor of 1, a patch holds a few dozen observed entries."""
    rate, bands = 1 - survey.share, bands_per_pass(survey.bands, survey.beside == 0)
    side = ideal_side(bands, rate, whole_pixels=survey.beside < 0.25 * survey.bands * rate)
    return min(round(factor * float(side)), *survey.shape[:2])


def _most_entries(observed: CubeMask, side: int, bands: int, only_by_gaps: bool) -> int:
    """A bound on the observed entries of a patch that has work to do, in any pass of bands."""
    most = 1
    for first in range(0, observed.shape[2], bands):
        counts = observed[..., min(first, observed.shape[2] - bands) :][..., :bands].sum(axis=2)
        table = np.pad(counts.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
        seen = (
            table[side:, side:]
            - table[side:, :-side]
            - table[:-side, side:]
            + table[:-side, :-side]
        )
        most = max(most, seen.max(where=seen < side**2 * bands + (not only_by_gaps), initial=1))
    return min(side**2 * bands, ENTRY_STEP * math.ceil(most / ENTRY_STEP))
