"""Fills the missing entries of images, spectral cubes, volumes and video from the data alone."""

from pltd_jax.api import restore, restore_many
from pltd_jax.errors import InputError
from pltd_jax.fitting.optimizers import Optimizer
from pltd_jax.jobs import Result
from pltd_jax.masks import draw_mask
from pltd_jax.metrics import score
from pltd_jax.sweep.cluster import Cluster
from pltd_jax.sweep.grid import Grid
from pltd_jax.sweep.runner import run_sweep

__all__ = [
    "Cluster",
    "Grid",
    "InputError",
    "Optimizer",
    "Result",
    "draw_mask",
    "restore",
    "restore_many",
    "run_sweep",
    "score",
]
