"""Fits as pure JAX functions, for your own jit, vmap and grad. docs/core.md has examples."""

from pltd_jax.core.descent import descent
from pltd_jax.core.model import PLTD, pltd
from pltd_jax.core.problem import Problem
from pltd_jax.core.solver import Metrics, Solution, Solver, State, solve

__all__ = ["PLTD", "Metrics", "Problem", "Solution", "Solver", "State", "descent", "pltd", "solve"]
