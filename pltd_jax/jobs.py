"""From a user's choices to checked jobs, and from a finished run to results."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pltd_jax.config import Config
from pltd_jax.errors import InputError, require_known
from pltd_jax.fitting.run import Run, diverged
from pltd_jax.latents import Guide
from pltd_jax.methods import PRESETS, find_method
from pltd_jax.methods.base import Job
from pltd_jax.observation import Observation
from pltd_jax.shapes import Curve, Image
from pltd_jax.trust import ErrorEstimate

# These have flags of their own, and a method that has no use for one ignores it.
SHARED_SETTINGS = ("backbone", "steps", "optimizer", "learning_rate", "guide_bands", "time_budget")


@dataclass(frozen=True)
class Result:
    """One restored image, and how it was made."""

    image: Image | None  # in the input's shape, type and units; None unless the status is ok
    status: Literal["ok", "diverged"]
    history: Curve  # for gradient fits, the mean squared error per observed entry at each step
    method: str
    preset: str  # the one used: a method that lacks the one asked for takes its authors' settings
    backbone: str | None
    config: Config
    parameters: int
    seconds: float  # its share of its batch's fitting time
    # From the `best` preset only
    error: ErrorEstimate | None = None  # what it expects of itself on the gaps
    uncertainty: Image | None = None  # if asked for: each entry's standard error, as float32
    tuning: tuple[Mapping[str, Any], ...] = ()  # what each tile's trial chose


def check_choices(method: str, preset: str, settings: Mapping[str, object], seed: int) -> None:
    """All the checks that need no data."""
    config_type = find_method(method).config_type
    require_known("preset", preset, PRESETS)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise InputError(f"the seed must be a whole number from 0 to 2^32 - 1, not {seed}.")
    if settings.get("time_budget") is not None:
        require_best("time_budget", method, preset)
    for name, value in applicable(method, settings).items():
        if not config_type.names():
            raise InputError(f"method '{method}' has no settings, so '{name}' does not apply.")
        config_type.parse(name, value)


def require_best(option: str, method: str, preset: str) -> None:
    if preset != "best" or preset not in find_method(method).presets:
        raise InputError(f"{option} needs the method pltd with the preset best.")


def applicable(method: str, settings: Mapping[str, object]) -> dict[str, object]:
    """Without the shared settings that are None, or that the method has no use for."""
    fields = find_method(method).config_type.names()
    return {
        name: value
        for name, value in settings.items()
        if name not in SHARED_SETTINGS or (name in fields and value is not None)
    }


def plan_job(
    observation: Observation, method: str, preset: str, settings: Mapping[str, object], seed: int
) -> Job[Any]:
    solver = find_method(method)
    preset = preset if preset in solver.presets else solver.presets[0]
    config = solver.configure(observation, preset).changed(applicable(method, settings))
    job = Job(observation, method, preset, config, seed)
    solver.check(job)
    return job


def guides_of(jobs: Iterable[Job[Any]]) -> Iterator[Guide]:
    return (guide for job in jobs for guide in find_method(job.method).guides(job))


def results_of(jobs: Sequence[Job[Any]], run: Run) -> Iterator[Result]:
    outcomes = zip(jobs, run.estimates(), run.histories(), run.assessments(), strict=True)
    for job, estimate, history, assessment in outcomes:
        started, image = time.perf_counter(), None
        if not diverged(estimate, history):
            image = job.observation.completed(find_method(job.method).finish(job, estimate))
        seconds = run.seconds / len(jobs) + time.perf_counter() - started
        result = result_for(job, image, history, run.parameters, seconds)
        if assessment and image is not None:
            uncertainty = job.observation.deviations(assessment.deviations)
            result = replace(result, uncertainty=uncertainty, tuning=(assessment.chosen,))
        yield result


def result_for(
    job: Job[Any], image: Image | None, history: Curve, parameters: int, seconds: float
) -> Result:
    guide = find_method(job.method).guide(job)
    return Result(
        image=image,
        status="diverged" if image is None else "ok",
        history=history,
        method=job.method,
        preset=job.preset,
        backbone=guide.request.backbone if guide else None,
        config=job.config,
        parameters=parameters,
        seconds=seconds,
    )
