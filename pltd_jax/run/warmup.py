"""What JAX can do while the PyTorch child makes the features."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

import numpy as np

from feature_export.backbones import USUAL_WIDTHS, token_grid
from pltd_jax.methods.base import Iterative
from pltd_jax.recipes.fit import fits_for
from pltd_jax.recipes.patches import Patches
from pltd_jax.recipes.stage import Estimate
from pltd_jax.recipes.task import Task, compile_ahead
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.run.jobs import Job

LEAST_PIXELS = 128**2  # below this, a backbone that cannot be had is better reported at once


def warm_up(jobs: Sequence[Job], workspace: Workspace) -> None:
    """Loads JAX, and compiles a lone job's fit and patches."""
    from pltd_jax.run.loop import BatchedRun

    recipe, features = jobs[0].recipe, jobs[0].recipe.config.features()
    if len(jobs) > 1 or recipe.has_trial or not (features and features.backbone in USUAL_WIDTHS):
        return
    if np.prod(shape := recipe.survey.shape[:2]) < LEAST_PIXELS:
        return
    task = Task(jobs[0].load, jobs[0].source, jobs[0].seed, workspace)
    grid = token_grid(shape, features.stride)
    tokens = np.zeros((*grid, USUAL_WIDTHS[features.backbone]), np.float32)
    blank, patches = Estimate(task.observation.values), recipe.stages[-1]
    # A fit that is too large is left for the scheduler to explain.
    with ThreadPoolExecutor(1) as beside, contextlib.suppress(MemoryError, RuntimeError):
        if isinstance(patches, Patches):
            beside.submit(compile_ahead, *next(patches.apply(task, blank)))
        BatchedRun(fits_for(task, tokens, [cast(Iterative, recipe.config.alone())]), 1).estimates()
