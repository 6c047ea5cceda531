"""What a stage of a recipe provides. Stages change nothing: they return values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from feature_export.cache import Tokens
from feature_export.client import Guide
from pltd_jax.data.shapes import Cube, CubeMask
from pltd_jax.recipes.task import Call, Fit, Task, Work, padded

if TYPE_CHECKING:
    from pltd_jax.core.holdout import HeldOut
    from pltd_jax.core.series.dates import Dated


class Estimate(NamedTuple):
    """What the stages so far have made of an observation."""

    cube: Cube = np.zeros((0, 0, 0), np.float32)
    diverged: bool = False
    tokens: Tokens | None = None
    fit: Fit | None = None
    fitted: Cube | None = None  # the cube as the method itself gave it
    rounds: int = 0  # of patches
    variance: Cube | None = None  # kriging's own, which is rough
    deviations: Cube | None = None  # standard errors
    dated: "Dated | None" = None  # a series with its empty dates, in the data's units


class Trial(NamedTuple):
    """A task without some of its observed entries, which then show what works."""

    task: Task
    held: CubeMask
    truth: "HeldOut"

    def gain(self, estimate: Cube, rival: Cube) -> Work[tuple[float, float]]:
        arrays = {"held": self.truth, "estimate": padded(estimate), "rival": padded(rival)}
        gain, lead = yield from self.task.call(_gain, **arrays)
        return float(gain), float(lead)

    def weights(self, base: Cube, others: Sequence[Cube], usual: float) -> Work[list[float]]:
        arrays = {"held": self.truth, "base": padded(base), "others": list(map(padded, others))}
        found = yield from self.task.call(_weights, usual=np.float32(usual), **arrays)
        return [round(weight, 2) for weight in found.tolist()]


def _gain(held: "HeldOut", estimate: Any, rival: Any) -> Any:
    return held.gain(estimate, rival)


def _weights(held: "HeldOut", base: Any, others: Any, usual: Any) -> Any:
    return held.weights(base, others, usual)


class Learned(NamedTuple):
    stages: tuple["Stage", ...]  # to apply to the whole observation, and to the rest of its scene
    estimate: Estimate  # of the trial
    choices: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Stage:
    name: ClassVar[str]
    needs_trial: ClassVar[bool] = False
    knows_its_error: ClassVar[bool] = False  # without a trial
    is_one_call: ClassVar[bool] = False  # at most, and of a function that is one `jit`
    reason: str = field(default="", kw_only=True, compare=False)

    def settings(self) -> dict[str, Any]:
        """All that decides what it computes."""
        return {name: value for name, value in vars(self).items() if name != "reason"}

    def parts(self) -> Sequence["Stage"]:
        return ()

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        raise NotImplementedError

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        return Learned((self,), (yield from self.apply(trial.task, estimate)))

    def guides(self, task: Task) -> list[Guide]:
        """The tokens that it will read from the cache."""
        return [guide for part in self.parts() for guide in part.guides(task)]

    def foreseen(self, task: Task) -> list[Call]:
        """Calls like its own, if their shapes are known before the earlier stages have run."""
        if self.is_one_call:
            return next(self.apply(task, Estimate(task.observation.values)), [])
        return [call for part in self.parts() for call in part.foreseen(task)]


def applied(stages: Iterable[Stage], task: Task, estimate: Estimate) -> Work[Estimate]:
    """In turn, until a fit diverges."""
    for stage in stages:
        if not estimate.diverged:
            estimate = yield from stage.apply(task, estimate)
    return estimate


def learned(stages: Iterable[Stage], trial: Trial, estimate: Estimate) -> Work[Learned]:
    found = Learned((), estimate)
    for stage in stages:
        if not found.estimate.diverged:
            more, estimate, choices = yield from stage.learn(trial, found.estimate)
            found = Learned(found.stages + more, estimate, {**found.choices, **choices})
    return found
