"""The stage that refines an estimate by what its own similar patches say."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from feature_export.cache import digest
from pltd_jax.data.shapes import Cube
from pltd_jax.stages.judge import Judge, blend
from pltd_jax.stages.patches.refining import Evidence, refined
from pltd_jax.stages.patches.sizes import patchings_for, style_for, usual_patching
from pltd_jax.stages.patches.styles import FIRST_STYLE, Patching
from pltd_jax.stages.task import Stage, Task, Work

Round = dict[Patching, float]  # the weight of each kind of pass

# The first rounds nearly always gain, though few held-out entries may fail to show it.
USUAL_ROUNDS = 3
START_SHARE = 0.1  # after many rounds, for the detail that they have smoothed away
LEAST_GAIN = 0.01  # in held-out error, for a round to be followed by more than the usual
LEAST_WEIGHT = 0.15  # of a kind of pass that is tried again


@dataclass(frozen=True)
class Patches(Stage):
    count: int  # of rounds; if tuned, at most
    rounds: tuple[Round, ...] = ()  # as a trial found them
    least_gain: float | None = None  # if given, a trial tries one kind, and a round must gain so
    as_released: bool = False

    def apply(self, task: Task) -> Cube:
        estimate = self._unweighted(task)
        for shift, weights in enumerate(self.rounds):
            passes = self._passes(task, estimate, weights, shift)
            estimate = blend(estimate, passes, list(weights.values()))
        return estimate

    def tune(self, trial: Task, judge: Judge) -> Work[Stage]:
        """Goes on while rounds gain, and while the budget has room to do it all again."""
        rounds: list[Round] = []
        seen, last_round = (trial.whole or trial).observation, 0.0
        kinds = patchings_for(seen) if self.least_gain is None else [usual_patching(seen)]
        kinds = [] if (self.least_gain or 0) >= 1 else kinds
        while (
            kinds and len(rounds) < self.count and 2 * (trial.seconds + last_round) <= trial.budget
        ):
            estimate, started = trial.estimate, trial.seconds
            with trial.timed():
                passes = self._passes(trial, estimate, kinds, len(rounds))
            weights = judge.weights(estimate, passes, 1 / len(kinds))
            better = blend(estimate, passes, weights)
            if not any(weights) or judge.lead(estimate, better) > 2:
                break
            needed = self.least_gain or -math.inf
            if judge.error(better) > (1 - needed) * judge.error(estimate):
                break
            rounds.append({kind: w for kind, w in zip(kinds, weights, strict=True) if w})
            gains = judge.error(better) < (1 - LEAST_GAIN) * judge.error(estimate)
            goes_on = gains or len(rounds) < USUAL_ROUNDS
            kinds = [kind for kind, w in rounds[-1].items() if goes_on and w >= LEAST_WEIGHT]
            trial.estimate, last_round = better, trial.seconds - started
        trial.choices["rounds"] = [
            [{**kind._asdict(), "weight": weight} for kind, weight in each.items()]
            for each in rounds
        ]
        yield from ()
        return replace(self, count=0, rounds=tuple(rounds))

    def _unweighted(self, task: Task) -> Cube:
        """Rounds beyond the usual ones err differently rather than less, so they are averaged."""
        estimate = pooled = task.estimate
        for shift in range(self.count):
            [estimate] = self._passes(task, estimate, [usual_patching(task.observation)], shift)
            pooled = pooled + (estimate - pooled) / max(1, shift + 1 - USUAL_ROUNDS)
        if self.as_released or self.count <= USUAL_ROUNDS:
            return estimate
        return blend(pooled, [task.estimate], [START_SHARE])

    def _passes(
        self, task: Task, estimate: Cube, kinds: Iterable[Patching], shift: int
    ) -> list[Cube]:
        seen, whole = task.observation, task.whole or task
        evidence = Evidence(seen.values, seen.observed, whole.noise)
        style = FIRST_STYLE if self.as_released else style_for(whole.observation)
        passes = [
            functools.partial(refined, estimate, evidence, kind, shift, style) for kind in kinds
        ]
        if estimate is task.after.get("kriging"):  # a scout may have been here
            return [task.once((digest(estimate), each.args[2:]), each) for each in passes]
        return [each() for each in passes]
