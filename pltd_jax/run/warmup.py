"""What JAX can do while the PyTorch child makes the features."""

import importlib
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from feature_export.backbones import USUAL_WIDTHS, token_grid
from pltd_jax.methods.base import Iterative
from pltd_jax.run.jobs import Job
from pltd_jax.stages.fit import fits_for
from pltd_jax.stages.task import Task
from pltd_jax.stages.workspace import Workspace

LEAST_PIXELS = 128**2  # below this, a backbone that cannot be had is better reported at once


def warm_up(jobs: Sequence[Job], workspace: Workspace) -> Callable[[], object]:
    """For another thread. It loads JAX, and compiles a lone job's fit on blank tokens."""
    job, features = jobs[0], jobs[0].config.features()
    if len(jobs) > 1 or not (features and job.kind.batched and features.backbone in USUAL_WIDTHS):
        return load_jax
    task = Task(job.load, job.source, job.seed, workspace)
    if np.prod(shape := task.observation.shape[:2]) < LEAST_PIXELS or job.config.scouted:
        return load_jax
    grid = token_grid(shape, features.stride)
    task.tokens = np.zeros((*grid, USUAL_WIDTHS[features.backbone]), np.float32)

    def compile_fit() -> None:
        from pltd_jax.run.loop import BatchedRun

        BatchedRun(fits_for(task, [cast(Iterative, job.config.alone())]), 1).estimates()

    return compile_fit


def load_jax() -> None:
    importlib.import_module("pltd_jax.run.loop")
