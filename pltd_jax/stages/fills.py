"""The stages that are smooth fills."""

from dataclasses import dataclass

import numpy as np

from pltd_jax.data.shapes import Cube
from pltd_jax.methods.base import Fill
from pltd_jax.methods.gaussian import Gaussian, smooth_fill
from pltd_jax.stages.judge import Judge, blend
from pltd_jax.stages.task import Stage, Task, Work


@dataclass(frozen=True)
class CoarseFill(Stage):
    method: Fill

    def apply(self, task: Task) -> Cube:
        filled = task.fill(self.method)
        task.diverged = not np.isfinite(filled).all()
        return filled


@dataclass(frozen=True)
class Residual(Stage):
    """Spreads what the estimate misses at observed entries into the gaps, unless that is noise."""

    wanted: bool

    def apply(self, task: Task) -> Cube:
        seen, estimate = task.observation, task.estimate
        if seen.noisy or not self.wanted:
            return estimate
        return estimate + smooth_fill(seen.values - estimate, seen.observed)


@dataclass(frozen=True)
class Blend(Stage):
    share: float  # of the `gaussian` fill

    def apply(self, task: Task) -> Cube:
        if not self.share:
            return task.estimate
        return blend(task.estimate, [task.fill(Gaussian())], [self.share])

    def tune(self, trial: Task, judge: Judge) -> Work[Stage]:
        with trial.timed():
            [share] = judge.weights(trial.estimate, [trial.fill(Gaussian())], self.share)
        trial.choices["fill_share"] = share
        yield from Blend(share).work(trial)
        return Blend(share)
