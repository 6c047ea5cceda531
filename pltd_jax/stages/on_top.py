"""The stage that blends a costly fit into the estimate, if held-out entries show that it pays."""

from dataclasses import dataclass, replace

from feature_export.client import Guide
from pltd_jax.data.shapes import Cube
from pltd_jax.stages.judge import Judge, blend
from pltd_jax.stages.task import Recipe, Stage, Task, Work, follow

LEAST_LEAD = 1.0  # standard errors


@dataclass(frozen=True, eq=False)
class OnTop(Stage):
    recipe: Recipe
    least_gain: float  # the share of the held-out squared error that it must remove
    thorough: bool  # tune it, and fit again with the held-out entries
    scout: Stage | None = None  # a cheap one; where that gains too little, the fit is not tried
    share: float = 0.0
    fitted: tuple[str, Cube] | None = None  # an observation's digest, and its trial's fit

    def guides(self, task: Task) -> list[Guide]:
        on_whole = task.whole is None and not (self.thorough or self.share)
        if on_whole or self.least_gain >= 1:
            return []
        return [guide for stage in self.recipe.values() for guide in stage.guides(task)]

    def work(self, task: Task) -> Work[None]:
        base, recipe = task.estimate, self.recipe
        if self.fitted and self.fitted[0] == task.digest:
            # The fit lacks the held-out entries, but the stage after it brings them back.
            task.estimate = task.after["fit"] = self.fitted[1]
            recipe = {"residual": recipe["residual"]}
        if self.share:
            yield from follow(recipe, task)
        task.estimate = blend(base, [task.estimate], [self.share])

    def tune(self, trial: Task, judge: Judge) -> Work[Stage]:
        base, dropped = trial.estimate, replace(self, recipe={}, least_gain=1)
        trial.choices["fit_share"] = 0.0
        if self.least_gain >= 1:
            return dropped
        if self.scout:
            yield from self.scout.work(trial)
            scouted, trial.estimate = trial.estimate, base
            if not self._share(base, scouted, judge):
                return dropped
        chosen = yield from follow(self.recipe, trial, judge if self.thorough else None)
        if trial.diverged:
            return dropped
        share = trial.choices["fit_share"] = self._share(base, trial.estimate, judge)
        trial.estimate = blend(base, [trial.estimate], [share])
        fitted = (trial.whole or trial).digest, trial.after["fit"]
        kept = None if self.thorough and share else fitted
        return OnTop(chosen, self.least_gain if share else 1, self.thorough, None, share, kept)

    def _share(self, base: Cube, other: Cube, judge: Judge) -> float:
        share = min(1.0, judge.weights(base, [other], 0.3)[0])
        better = blend(base, [other], [share])
        gains = judge.error(better) < (1 - self.least_gain) * judge.error(base)
        return share if gains and judge.lead(better, base) > LEAST_LEAD else 0.0
