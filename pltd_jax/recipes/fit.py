"""The stage that is an iterative fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feature_export.cache import Tokens
from feature_export.client import Guide
from pltd_jax.data.noise import band_weights
from pltd_jax.data.shapes import Cube, Curve
from pltd_jax.methods.base import FeatureSettings, FinishSettings, Iterative
from pltd_jax.recipes.stage import Estimate, Learned, Stage, Trial, applied
from pltd_jax.recipes.task import Fit, Task, Work

STRIDE = 10  # steps; a fit pauses only at their multiples
SETTLING_STEPS = 50  # before these are over, a sound fit may still overshoot
PROBATION = 0.3  # the share of its steps after which a candidate may be dropped
LEAST_STEPS = 30  # that a time budget leaves
# Leads over the default, in standard errors. With few held-out entries, small ones are chance.
LEAD_TO_JOIN, LEAD_TO_REPLACE = 1.5, 3.0


def diverged(estimate: Cube, history: Curve) -> bool:
    """Whether a fit is not finite, lies far outside the data, or blew up and did not recover."""
    if not (np.isfinite(history).all() and math.isfinite(size := float(np.abs(estimate).mean()))):
        return True
    first, last = history[0], history[-1]
    worse = len(history) >= SETTLING_STEPS and last > first + 1e-3
    # The data spans 0 to 1, so these lie beyond its whole range.
    beyond = max(1, 10 * first)
    return bool(worse or size > 10 or (history.max() > beyond and last > first / 2))


@dataclass(frozen=True)
class Fitting(Stage):
    name = "fit"
    configs: tuple[Iterative, ...]  # their estimates are averaged

    def settings(self) -> dict[str, Any]:
        return _own_settings(self.configs[0])

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        return _concluded(task, fits_for(task, estimate.tokens, self.configs), estimate)


@dataclass(frozen=True)
class Race(Stage):
    """Tries the method's rivals, and keeps the default, its strongest rival, or both."""

    name = "tuned fit"
    needs_trial = True
    config: Iterative
    budget: float  # seconds

    def settings(self) -> dict[str, Any]:
        return _own_settings(self.config) | {"budget": self.budget}

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        task, rivals = trial.task, self.config.rivals()
        configs = list(dict.fromkeys([self.config, *map(self.config.changed, rivals)]))
        if self.budget < math.inf:
            configs = yield from self._affordable(task, estimate.tokens, configs)
        fits = fits_for(task, estimate.tokens, configs, PROBATION)
        yield from _run(task, fits)
        kept = _sound(fits) or fits[:1]
        if len(kept) > 1:
            gains = {}
            for fit in kept[1:]:
                gains[fit] = yield from trial.gain(fit.estimate, kept[0].estimate)
            rival, (_, lead) = max(gains.items(), key=lambda pair: pair[1][0])
            kept = kept[:1] * (lead < LEAD_TO_REPLACE) + [rival] * (lead > LEAD_TO_JOIN)
        for fit in kept:
            fit.until = fit.config.steps
        estimate = yield from _concluded(task, kept, estimate)
        names = ["steps", *(name for rival in rivals for name in rival)]
        chosen = [{name: getattr(fit.config, name) for name in names} for fit in kept]
        return Learned((Fitting(tuple(fit.config for fit in kept)),), estimate, {"fits": chosen})

    def _affordable(
        self, task: Task, tokens: Tokens | None, configs: list[Iterative]
    ) -> Work[list[Iterative]]:
        """The candidates, cut down so that all the fits take half of the time budget at most."""
        default, [probe] = configs[0], fits_for(task, tokens, configs[:1], share=0)
        yield from _run(task, [probe])
        fits = self.budget / 2 / (probe.seconds * default.steps / probe.until)
        if fits >= len(configs):
            return configs
        return [
            replace(
                default, steps=min(default.steps, max(LEAST_STEPS, int(default.steps * fits / 2)))
            )
        ]


@dataclass(frozen=True)
class FittedOnce(Stage):
    """The trial's fit serves the whole observation too. The residual brings back what it lacks."""

    name = "fitted once"
    stages: tuple[Stage, ...]
    tiled: bool  # other tiles need fits of their own
    source: str = ""  # the digest of the observation that `kept` is for
    kept: Estimate | None = None

    def settings(self) -> dict[str, Any]:
        return {}

    def parts(self) -> Sequence[Stage]:
        return self.stages

    def guides(self, task: Task) -> list[Guide]:
        return super().guides(task) if task.whole or self.tiled else []

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        estimate = yield from applied(self.stages, trial.task, estimate)
        source, kept = (trial.task.whole or trial.task).digest, Estimate(estimate.cube)
        return Learned((replace(self, source=source, kept=kept),), estimate)

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        if self.kept and task.digest == self.source:
            return estimate._replace(cube=self.kept.cube)
        return (yield from applied(self.stages, task, estimate))


def _own_settings(config: Iterative) -> dict[str, Any]:
    others = {*FinishSettings.names(), *FeatureSettings.names()}
    return {name: value for name, value in config.departures().items() if name not in others}


def fits_for(
    task: Task, tokens: Tokens | None, configs: Sequence[Iterative], share: float = 1
) -> list[Fit]:
    from pltd_jax.core import Problem

    seen = task.observation
    arrays: dict[str, Any] = {"values": seen.values, "observed": seen.observed}
    arrays |= {"tokens": tokens, "band_means": seen.band_means}
    arrays["weights"] = None if task.noise is None else band_weights(task.noise)
    if seen.weights is not None:
        arrays["weights"] = seen.as_cube(seen.weights) * (
            1 if task.noise is None else arrays["weights"]
        )
    problem = Problem(**arrays, extra=configs[0].extra(seen, task.seed))
    if seen.measured:
        from pltd_jax.recipes.inverse import problem_through

        problem = problem_through(seen, seen.measured, tokens)
    pause = STRIDE * max(1, math.ceil(share * configs[0].steps / STRIDE))
    return [Fit(config, problem, task.seed, min(pause, config.steps)) for config in configs]


def _run(task: Task, fits: list[Fit]) -> Work[None]:
    before = sum(fit.seconds for fit in fits)
    yield [fit for fit in fits if fit.step < fit.until]
    task.seconds += sum(fit.seconds for fit in fits) - before


def _sound(fits: list[Fit]) -> list[Fit]:
    return [fit for fit in fits if not diverged(fit.estimate, fit.history)]


def _concluded(task: Task, fits: list[Fit], estimate: Estimate) -> Work[Estimate]:
    yield from _run(task, fits)
    if not (sound := _sound(fits)):
        return estimate._replace(fit=fits[0], diverged=True)
    cube = np.mean([fit.estimate for fit in sound], axis=0)
    return estimate._replace(cube=cube, fitted=cube, fit=sound[0])
