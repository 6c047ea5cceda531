"""Fills the missing entries of images, spectral cubes, volumes and video from the data alone."""

import importlib
from types import ModuleType

from pltd_jax.api import observed_from_qa, restore, restore_file, restore_many, tokens
from pltd_jax.data.metrics import score
from pltd_jax.data.patterns import draw_mask
from pltd_jax.errors import InputError
from pltd_jax.labelled import restore_xarray
from pltd_jax.methods.optimizers import Optimizer
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.restoring.delivery import Written
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.jobs import Result
from pltd_jax.sweep.grid import Grid
from pltd_jax.sweep.runner import run_sweep
from pltd_jax.validation import validate

__all__ = [
    "Cluster",
    "Grid",
    "InputError",
    "Optimizer",
    "Recipe",
    "Result",
    "Written",
    "core",
    "draw_mask",
    "observed_from_qa",
    "restore",
    "restore_file",
    "restore_many",
    "restore_xarray",
    "run_sweep",
    "score",
    "solvers",
    "tokens",
    "validate",
]


def __getattr__(name: str) -> ModuleType:
    """These load JAX, so they wait for their first use."""
    if name not in ("core", "solvers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
