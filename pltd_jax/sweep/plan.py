"""A grid's jobs, each checked and given an identity, before any is fitted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from feature_export.cache import digest
from pltd_jax.config import DescentConfig
from pltd_jax.errors import InputError
from pltd_jax.fitting.batching import Kind, check_memory
from pltd_jax.fitting.optimizers import Optimizer
from pltd_jax.jobs import plan_job
from pltd_jax.methods import find_method
from pltd_jax.methods.base import Job
from pltd_jax.sweep.grid import Case, Grid, Variant
from pltd_jax.sweep.images import Images


class Planned(NamedTuple):
    """A job without its arrays."""

    id: str
    case: Case
    variant: Variant
    changes: Mapping[str, Any]  # the settings that differ from the preset's
    kind: Kind


class Plan:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.images = grid, Images(grid)
        self.jobs: dict[str, Planned] = {}
        self._optimizers: dict[str, Optimizer] = {}
        variants = list(grid.variants())
        for case in grid.cases(self.images.names):
            for variant in variants:
                planned = self._plan(case, variant)
                self.jobs.setdefault(planned.id, planned)

    def job(self, case: Case, variant: Variant) -> Job[Any]:
        settings = {"guide_bands": self.images.truth(case.image).rgb, **variant.settings}
        observation = self.images.observation(case)
        return plan_job(observation, variant.method, variant.preset, settings, case.random_seed)

    def _plan(self, case: Case, variant: Variant) -> Planned:
        job = self.job(case, variant)
        # Naming a default is the same job as leaving it out, and a job keeps its identity when a
        # release retunes its preset.
        preset = find_method(job.method).configure(job.observation, job.preset).as_json()
        changes = {
            name: value for name, value in job.config.as_json().items() if value != preset[name]
        }
        if isinstance(job.config, DescentConfig):
            optimizer = job.config.optimizer
            if self._optimizers.setdefault(optimizer.name, optimizer) != optimizer:
                raise InputError(
                    f"two optimizers are called '{optimizer.name}'; "
                    "name each with pltd_jax.Optimizer(name, function)."
                )
        check_memory(kind := find_method(job.method).kind(job))
        identity = digest(*case, job.method, job.preset, sorted(changes.items()))[:16]
        return Planned(identity, case, variant, changes, kind)
