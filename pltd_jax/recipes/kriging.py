"""The stage that fills by kriging."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.recipes.stage import Estimate, Learned, Stage, Trial
from pltd_jax.recipes.task import Task, Work, padded, problem_of

if TYPE_CHECKING:
    from pltd_jax.core import Problem

DATE_STEP = 4
NEW_SHARES = 0.05, 0.1, 0.2, 0.4  # of the clearest date; each that is passed adds a round


@dataclass(frozen=True)
class Layout:
    """The bands and frames that kriging sees. All the tiles of a scene share them."""

    bands: Int[np.ndarray, " bands"]
    frames: Int[np.ndarray, " frames"]
    references: int

    def stacked(self, seen: Observation, cube: np.ndarray) -> np.ndarray:
        stack = np.zeros(
            (*cube.shape[:2], len(self.bands), len(self.frames) + self._spare), cube.dtype
        )
        stack[self._places(seen)] = cube
        return stack

    def unstacked(self, seen: Observation, stack: np.ndarray) -> Cube:
        return stack[: seen.shape[0], : seen.shape[1]][self._places(seen)]

    def problem(self, seen: Observation) -> "Problem":
        """In the data's units, so that what is learned holds for other tiles."""
        guides = None
        if self.references:
            guides = np.full((*seen.shape[:2], self.references), np.nan, np.float32)
            if other := seen.reference:
                guides[other.known] = other.data[other.known]
            guides = padded(guides, np.nan)
        values, observed, gaps = (
            self.stacked(seen, each)
            for each in (seen.values * _units(seen), seen.observed, seen.gaps)
        )
        days = np.pad(np.sort(seen.dates)[self.frames], (0, self._spare), "edge")
        return problem_of(
            values, observed, gaps, times=np.float32(days - days[0]), reference=guides
        )

    @property
    def _spare(self) -> int:
        """Empty frames, so that series of about one length share their programs."""
        return -len(self.frames) % DATE_STEP if len(self.frames) > 2 * DATE_STEP else 0

    def _places(self, seen: Observation) -> tuple[Any, ...]:
        return (
            ...,
            np.searchsorted(self.bands, seen.bands),
            np.searchsorted(self.frames, seen.frames),
        )


@dataclass(frozen=True)
class Krige(Stage):
    name = "kriging"
    needs_trial = True
    error_bars: bool
    brief: bool
    fixed_spectrum: bool
    frames: tuple[int, ...] = ()  # that other tiles may show, though this one does not

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "frames"}

    def layout(self, seen: Observation, references: int) -> Layout:
        return Layout(
            np.unique(seen.bands), np.union1d(seen.frames, self.frames).astype(int), references
        )

    def learn(self, trial: Trial, estimate: Estimate) -> Work[Learned]:
        from pltd_jax.core import kriging

        task, choices = trial.task, dict[str, Any]()
        seen, whole = task.observation, task.whole or task
        layout = self.layout(seen, seen.reference.data.shape[2] if seen.reference else 0)
        if (problem := layout.problem(seen)).reference is not None:
            image = np.where(problem.observed, problem.values, np.nan)
            choices["reference_used"] = bool(
                (yield from task.call(kriging.is_related, image=image, reference=problem.reference))
            )
            if not choices["reference_used"]:
                layout, problem = replace(layout, references=0), replace(problem, reference=None)
        truth, held = (
            padded(layout.stacked(seen, each))
            for each in (whole.observation.values * _units(seen), trial.held)
        )
        static = {"options": self.options(whole.observation)}
        found, *stacks = yield from task.call(
            kriging.learn, static, trial=problem, truth=truth, held=held, key=task.key
        )
        choices["local_share"] = round(float(found.local_share), 2)
        stage = LearnedKriging(self, layout, found, whole.digest, seen.channels)
        return Learned((stage,), stage.estimate(seen, layout, *stacks), choices)

    def options(self, seen: Observation) -> Any:
        from scipy import ndimage

        from pltd_jax.core import kriging

        depth = math.inf  # a series does not go by it
        if len(seen.dates) == 1:
            deepest = ndimage.distance_transform_edt(~seen.observed.any(axis=2)).max()
            depth = 4 ** math.ceil(math.log(max(4, deepest), 4))  # few values, so few programs
            depth /= 1 + self.brief  # most edges of a tile are faded out
        return kriging.Options(
            kriging.DRAWS * self.error_bars, self.brief, depth, self.fixed_spectrum
        )


@dataclass(frozen=True)
class LearnedKriging(Stage):
    name = "kriging"
    stage: Krige
    layout: Layout
    learned: Any = field(repr=False)
    source: str  # the digest of the observation that it was learned on
    channels: Int[np.ndarray, " live"]  # that were observed there

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        from pltd_jax.core import kriging

        seen, layout, learned = task.observation, self.layout, self.learned
        rounds = kriging.LAST_ROUNDS * (task.digest == self.source)
        # Dates that it has not seen must be learned, unless they are mere slivers.
        counts = seen.observed.sum(axis=(0, 1))
        new = counts[~np.isin(seen.channels, self.channels)].max(initial=0) / counts.max()
        rounds = max(rounds, int(np.searchsorted(NEW_SHARES, new)))
        if not set(seen.bands) <= set(layout.bands):
            layout, learned = (
                self.stage.layout(seen, layout.references),
                learned._replace(covariances=None),
            )
        static = {"options": self.stage.options(seen), "rounds": rounds}
        stacks = yield from task.call(
            kriging.apply, static, learned=learned, series=layout.problem(seen), key=task.key
        )
        return self.estimate(seen, layout, *stacks)

    def estimate(
        self, seen: Observation, layout: Layout, mean: np.ndarray, variance: np.ndarray
    ) -> Estimate:
        cube, spread = layout.unstacked(seen, mean) / _units(seen), layout.unstacked(seen, variance)
        has_variance = self.stage.error_bars and not self.stage.fixed_spectrum
        return Estimate(
            cube, fitted=cube, variance=spread / _units(seen) ** 2 if has_variance else None
        )


def _units(seen: Observation) -> np.ndarray:
    return np.where(seen.spans > 0, seen.spans, 1).astype(np.float32)
