"""Runs a recipe: first without some held-out entries, if it learns from them, and then whole."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pltd_jax.data.shapes import Cube, CubeMask
from pltd_jax.methods.fills import Gaussian
from pltd_jax.recipes.holdout import held_out
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.recipes.stage import Estimate, Stage, Trial, applied, learned
from pltd_jax.recipes.task import Fit, Task, Work, at_once, padded

if TYPE_CHECKING:
    from pltd_jax.core.errors import Drafts, ErrorModel


class Findings(NamedTuple):
    """What a trial found. It holds for the whole observation, and for the rest of its scene."""

    stages: tuple[Stage, ...]
    choices: Mapping[str, Any] = {}
    errors: "ErrorModel | None" = None
    unit: float = 1.0  # what 1 stood for in the trial


def without_held_out(task: Task) -> Task:
    """Its fills and features then lack those entries too."""

    def held() -> Work[CubeMask]:
        yield from ()
        return held_out(task.observation, task.seed)

    seen = task.observation.without(at_once(task.once(("held out", task.seed), held())))
    return Task(lambda: seen, seen.digest, task.seed, task.workspace, task.shared, task)


def tried(recipe: Recipe, task: Task) -> Work[tuple[Findings, Estimate]]:
    from pltd_jax.core.errors import ErrorModel
    from pltd_jax.core.holdout import HeldOut

    seen, reduced = task.observation, without_held_out(task)
    held = seen.observed & ~reduced.observation.observed
    truth = yield from task.call(HeldOut.of, values=padded(seen.values), held=padded(held))
    stages, estimate, choices = yield from learned(
        recipe.stages, Trial(reduced, held, truth), Estimate()
    )
    errors = None
    if recipe.error_bars and not estimate.diverged:
        errors = yield from task.call(
            ErrorModel.of, trial=(yield from _drafts(reduced, estimate, 1)), held=truth
        )
    task.seconds += reduced.seconds
    choices = {"held_out": int(held.sum()), "fits": [], **choices}
    return Findings(stages, choices, errors, float(seen.spans.max()) or 1), estimate


def followed(findings: Findings, task: Task, fit: Fit | None = None) -> Work[Estimate]:
    """`fit` is the trial's, which the result reports unless a later one takes its place."""
    seen, estimate = task.observation, (yield from applied(findings.stages, task, Estimate()))
    estimate = estimate._replace(fit=estimate.fit or fit)
    if findings.errors is None or estimate.diverged:
        return estimate
    scale = np.float32(seen.spans.max() / findings.unit or 1)
    drafts = yield from _drafts(task, estimate, scale)
    squares = yield from task.call(_squared, errors=findings.errors, drafts=drafts)
    squares = task.cropped(squares) / scale**2
    if (noise := task.noise) is not None:
        # Held-out values are noisy too, and that part of their error is not the estimate's.
        squares = np.maximum(squares - noise, 0.1 * squares)
        squares = np.where(seen.observed, squares * noise / (squares + noise + 1e-8), squares)
    return estimate._replace(deviations=np.sqrt(squares))


def _squared(errors: "ErrorModel", drafts: "Drafts") -> Any:
    return errors.squared(drafts)


def _drafts(task: Task, estimate: Estimate, scale: Any) -> Work["Drafts"]:
    from pltd_jax.core.errors import Drafts

    def whole(cube: Cube) -> Any:
        """Mirrored into the padding, where zeros would look like an edge."""
        sizes = zip(padded(cube[..., :0]).shape[:2], cube.shape, strict=False)
        return np.pad(cube, [*((0, more - size) for more, size in sizes), (0, 0)], "symmetric")

    observed, final = whole(task.observation.observed), whole(estimate.cube * scale)
    if estimate.variance is not None:
        return Drafts(observed, final, variance=whole(estimate.variance * scale**2))
    smooth = yield from task.fill(Gaussian())
    fitted = smooth if estimate.fitted is None else estimate.fitted
    return Drafts(observed, final, whole(smooth * scale), whole(fitted * scale))
