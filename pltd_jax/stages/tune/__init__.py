"""Tries a recipe without some held-out entries, and then follows it with all the entries."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feature_export.client import Guide
from pltd_jax.methods.gaussian import Gaussian
from pltd_jax.stages.judge import Judge
from pltd_jax.stages.task import Recipe, Stage, Task, Work, follow
from pltd_jax.stages.tune.errors import ErrorModel, less_noise
from pltd_jax.stages.tune.holdout import held_out
from pltd_jax.stages.tune.signs import Stages


@dataclass(frozen=True)
class Tune(Stage):
    recipe: Recipe
    budget: float | None = None  # seconds
    chooses: bool = True  # False: the trial only shows the size of the errors
    error_bars: bool = True
    pilot: bool = False  # leave the lesson for other tasks, and do not follow it

    def guides(self, task: Task) -> list[Guide]:
        tasks = task, self._trial(task)
        return [guide for each in tasks for guide in _guides(self.recipe, each)]

    def work(self, task: Task) -> Work[None]:
        seen, trial = task.observation, self._trial(task)
        judge = Judge(seen.values, seen.observed & ~trial.observation.observed)
        chosen = yield from follow(self.recipe, trial, judge if self.chooses else None)
        task.fit, task.diverged, task.seconds = trial.fit, trial.diverged, trial.seconds
        if task.diverged:
            return
        unit = float(seen.spans.max()) or 1
        with task.timed():
            errors = ErrorModel.of(_stages(trial, 1), judge) if self.error_bars else None
        choices = {"held_out": int(judge.held.sum()), "fits": [], **trial.choices}
        task.lesson = Lesson(chosen, errors, unit, choices)
        if not self.pilot:
            yield from task.lesson.work(task)

    def _trial(self, task: Task) -> Task:
        """Without the held-out entries, which its fills and features then lack too."""
        held = task.once(("held out", task.seed), lambda: held_out(task.observation, task.seed))
        seen, budget = task.observation.without(held), self.budget or math.inf
        return Task(lambda: seen, seen.digest, task.seed, task.workspace, task.shared, task, budget)


@dataclass(frozen=True, eq=False)
class Lesson(Stage):
    """What a trial found. It holds for the whole observation, and for the rest of its scene."""

    recipe: Recipe
    errors: ErrorModel | None
    unit: float  # what 1 stood for in the trial
    choices: dict[str, Any] = field(default_factory=dict)

    def guides(self, task: Task) -> list[Guide]:
        return _guides(self.recipe, task)

    def work(self, task: Task) -> Work[None]:
        seen = task.observation
        yield from follow(self.recipe, task)
        noise = None if task.noise is None else (np.sqrt(task.noise) * seen.spans).tolist()
        task.choices = {**self.choices, "noise": noise}
        if self.errors is None or task.diverged:
            return
        scale = np.float32(seen.spans.max() / self.unit or 1)
        with task.timed():
            errors = self.errors.squared(_stages(task, scale)) / scale**2
        if task.noise is not None:
            errors = less_noise(errors, task.noise, seen.observed)
        task.deviations = np.sqrt(errors)


def _guides(recipe: Recipe, task: Task) -> list[Guide]:
    return [guide for stage in recipe.values() for guide in stage.guides(task)]


def _stages(task: Task, scale: Any) -> Stages:
    coarse = task.fill(Gaussian()) if task.coarse is None else task.coarse
    fitted = task.after.get("residual", coarse)
    spread = None if task.spread is None else task.spread * scale**2
    cubes = (cube * scale for cube in (coarse, fitted, task.estimate))
    return Stages(task.observation.observed, *cubes, spread)  # type: ignore[call-arg]
