"""Blends what other stages make of an estimate: by given weights, or by those a trial finds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pltd_jax.data.shapes import Cube
from pltd_jax.presets import USUAL_ROUNDS
from pltd_jax.recipes.stage import Estimate, Learned, Stage, Trial, applied, learned
from pltd_jax.recipes.task import Task, Work

Branch = tuple[Stage, ...]

GAIN_TO_GO_ON = 0.01  # for a round to be followed by more than the usual number
LEAST_WEIGHT = 0.15  # of a branch that is tried again


@dataclass(frozen=True)
class Blend(Stage):
    """Moves the estimate towards each branch's result by its weight."""

    name = "blend"
    branches: tuple[Branch, ...]
    weights: tuple[float, ...]

    def settings(self) -> dict[str, Any]:
        return {"weights": self.weights}

    def parts(self) -> Sequence[Stage]:
        return [stage for branch in self.branches for stage in branch]

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        others = []
        for branch in self.branches:
            others.append((yield from applied(branch, task, estimate)))
        return _blended(estimate, others, self.weights)


@dataclass(frozen=True)
class KeepIfBetter(Stage):
    """Tries its branches on held-out entries, and becomes a Blend of those that gain."""

    name = "keep if better"
    needs_trial = True
    branches: tuple[Branch, ...]
    reported_as: str  # in `Result.tuning`
    least_gain: float = -math.inf  # the share of the squared error that must go
    least_lead: float = -math.inf  # that gain in standard errors
    usual_weight: float = 1.0  # of all the branches together
    rounds: int = 1  # at most; each starts from the last
    budget: float = math.inf  # seconds, for the trial and for doing it all again

    def settings(self) -> dict[str, Any]:
        names = "least_gain", "least_lead", "usual_weight", "rounds", "budget"
        return {
            name: value
            for name in names
            if (value := getattr(self, name)) != getattr(KeepIfBetter, name)
        }

    def parts(self) -> Sequence[Stage]:
        return [stage for branch in self.branches for stage in branch]

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        kept: list[Blend] = []
        branches, last_round, choices = self.branches, 0.0, dict[str, Any]()
        while (
            branches
            and len(kept) < self.rounds
            and 2 * (trial.task.seconds + last_round) <= self.budget
        ):
            started, tried = trial.task.seconds, []
            for branch in branches:
                tried.append((yield from learned(branch, trial, estimate)))
                choices |= tried[-1].choices
            others = [each.estimate for each in tried]
            if failed := [each for each in others if each.diverged]:
                return Learned((), failed[0])
            usual = self.usual_weight / len(branches)
            weights = yield from trial.weights(estimate.cube, [each.cube for each in others], usual)
            better = _blended(estimate, others, weights)
            gain, lead = yield from trial.gain(better.cube, estimate.cube)
            if not (any(weights) and gain > self.least_gain and lead > self.least_lead):
                estimate = estimate._replace(fit=better.fit)
                break
            used = [
                (each.stages, weight) for each, weight in zip(tried, weights, strict=True) if weight
            ]
            kept.append(Blend(*zip(*used, strict=True)))
            goes_on = gain > GAIN_TO_GO_ON or len(kept) < USUAL_ROUNDS
            branches = tuple(
                branch for branch, weight in used if goes_on and weight >= LEAST_WEIGHT
            )
            estimate, last_round = better, trial.task.seconds - started
        return Learned(tuple(kept), estimate, choices | {self.reported_as: self._report(kept)})

    def _report(self, kept: Sequence[Blend]) -> Any:
        if self.reported_as != "rounds":
            return kept[0].weights[0] if kept else 0.0
        return [
            [
                {"side": vars(stage)["side"], "turned": vars(stage)["turned"], "weight": weight}
                for stage, weight in zip(blend.parts(), blend.weights, strict=True)
            ]
            for blend in kept
        ]


def _blended(base: Estimate, others: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    if failed := [each for each in others if each.diverged]:
        return failed[0]
    moves = (
        weight * (other.cube - base.cube) for other, weight in zip(others, weights, strict=True)
    )
    cube: Cube = sum(moves, base.cube)
    return others[0]._replace(cube=cube, fitted=base.fitted)
