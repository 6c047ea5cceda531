"""A grid's jobs, each checked and given an identity, before any is fitted."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from feature_export.cache import digest
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import Survey, survey
from pltd_jax.errors import about, require
from pltd_jax.methods.config import Settings, typed
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import ARGUMENT
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.run.batching import check_memory
from pltd_jax.run.jobs import Job
from pltd_jax.run.stored import Earlier, earlier_jobs, first_fields
from pltd_jax.sweep.baseline import described, matches
from pltd_jax.sweep.damage import Damage
from pltd_jax.sweep.grid import Case, Grid
from pltd_jax.sweep.images import Images
from pltd_jax.sweep.records import VARIANT, Row

PLAIN = Choices("linear", "fast")  # under an operator, the control that every method must beat


class Planned(NamedTuple):
    case: Case
    labels: Row  # the columns that tell its row from others
    choices: Choices


class SweepPlan:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.images = grid, Images(grid)
        steps, peak = grid.steps and int(grid.steps), grid.peak and float(grid.peak)
        self.settings = {"steps": steps, "peak": peak}  # these hold for a whole work folder
        self.damage, self.jobs = Damage(grid, self.images), dict[Job, Planned]()
        self._add(list(grid.variants()))
        if not self._has_baseline():
            with about(f"baseline {described(grid.baseline)}"):
                self._add(list(grid.at_baseline().variants()))
                require(self._has_baseline(), "no method of the grid has such a setting.")
        steps_by_name: dict[str, str] = {}
        for each in {
            job.recipe.config.optimizer
            for job in self.jobs
            if isinstance(job.recipe.config, Descending)
        }:
            require(
                steps_by_name.setdefault(each.name, each.fingerprint) == each.fingerprint,
                f"two optimizers are called '{each.name}'; "
                "name each with pltd_jax.Optimizer(name, function).",
            )

    def _add(self, variants: list[Choices]) -> None:
        found = {job.key: (job, planned) for job, planned in self.jobs.items()}
        for case in self.grid.cases(self.images.names, self.images.rates):
            seen = self.damage.observation(case)
            facts = replace(survey(seen), rgb=self.images.truth(case.image).rgb)
            for variant in variants + [PLAIN] * facts.operator:
                job, planned = self._plan(case, variant, seen, facts)
                found.setdefault(job.key, (job, planned))
        self.jobs = dict(found.values())

    def _has_baseline(self) -> bool:
        def values(recipe: Recipe) -> Settings:
            return recipe.config.resolved() | {"method": recipe.method, "preset": recipe.preset}

        wanted = self.grid.baseline
        return not wanted or any(matches(values(job.recipe), wanted) for job in self.jobs)

    def _plan(
        self, case: Case, choices: Choices, seen: Observation, facts: Survey
    ) -> tuple[Job, Planned]:
        load = functools.partial(self.damage.observation, case)
        job = Job.of(seen, load, choose(facts, choices), case.random_seed)
        check_memory(job.kind)
        words = [_further(job.recipe, choices.settings), "reference=true" * facts.reference]
        labels = case._asdict() | {
            "settings": " ".join(filter(None, words)),
            "revision": "-".join([job.recipe.revision, *self.damage.fingerprints(case)]),
        }
        identity = case if case.operator or case.noise else case[:4]
        return replace(job, key=digest(*identity, job.key)[:16]), Planned(case, labels, choices)

    def earlier_keys(self) -> Iterator[tuple[str, Job, Earlier]]:
        """What earlier releases called each job."""
        for job, (case, _, choices) in self.jobs.items():
            if seen := self.damage.as_first_released(case):
                for each in earlier_jobs(seen, choices, job.recipe.survey.rgb):
                    yield each.row(case[:4], seen, job.seed), job, each


def changes_of(values: Settings, defaults: Settings) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults.get(name, ...)}


def _further(recipe: Recipe, given: Settings) -> str:
    """The given settings that have no column in every table, unless they name a default."""
    plain = recipe.defaults
    if isinstance(recipe.config, Descending):
        plain = plain.changed({"optimizer": recipe.config.optimizer})
    with_arguments = any(name.startswith(ARGUMENT) for name in given)  # those load Optax
    values, defaults = (
        first_fields(each) | (each.resolved() if with_arguments else each.as_json())
        for each in (recipe.config, plain)
    )
    names = (
        name
        for name in changes_of(values, defaults)
        if name in given and name not in (*VARIANT, *recipe.ignored)
    )
    return " ".join(f"{name}={typed(values[name])}" for name in names)
