"""All of the `fast` preset for scattered gaps, as one function."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax import presets
from pltd_jax.core.model import PLTD, pltd
from pltd_jax.core.optimizers import clip_by_running_norm, muon, schedule
from pltd_jax.core.patches import refine
from pltd_jax.core.problem import Problem
from pltd_jax.core.smooth import smooth_fill
from pltd_jax.core.solver import solve
from pltd_jax.data.observation import LEAST_BAND_RANGE
from pltd_jax.errors import require_known
from pltd_jax.ops.tensors import Tensor


def complete(problem: Problem, key: PRNGKeyArray, **settings: Any) -> Tensor:
    """A fit of PLTD, its blend with the smooth fill, and the patches, as `restore` runs them.

    The values may have any unit, and the tokens may be None. `settings` replace the preset's.
    """
    flat, shape = problem.merged(), problem.values.shape
    low, high, span = _ranges(flat)
    scaled = replace(flat, values=(flat.values - low) / span, band_means=None).cleaned()
    gaps, bands = flat.gaps.sum(axis=2), flat.shape[2]
    beside = jnp.vdot(flat.observed.sum(axis=2), gaps / jnp.maximum(gaps.sum(), 1))
    config = presets.long_fit(flat.shape, beside, xp=jnp)
    config |= presets.for_scattered_gaps(config, bands, short=True, xp=jnp)
    if len(shape) == 3 and bands > 16:
        config["transform"] = "conv_first"
    for name in settings:
        require_known("setting", name, config)
    config |= settings

    rate = schedule("trapezoid", config["learning_rate"], config["steps"])
    clipping = [] if config["clip"] is None else [clip_by_running_norm(config["clip"])]
    model = {name: value for name, value in config.items() if name in PLTD.__annotations__}
    solver = pltd(optax.chain(*clipping, muon(rate, b2=config["beta2"])), **model)
    estimate = solve(solver, scaled, key, config["steps"]).estimate
    if config["fill_residual"]:
        estimate = with_residual(scaled, estimate)
    estimate += config["fill_share"] * (smooth_fill(scaled) - estimate)
    estimate = refine(scaled, estimate, key, rounds=config["patch_rounds"]) * span + low
    # Data that is never negative, or that lies in 0..1, stays so.
    floor = jnp.where(low.min() >= 0, 0, -jnp.inf)
    estimate = estimate.clip(floor, jnp.where((floor == 0) & (high.max() <= 1), 1, jnp.inf))
    return jnp.where(flat.observed, flat.values, estimate).reshape(shape)


def with_residual(problem: Problem, estimate: Tensor) -> Tensor:
    """Spreads what the estimate misses at the observed entries into the gaps."""
    means = jnp.zeros((1, 1, *estimate.shape[2:]))
    missed = replace(problem, values=problem.values - estimate, band_means=means)
    return estimate + smooth_fill(missed)


def _ranges(problem: Problem) -> tuple[Float[Array, " bands"], ...]:
    """Each band's least and largest value, and what 1 is to stand for, as in an `Observation`."""
    values, seen = problem.values, problem.observed
    low = values.min(axis=(0, 1), where=seen, initial=jnp.inf)
    high = values.max(axis=(0, 1), where=seen, initial=-jnp.inf)
    low, high = (jnp.where(seen.any(axis=(0, 1)), bound, 0) for bound in (low, high))
    span = jnp.minimum((high - low).max(), (high - low) / LEAST_BAND_RANGE)
    return low, high, jnp.maximum(span, 1e-30)
