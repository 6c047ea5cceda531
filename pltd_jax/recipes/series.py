"""The stages that go by time."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pltd_jax.data.observation import Observation, Stack
from pltd_jax.recipes.stage import Estimate, Learned, Stage, Trial
from pltd_jax.recipes.task import Task, Work, padded, problem_of

if TYPE_CHECKING:
    from pltd_jax.core import Problem

DATE_STEP = 8  # the dates are padded to its multiples, to compile less
LEAST_WEIGHT = 0.5  # of the scene's largest, for an entry to be learned from


@dataclass(frozen=True)
class Screening(Stage):
    """Comes before all others, and gives them a task without the entries that it distrusts."""

    name = "screening"
    search: bool  # False: by the user's weights alone
    refill: bool  # the result replaces those entries too

    def screened(self, task: Task) -> Work[Task]:
        seen = task.observation
        if seen.weights is not None:
            weights = seen.weights
            light = seen.as_cube(weights < LEAST_WEIGHT) & seen.observed
            left = (seen.observed & ~light).any(axis=(0, 1))
            light &= left.any() if self.search else left  # there must be something to fit to
            seen = replace(seen.without(light), weights=weights)
        if self.search:
            from pltd_jax.core import screen

            problem = _series(seen, seen.as_stack(seen.values * seen.spans))
            found = yield from task.call(screen, problem=problem)
            suspect, weights = (_as_given(seen, each).reshape(seen.data.shape) for each in found)
            seen = replace(seen.without(seen.as_cube(suspect)), weights=weights)
        return Task(
            lambda: seen, seen.digest, task.seed, task.workspace, task.shared, seconds=task.seconds
        )


@dataclass(frozen=True)
class AcrossDates(Stage):
    name = "across dates"
    is_one_call = True

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        yield from ()
        return Learned((self,), estimate)

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        from pltd_jax.core.series.dates import Dated, across_dates
        from pltd_jax.core.series.sensors import Sensor

        seen = task.observation
        if (counts := seen.known.sum(axis=(0, 1))).min() > counts.max() / 2:
            return estimate  # each date stands alone
        problem, sensors = _series(seen, seen.in_units(estimate.cube)), []
        for other in seen.sensors:
            stack: Any = np.where(other.known, other.data, np.nan).astype(np.float32)
            days: Any = np.float32(other.dates - seen.dates.min())
            sensors.append(
                Sensor(padded(stack.reshape(*stack.shape[:2], -1, len(days)), np.nan), days)
            )
        arrays: dict[str, Any] = {
            "problem": problem,
            "filled": problem.values,
            "sensors": tuple(sensors),
        }
        values, variances, own = yield from task.call(across_dates, **arrays)
        parts: Any = (_as_given(seen, each) for each in (values, variances, own[None, None]))
        return estimate._replace(dated=Dated(*parts))


def _series(seen: Observation, values: Stack) -> "Problem":
    """In the order of the dates."""
    order, more = np.argsort(seen.dates, kind="stable"), (0, -len(seen.dates) % DATE_STEP)

    def arranged(stack: np.ndarray) -> Any:
        return np.pad(stack[..., order], [(0, 0)] * 3 + [more])

    weights = np.ones(seen.data.shape) if seen.weights is None else seen.weights
    outside = np.zeros_like(seen.known) if seen.outside is None else seen.outside
    known, gaps = (each.reshape(values.shape) for each in (seen.known, ~seen.known & ~outside))
    return problem_of(
        *map(arranged, (values.astype(np.float32), known, gaps)),
        times=np.pad(seen.dates[order] - seen.dates.min(), more, "edge").astype(np.float32),
        weights=padded(arranged(weights.astype(np.float32).reshape(values.shape))),
    )


def _as_given(seen: Observation, stack: np.ndarray) -> np.ndarray:
    return stack[: seen.shape[0], : seen.shape[1]][
        ..., np.argsort(np.argsort(seen.dates, kind="stable"))
    ]
