"""The stage that fills a few lone pixels from their surroundings."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from pltd_jax.ops.blas import one_blas_thread
from pltd_jax.ops.specks import RADIUS, kriged
from pltd_jax.recipes.stage import Estimate, Stage
from pltd_jax.recipes.task import Task, Work


@dataclass(frozen=True)
class Specks(Stage):
    name = "kriging of lone pixels"
    knows_its_error = True
    error_bars: bool

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        seen, started = task.observation, perf_counter()
        margins = [(RADIUS, RADIUS)] * 2 + [(0, 0)]
        values, observed = np.pad(seen.values, margins), np.pad(seen.observed, margins)
        cube, variance = seen.values.copy(), np.zeros_like(seen.values)
        with one_blas_thread():
            for pixel in map(tuple, np.argwhere((seen.gaps & ~seen.set_aside).any(axis=2))):
                cube[pixel], variance[pixel] = kriged(values, observed, pixel)
        task.seconds += perf_counter() - started
        yield from ()
        return Estimate(cube, fitted=cube, deviations=variance**0.5 if self.error_bars else None)
