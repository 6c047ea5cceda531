"""The stages that compute their answer at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pltd_jax.methods.base import Fill
from pltd_jax.recipes.stage import Estimate, Learned, Stage, Trial
from pltd_jax.recipes.task import Task, Work, padded, problem_of


@dataclass(frozen=True)
class Filling(Stage):
    name = "fill"
    method: Fill

    def settings(self) -> dict[str, Any]:
        return {"method": type(self.method).__name__.lower()}

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        filled = yield from task.fill(self.method)
        return estimate._replace(cube=filled, fitted=filled, diverged=not np.isfinite(filled).all())


@dataclass(frozen=True)
class Residual(Stage):
    name = "residual"

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        from pltd_jax.core.completion import with_residual

        cube = yield from task.call(
            with_residual, problem=task.problem, estimate=padded(estimate.cube)
        )
        return estimate._replace(cube=task.cropped(cube))


@dataclass(frozen=True)
class EmptyDates(Stage):
    name = "empty dates"

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        yield from ()
        return Learned((self,), estimate)

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        from pltd_jax.core.dates import between_dates

        if (seen := task.observation).live_bands.all():
            return estimate
        filled, observed = seen.in_units(estimate.cube), seen.as_stack(seen.observed)
        offsets = (
            filled.sum(axis=(0, 1, 3), where=observed)[:, None]
            / np.maximum(1, observed.sum(axis=(0, 1, 3)))[:, None]
        )
        days = np.float32(seen.dates - seen.dates.min())
        problem = problem_of(
            (filled - offsets).astype(np.float32), observed, seen.as_stack(seen.gaps), times=days
        )
        values, errors = yield from task.call(between_dates, problem=problem, filled=problem.values)
        return estimate._replace(empty_dates=(task.cropped(values) + offsets, task.cropped(errors)))
