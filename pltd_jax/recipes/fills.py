"""The stages that compute their answer at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pltd_jax.methods.base import Fill
from pltd_jax.recipes.stage import Estimate, Stage
from pltd_jax.recipes.task import Task, Work, padded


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
