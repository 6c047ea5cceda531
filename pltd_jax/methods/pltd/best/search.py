"""Finds a recipe in a trial that lacks some observed entries, and then follows it with them all."""

import dataclasses
import math
from collections.abc import Generator, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from feature_export.cache import FeatureCache
from pltd_jax.fitting.run import Assessment
from pltd_jax.methods import find_method
from pltd_jax.methods.base import Job
from pltd_jax.methods.gaussian import Gaussian
from pltd_jax.methods.pltd.best.blending import Judge, blend
from pltd_jax.methods.pltd.best.candidates import configs_to_try, trial_of
from pltd_jax.methods.pltd.best.clock import Clock
from pltd_jax.methods.pltd.best.errors import Stages, less_noise, squared_errors
from pltd_jax.methods.pltd.best.race import Race
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.methods.pltd.patches.refining import Evidence, Patching, refined
from pltd_jax.methods.pltd.patches.sizes import patchings_for
from pltd_jax.noise import noise_variances
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube, Curve

T = TypeVar("T")
Work = Generator[float, None, T]  # yields the share of the whole search that is done
Round = dict[Patching, float]  # the weight of each kind of pass

PROBATION = 0.3  # the share of its steps after which a candidate may be dropped
LEAST_STEPS = 30
# The first rounds nearly always gain, though few held-out entries may fail to show it.
USUAL_ROUNDS = 3
LEAST_GAIN = 0.01  # in held-out error, for a round to be followed by more than the usual
LEAST_WEIGHT = 0.15  # of a kind of pass that is tried again


class Search:
    """Drive `work` to its end. `estimate` stays NaN if every fit diverges."""

    def __init__(self, job: Job[PltdConfig], cache: FeatureCache) -> None:
        self._job, self._cache = job, cache
        self._budget = job.config.time_budget or math.inf
        self._noise = noise_variances(job.observation) if job.observation.noisy else None
        self.clock = Clock()
        self.estimate: Cube = np.full(job.observation.shape, np.nan, np.float32)
        self.history: Curve = np.zeros(0, np.float32)
        self.assessment: Assessment | None = None
        self.parameters, self.device = 0, "cpu"

    def work(self) -> Work[None]:
        seen, trial = self._job.observation, trial_of(self._job)
        judge = Judge(seen.values, seen.observed & ~trial.observation.observed)

        race = Race(trial, self._affordable(trial), self._cache, self.clock)
        yield from _between(0, 0.35, race.advance(PROBATION))
        race.drop_poor(judge)
        yield from _between(0, 0.35, race.advance())
        if not (tried := self._first_stages(trial, race)):
            return
        [share] = judge.weights(tried.fitted, [tried.smooth], self._job.config.fill_share)
        rounds, tried = yield from self._find_rounds(trial.observation, _mixed(tried, share), judge)

        race = Race(self._job, race.kept, self._cache, self.clock)
        yield from _between(0.55, 0.8, race.advance())
        if not (stages := self._first_stages(self._job, race)):
            return
        self.estimate = _mixed(stages, share).final
        for index, weights in enumerate(rounds):
            passes = self._passes(seen, self.estimate, list(weights), index)
            self.estimate = blend(self.estimate, passes, list(weights.values()))
            yield 0.8 + 0.2 * index / len(rounds)

        with self.clock.running():
            errors = squared_errors(tried, judge, stages._replace(final=self.estimate))
        if self._noise is not None:
            errors = less_noise(errors, self._noise, seen.observed)
        chosen = self._record(judge, race.kept, share, rounds)
        self.assessment = Assessment(np.sqrt(errors), chosen)

    def _affordable(self, trial: Job[PltdConfig]) -> list[PltdConfig]:
        """The candidates, cut down so that all the fits take half of the time budget at most."""
        configs = configs_to_try(trial)
        if self._budget == math.inf:
            return configs
        default, started = configs[0], self.clock.seconds
        done = next(Race(trial, [default], self._cache, self.clock).advance())
        fits = self._budget / 2 / ((self.clock.seconds - started) / done)
        if fits >= len(configs):
            return configs
        steps = min(default.steps, max(LEAST_STEPS, int(default.steps * fits / 2)))
        return [dataclasses.replace(default, steps=steps)]

    def _first_stages(self, job: Job[PltdConfig], race: Race) -> Stages | None:
        """The mean of a finished race's fits, and the `gaussian` fill."""
        if not (outcomes := race.outcomes()):
            return None
        estimates, (self.history, *_) = zip(*outcomes.values(), strict=True)
        self.parameters, self.device = race.runs[0].parameters, race.runs[0].device
        with self.clock.running():
            plain = dataclasses.replace(job, config=race.kept[0])
            fitted = find_method(job.method).finish(plain, np.mean(estimates, axis=0))
            smooth = Gaussian().fill(job.observation)
        return Stages(job.observation.observed, smooth, fitted, fitted)

    def _find_rounds(
        self, trial: Observation, stages: Stages, judge: Judge
    ) -> Work[tuple[list[Round], Stages]]:
        """Goes on while rounds gain, and while the budget has room to do it all again."""
        rounds: list[Round] = []
        most = self._job.config.patch_rounds
        estimate, kinds, last_round = stages.final, patchings_for(self._job.observation), 0.0
        while kinds and len(rounds) < most:
            started = self.clock.seconds
            if 2 * (started + last_round) > self._budget:
                break
            passes = self._passes(trial, estimate, kinds, len(rounds))
            weights = judge.weights(estimate, passes, 1 / len(kinds))
            better = blend(estimate, passes, weights)
            if not any(weights) or judge.lead(estimate, better) > 2:
                break
            rounds.append({kind: w for kind, w in zip(kinds, weights, strict=True) if w})
            gains = judge.error(better) < (1 - LEAST_GAIN) * judge.error(estimate)
            goes_on = gains or len(rounds) < USUAL_ROUNDS
            kinds = [kind for kind, w in rounds[-1].items() if goes_on and w >= LEAST_WEIGHT]
            estimate, last_round = better, self.clock.seconds - started
            yield 0.35 + 0.2 * len(rounds) / most
        return rounds, stages._replace(final=estimate)

    def _passes(
        self, seen: Observation, estimate: Cube, kinds: Sequence[Patching], shift: int
    ) -> list[Cube]:
        evidence = Evidence(seen.values, seen.observed, self._noise)
        with self.clock.running():
            return [refined(estimate, evidence, kind, shift) for kind in kinds]

    def _record(
        self, judge: Judge, fits: Sequence[PltdConfig], share: float, rounds: Sequence[Round]
    ) -> dict[str, Any]:
        fields, spans = ("steps", "edge_weight", "band_weight"), self._job.observation.spans
        return {
            "held_out": int(judge.held.sum()),
            "fits": [{name: getattr(config, name) for name in fields} for config in fits],
            "fill_share": share,
            "rounds": [
                [{**kind._asdict(), "weight": weight} for kind, weight in weights.items()]
                for weights in rounds
            ],
            "noise": None if self._noise is None else (np.sqrt(self._noise) * spans).tolist(),
        }


def _mixed(stages: Stages, share: float) -> Stages:
    return stages._replace(final=blend(stages.fitted, [stages.smooth], [share]))


def _between(start: float, end: float, shares: Iterable[float]) -> Work[None]:
    return (start + (end - start) * share for share in shares)
