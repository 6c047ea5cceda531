"""A grid's jobs, each checked and given an identity, before any is fitted."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

from feature_export.cache import digest
from pltd_jax.errors import require
from pltd_jax.methods.config import Settings, typed
from pltd_jax.methods.descending import ARGUMENT, Descending
from pltd_jax.run.batching import check_memory
from pltd_jax.run.jobs import Job, Variant, plan_job
from pltd_jax.run.released import released_fields
from pltd_jax.sweep.grid import Case, Grid
from pltd_jax.sweep.images import Images
from pltd_jax.sweep.records import VARIANT, Row


class Planned(NamedTuple):
    case: Case
    labels: Row  # the columns that tell its row from others


class SweepPlan:
    def __init__(self, grid: Grid, as_released: bool = False) -> None:
        self.grid, self.images = grid, Images(grid)
        steps, peak = grid.steps and int(grid.steps), grid.peak and float(grid.peak)
        self.settings = {"steps": steps, "peak": peak}  # these hold for a whole work folder
        variants, found = list(grid.variants()), dict[str, tuple[Job, Planned]]()
        for case in grid.cases(self.images.names):
            for variant in variants:
                job, planned = self._plan(case, variant._replace(as_released=as_released))
                found.setdefault(job.key, (job, planned))
        self.jobs = dict(found.values())
        steps_by_name: dict[str, str] = {}
        for each in {
            job.config.optimizer for job in self.jobs if isinstance(job.config, Descending)
        }:
            require(
                steps_by_name.setdefault(each.name, each.fingerprint) == each.fingerprint,
                f"two optimizers are called '{each.name}'; "
                "name each with pltd_jax.Optimizer(name, function).",
            )

    def _plan(self, case: Case, variant: Variant) -> tuple[Job, Planned]:
        load = functools.partial(self.images.observation, case)
        settings = {"guide_bands": self.images.truth(case.image).rgb, **variant.settings}
        job = plan_job(load(), load, variant._replace(settings=settings), case.random_seed)
        check_memory(job.kind)
        revision = f"{job.revision}-{self.images.patterns[case.pattern].fingerprint}".rstrip("-")
        labels = case._asdict() | {
            "settings": _further(job, variant.settings),
            "revision": revision,
        }
        return replace(job, key=digest(*case, job.key)[:16]), Planned(case, labels)


def changes_of(values: Settings, defaults: Settings) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults.get(name, ...)}


def _further(job: Job, given: Settings) -> str:
    """The given settings that have no column in every table, unless they name a default."""
    plain = job.defaults
    if isinstance(job.config, Descending):
        plain = plain.changed({"optimizer": job.config.optimizer})
    with_arguments = any(name.startswith(ARGUMENT) for name in given)  # those load Optax
    values, defaults = (
        released_fields(each) | (each.resolved() if with_arguments else each.as_json())
        for each in (job.config, plain)
    )
    names = (name for name in changes_of(values, defaults) if name in given and name not in VARIANT)
    return " ".join(f"{name}={typed(values[name])}" for name in names)
