"""A recipe on one observation: its identity, its work and its result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from feature_export.cache import digest
from feature_export.client import Guide
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Curve, Image, ImageMask
from pltd_jax.data.times import Times
from pltd_jax.data.uncertainty import ErrorEstimate
from pltd_jax.errors import require
from pltd_jax.methods.base import Iterative, Method
from pltd_jax.methods.fills import Gaussian, Kriging
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.recipes.specks import Specks
from pltd_jax.recipes.stage import Estimate
from pltd_jax.recipes.task import Task, Work, at_once
from pltd_jax.recipes.trial import Findings, followed, tried, without_held_out
from pltd_jax.run.batching import Kind


@dataclass(frozen=True)
class Result:
    """One restored image, and how it was made."""

    image: Image | None  # in the input's shape, type and units; None unless the status is ok
    status: Literal["ok", "diverged"]
    history: Curve  # for gradient fits, the mean squared error per observed entry at each step
    method: str
    preset: str  # the one used: a method that lacks the one asked for takes its authors' settings
    backbone: str | None
    config: Method
    # Print it for the stages, their reasons and the memory needed.
    recipe: Recipe | None = field(default=None, kw_only=True)
    parameters: int
    seconds: float  # its share of its batch's fitting time
    # With `best`, or if `uncertainty` is asked for
    error: ErrorEstimate | None = None  # what it expects of itself on the gaps
    uncertainty: Image | None = None  # if asked for: each entry's standard error, as float32
    tuning: tuple[Mapping[str, Any], ...] = ()  # what each tile's trial chose
    suspect: ImageMask | None = None  # the observed entries that were not learned from
    times: Times | None = None  # with `at` or `every`: those of the image's frames


class Done(NamedTuple):
    given: Observation
    task: Task  # without the suspect entries
    findings: Findings
    estimate: Estimate


@dataclass(frozen=True, eq=False)
class Job:
    """All that decides one result. It holds no arrays: `load` gives them when they are due."""

    key: str  # equal only for the same computation
    load: Callable[[], Observation]
    source: str  # the observation's digest
    recipe: Recipe
    seed: int
    # A pilot only learns, and the tiles of its scene are given its findings.
    role: Literal["alone", "pilot", "tile"] = "alone"
    findings: Findings | None = None

    @classmethod
    def of(
        cls,
        seen: Observation,
        load: Callable[[], Observation],
        recipe: Recipe,
        seed: int,
        pilot: "Job | None" = None,
    ) -> "Job":
        """`load` must give `seen` again."""
        source = seen.digest

        def unchanged() -> Observation:
            require(
                (again := load()).digest == source, "an image or its mask changed during the run."
            )
            return again

        key = digest(seen.identity, recipe.key, int(seed), pilot and pilot.key)
        return cls(key, unchanged, source, recipe, int(seed), "tile" if pilot else "alone")

    @property
    def kind(self) -> Kind:
        config, survey = self.recipe.config, self.recipe.survey
        tokens = (features := config.features()) and (features.backbone, features.stride)
        structure = (
            config.alone().structure(),
            survey.data_shape,
            survey.bands,
            survey.noisy,
            tokens,
        )
        # A tuned job is a batch of candidates in itself.
        batched = isinstance(config, Iterative | Gaussian | Kriging) and not config.tuned
        batched &= not isinstance(self.recipe.stages[0], Specks)
        return Kind(structure, self.recipe.memory, batched)

    @property
    def has_trial(self) -> bool:
        return self.recipe.has_trial and self.role != "tile"

    def guides(self, task: Task) -> list[Guide]:
        """Until its pilot has run, a tile may turn out to need any stage."""
        if not self.recipe.backbone:
            return []
        if self.recipe.screening:
            task = at_once(self.recipe.screening.screened(task))
        tasks = [task] * (self.role != "pilot")
        tasks += [without_held_out(task)] if self.has_trial else []
        stages = (self.findings or self.recipe).stages
        return [guide for each in tasks for stage in stages for guide in stage.guides(each)]

    def work(self, task: Task) -> Work[Done]:
        findings, estimate = self.findings or Findings(self.recipe.stages), Estimate()
        given = task.observation
        if self.recipe.screening:
            task = yield from self.recipe.screening.screened(task)
        if self.has_trial:
            findings, estimate = yield from tried(self.recipe, task)
        if not (estimate.diverged or self.role == "pilot"):
            estimate = yield from followed(findings, task, estimate.fit)
        return Done(given, task, findings, estimate)

    def result(
        self, image: Image | None, history: Curve, parameters: int, seconds: float
    ) -> Result:
        recipe = self.recipe
        made = recipe.method, recipe.preset, recipe.backbone, recipe.config, parameters, seconds
        return Result(image, "diverged" if image is None else "ok", history, *made, recipe=recipe)

    def result_of(self, done: Done) -> Result:
        (given, task, findings, estimate), seen = done, done.task.observation
        dated: Any = estimate.dated
        screening = self.recipe.screening
        image = None if estimate.diverged else seen.completed(estimate.cube, dated and dated[0])
        suspect = given.known & ~seen.known
        if image is not None and screening and not screening.refill:
            image[suspect] = given.data[suspect]
        history, parameters = (
            (fit.history, fit.parameters) if (fit := estimate.fit) else (np.zeros(0, "f4"), 0)
        )
        result = self.result(image, history, parameters, task.seconds)
        result = replace(result, suspect=suspect if screening else None)
        if estimate.deviations is not None:
            result = replace(
                result, uncertainty=seen.deviations(estimate.deviations, dated and dated[1:])
            )
        if image is None or not findings.choices:
            return result
        noise = None if task.noise is None else (np.sqrt(task.noise) * seen.spans).tolist()
        return replace(result, tuning=({**findings.choices, "noise": noise},))
