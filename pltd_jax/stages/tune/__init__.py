"""`best`: tunes any recipe on held-out entries, and then follows it with all the entries."""

import math
from dataclasses import dataclass

import numpy as np

from feature_export.client import Guide
from pltd_jax.methods.gaussian import Gaussian
from pltd_jax.stages.judge import Judge
from pltd_jax.stages.task import Recipe, Stage, Task, Work, follow
from pltd_jax.stages.tune.errors import Stages, less_noise, squared_errors
from pltd_jax.stages.tune.holdout import held_out


@dataclass(frozen=True)
class Tune(Stage):
    recipe: Recipe
    budget: float | None = None  # seconds

    def guides(self, task: Task) -> list[Guide]:
        if not (guides := [guide for each in self.recipe.values() for guide in each.guides(task)]):
            return []
        trial = self._trial(task)
        return guides + [guide for each in self.recipe.values() for guide in each.guides(trial)]

    def work(self, task: Task) -> Work[None]:
        seen, trial = task.observation, self._trial(task)
        judge = Judge(seen.values, seen.observed & ~trial.observation.observed)
        chosen = yield from follow(self.recipe, trial, judge)
        task.fit, task.diverged, task.seconds = trial.fit, trial.diverged, trial.seconds
        if not task.diverged:
            yield from follow(chosen, task)
        if task.diverged:
            return
        with task.timed():
            errors = squared_errors(_stages(trial), judge, _stages(task))
        if task.noise is not None:
            errors = less_noise(errors, task.noise, seen.observed)
        noise = None if task.noise is None else (np.sqrt(task.noise) * seen.spans).tolist()
        task.deviations, held = np.sqrt(errors), int(judge.held.sum())
        task.choices = {"held_out": held, "fits": [], **trial.choices, "noise": noise}

    def _trial(self, task: Task) -> Task:
        """Without the held-out entries, which its fills and features then lack too."""
        held = task.once(("held out", task.seed), lambda: held_out(task.observation, task.seed))
        seen, budget = task.observation.without(held), self.budget or math.inf
        return Task(lambda: seen, seen.digest, task.seed, task.workspace, task.shared, task, budget)


def _stages(task: Task) -> Stages:
    smooth, fitted = task.fill(Gaussian()), task.after["residual"]
    return Stages(task.observation.observed, smooth, fitted, task.estimate)
