"""Compiles a lone job's later programs while a core would be idle."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

import numpy as np

from feature_export.backbones import USUAL_WIDTHS, token_grid
from pltd_jax.methods.base import Iterative
from pltd_jax.recipes.fit import fits_for
from pltd_jax.recipes.task import Task, compile_ahead
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.run.jobs import Job

LEAST_PIXELS = 128**2  # below this, a backbone that cannot be had is better reported at once


@contextlib.contextmanager
def compiling_beside(job: Job, task: Task) -> Iterator[None]:
    """A failure is left for the real call to meet."""
    with ThreadPoolExecutor(1) as beside:
        for call in [call for stage in job.recipe.stages for call in stage.foreseen(task)]:
            beside.submit(compile_ahead, call)
        yield


def warm_up(jobs: Sequence[Job], workspace: Workspace) -> None:
    """Loads JAX, and compiles the fit too, while the PyTorch child makes the features."""
    from pltd_jax.run.loop import BatchedRun

    recipe, features = jobs[0].recipe, jobs[0].recipe.config.features()
    if len(jobs) > 1 or recipe.has_trial or not (features and features.backbone in USUAL_WIDTHS):
        return
    if np.prod(shape := recipe.survey.shape[:2]) < LEAST_PIXELS:
        return
    task = Task(jobs[0].load, jobs[0].source, jobs[0].seed, workspace)
    grid = token_grid(shape, features.stride)
    tokens = np.zeros((*grid, USUAL_WIDTHS[features.backbone]), np.float32)
    # A fit that is too large is left for the scheduler to explain.
    with contextlib.suppress(MemoryError, RuntimeError), compiling_beside(jobs[0], task):
        BatchedRun(fits_for(task, tokens, [cast(Iterative, recipe.config.alone())]), 1).estimates()
