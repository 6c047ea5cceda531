"""Methods as pure JAX functions, for your own jit, vmap and grad. docs/core.md has examples."""

from pltd_jax.core.completion import complete
from pltd_jax.core.descent import descent
from pltd_jax.core.kriging import Kriged, krige
from pltd_jax.core.model import PLTD, pltd
from pltd_jax.core.patches import refine
from pltd_jax.core.patches.styles import Patching
from pltd_jax.core.problem import Problem
from pltd_jax.core.scores import psnr, random_mask, ssim
from pltd_jax.core.series.screening import screen
from pltd_jax.core.smooth import smooth_fill
from pltd_jax.core.solver import Metrics, Solution, Solver, State, solve

__all__ = [
    "PLTD",
    "Kriged",
    "Metrics",
    "Patching",
    "Problem",
    "Solution",
    "Solver",
    "State",
    "complete",
    "descent",
    "krige",
    "pltd",
    "psnr",
    "random_mask",
    "refine",
    "screen",
    "smooth_fill",
    "solve",
    "ssim",
]
