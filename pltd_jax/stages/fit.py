"""The stage that is an iterative fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pltd_jax.data.noise import band_weights
from pltd_jax.data.shapes import Cube, Curve
from pltd_jax.methods.base import Iterative
from pltd_jax.stages.judge import Judge
from pltd_jax.stages.task import Stage, Task, Work

STRIDE = 10  # steps; a fit pauses only at their multiples
SETTLING_STEPS = 50  # before these are over, a sound fit may still overshoot
PROBATION = 0.3  # the share of its steps after which a candidate may be dropped
LEAST_STEPS = 30  # that a time budget leaves
# Leads over the default, in standard errors. With few held-out entries, small ones are chance.
LEAD_TO_JOIN, LEAD_TO_REPLACE = 1.5, 3.0


@dataclass(eq=False)
class Fit:
    """A request to the scheduler, which takes it to step `until` and fills in the rest."""

    config: Iterative
    problem: Any  # a core.Problem of arrays on the host
    seed: int
    until: int
    step: int = 0
    snapshot: dict[str, np.ndarray] = field(default_factory=dict)  # of one that has paused
    estimate: Cube = field(init=False)
    history: Curve = field(init=False)
    curve: list[Any] = field(default_factory=list)
    seconds: float = 0.0  # its share of its batch's steps
    parameters: int = 0
    device: str = "cpu"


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
    configs: tuple[Iterative, ...]  # their estimates are averaged

    def work(self, task: Task) -> Work[None]:
        yield from _conclude(task, fits_for(task, self.configs))

    def tune(self, trial: Task, judge: Judge) -> Work[Stage]:
        """Races the method's rivals, and keeps the default, its strongest rival, or both."""
        [default], rivals = self.configs, self.configs[0].rivals()
        configs = list(dict.fromkeys([default, *map(default.changed, rivals)]))
        if trial.budget < math.inf:
            configs = yield from _affordable(trial, configs)
        fits = fits_for(trial, configs, PROBATION)
        yield from _run(trial, fits)
        kept = _sound(fits) or fits[:1]
        if len(kept) > 1:
            rival = min(kept[1:], key=lambda fit: judge.error(fit.estimate))
            lead = judge.lead(rival.estimate, kept[0].estimate)
            kept = kept[:1] * (lead < LEAD_TO_REPLACE) + [rival] * (lead > LEAD_TO_JOIN)
        for fit in kept:
            fit.until = fit.config.steps
        yield from _conclude(trial, kept)
        names = ["steps", *(name for rival in rivals for name in rival)]
        trial.choices["fits"] = [
            {name: getattr(fit.config, name) for name in names} for fit in kept
        ]
        return Fitting(tuple(fit.config for fit in kept))


def fits_for(task: Task, configs: Sequence[Iterative], share: float = 1) -> list[Fit]:
    from pltd_jax.core import Problem

    seen = task.observation
    arrays: dict[str, Any] = {"values": seen.values, "observed": seen.observed}
    arrays |= {"tokens": task.tokens, "band_means": seen.band_means}
    arrays["weights"] = None if task.noise is None else band_weights(task.noise)
    problem = Problem(**arrays, extra=configs[0].extra(seen, task.seed))
    pause = STRIDE * max(1, math.ceil(share * configs[0].steps / STRIDE))
    return [Fit(config, problem, task.seed, min(pause, config.steps)) for config in configs]


def _run(task: Task, fits: list[Fit]) -> Work[None]:
    before = sum(fit.seconds for fit in fits)
    yield [fit for fit in fits if fit.step < fit.until]
    task.seconds += sum(fit.seconds for fit in fits) - before


def _sound(fits: list[Fit]) -> list[Fit]:
    return [fit for fit in fits if not diverged(fit.estimate, fit.history)]


def _conclude(task: Task, fits: list[Fit]) -> Work[None]:
    yield from _run(task, fits)
    sound = _sound(fits)
    task.fit, task.diverged = (sound or fits)[0], not sound
    if sound:
        task.estimate = np.mean([fit.estimate for fit in sound], axis=0)


def _affordable(trial: Task, configs: list[Iterative]) -> Work[list[Iterative]]:
    """The candidates, cut down so that all the fits take half of the time budget at most."""
    default, [probe] = configs[0], fits_for(trial, configs[:1], share=0)
    yield from _run(trial, [probe])
    fits = trial.budget / 2 / (probe.seconds * default.steps / probe.until)
    if fits >= len(configs):
        return configs
    steps = min(default.steps, max(LEAST_STEPS, int(default.steps * fits / 2)))
    return [replace(default, steps=steps)]
