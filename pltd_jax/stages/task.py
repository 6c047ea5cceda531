"""One observation on its way through a recipe, and what a stage of a recipe provides."""

import math
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from feature_export.cache import Tokens
from feature_export.client import Guide
from pltd_jax.data.noise import noise_variances
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube, Noise
from pltd_jax.methods.base import Fill
from pltd_jax.stages.judge import Judge
from pltd_jax.stages.workspace import Workspace

if TYPE_CHECKING:
    from pltd_jax.stages.fit import Fit

T = TypeVar("T")
# It yields the fits that it needs, and goes on when the scheduler has run them.
Work = Generator["list[Fit]", None, T]


@dataclass(eq=False)
class Task:
    load: Callable[[], Observation]
    digest: str  # of the observation
    seed: int
    workspace: Workspace
    shared: bool = False  # a later task has the same observation
    whole: "Task | None" = None  # of a trial: the task that also has the held-out entries
    budget: float = math.inf  # seconds
    # What the stages leave
    tokens: Tokens | None = None
    estimate: Cube = field(default_factory=lambda: np.zeros((0, 0, 0), np.float32))
    after: dict[str, Cube] = field(default_factory=dict)  # the estimate, by stage
    fit: "Fit | None" = None
    diverged: bool = False
    seconds: float = 0.0  # without loading, features or compiling
    coarse: Cube | None = None  # kriging's mean under the spectrum alone
    spread: Cube | None = None  # its rough variance
    lesson: "Stage | None" = None  # what a trial found
    deviations: Cube | None = None  # standard errors
    choices: dict[str, Any] = field(default_factory=dict)  # what a trial chose
    _arrays: dict[Hashable, np.ndarray] = field(default_factory=dict)

    @cached_property
    def observation(self) -> Observation:
        return self.load()

    @cached_property
    def noise(self) -> Noise | None:
        return noise_variances(self.observation) if self.observation.noisy else None

    def fill(self, method: Fill) -> Cube:
        return self.once(method.alone(), lambda: method.fill(self.observation))

    def once(self, name: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """An array that depends on the observation alone. Each job that uses it is charged."""
        if name not in self._arrays:
            if found := self.workspace.find((self.digest, name)):
                self._arrays[name], self.seconds = found[0], self.seconds + found[1]
            else:
                started, self._arrays[name] = perf_counter(), compute()
                if self.shared:
                    key = self.digest, name
                    self.workspace.keep(key, self._arrays[name], perf_counter() - started)
        return self._arrays[name]

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = perf_counter()
        yield
        self.seconds += perf_counter() - started


class Stage:
    """One that works on the host has `apply`, and one that needs fits has `work`."""

    def apply(self, task: Task) -> Cube:
        raise NotImplementedError

    def work(self, task: Task) -> Work[None]:
        with task.timed():
            task.estimate = self.apply(task)
        yield from ()

    def tune(self, trial: Task, judge: Judge) -> "Work[Stage]":
        """Does its work on a trial, and returns the stage to use on the whole observation."""
        yield from self.work(trial)
        return self

    def guides(self, task: Task) -> list[Guide]:
        """The tokens that it will read from the cache."""
        return []


Recipe = dict[str, Stage]


def follow(recipe: Recipe, task: Task, judge: Judge | None = None) -> Work[Recipe]:
    """Runs the stages in turn, until a fit diverges. With a judge, each tunes itself."""
    chosen = {}
    for name, stage in recipe.items():
        chosen[name] = (yield from stage.tune(task, judge) if judge else stage.work(task)) or stage
        if task.diverged:
            break
        task.after[name] = task.estimate
    return chosen
