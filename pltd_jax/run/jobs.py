"""From a user's choices to checked jobs, and from finished tasks to results."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from feature_export.cache import digest
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Curve, Image
from pltd_jax.data.uncertainty import ErrorEstimate
from pltd_jax.errors import require, require_known
from pltd_jax.methods import PRESETS, find_method
from pltd_jax.methods.base import Iterative, Method
from pltd_jax.methods.config import Settings
from pltd_jax.run.batching import Kind
from pltd_jax.stages import recipe_for
from pltd_jax.stages.task import Recipe, Stage, Task

# These have flags of their own, and a method that has no use for one ignores it.
SHARED_SETTINGS = ("backbone", "steps", "optimizer", "learning_rate", "guide_bands", "time_budget")
MOST_TUNED_ROUNDS = 6  # of patches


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
    parameters: int
    seconds: float  # its share of its batch's fitting time
    # With `best`, or if `uncertainty` is asked for
    error: ErrorEstimate | None = None  # what it expects of itself on the gaps
    uncertainty: Image | None = None  # if asked for: each entry's standard error, as float32
    tuning: tuple[Mapping[str, Any], ...] = ()  # what each tile's trial chose


class Variant(NamedTuple):
    """One way to recover an image."""

    method: Any  # a name, or a user's own code
    preset: str
    settings: Settings
    as_released: bool = False  # with the presets of revision 1, to finish what a release began

    def configs(self, observation: Observation) -> tuple[str, str, Method, Method]:
        """The names of the method and the preset, the preset's settings, and those as changed."""
        name, method = find_method(self.method)
        method = method.as_released() if self.as_released else method
        require_known("preset", self.preset, PRESETS)
        preset = self.preset if self.preset in (*method.presets, "best") else method.presets[0]
        defaults = method.configure(observation, preset)
        if preset == "best":
            defaults = replace(defaults, tuned=True, patch_rounds=MOST_TUNED_ROUNDS)
        applicable = {
            key: value
            for key, value in self.settings.items()
            if key not in SHARED_SETTINGS or (key in method.names() and value is not None)
        }
        if "fill_share" in applicable:  # that fixes the blend which a trial would choose
            applicable = {"checked": False, **applicable}
        return name, preset, defaults, defaults.changed(applicable)

    def check(self, seeds: Iterable[int], *wishes: str) -> None:
        """All the checks that need no data. `wishes` are the options that need a tuned recipe."""
        for seed in seeds:
            usable = isinstance(seed, int | np.integer) and 0 <= seed < 2**32
            require(usable, f"the seed must be a whole number from 0 to 2^32 - 1, not {seed}.")
        if (steps := self.settings.get("steps")) is not None:  # even if the method takes none
            Iterative.parse("steps", steps)
        *_, config = self.configs(Observation.of(np.zeros((1, 1)), np.ones((1, 1), bool)))
        for option in (*wishes, *["time_budget"] * bool(config.time_budget)):
            require(config.tuned, f"{option} needs the preset best, without tuned=false.")


@dataclass(frozen=True, eq=False)
class Job:
    """All that decides one result. It holds no arrays: `load` gives them when they are due."""

    key: str  # equal only for the same computation
    load: Callable[[], Observation]
    source: str  # the observation's digest
    method: str
    preset: str
    defaults: Method = field(repr=False)  # the preset's settings
    config: Method
    seed: int
    kind: Kind
    pilot: bool = False  # it only learns, for the tiles of its scene
    lesson: Stage | None = None  # of such a pilot

    @property
    def recipe(self) -> Recipe:
        return {"lesson": self.lesson} if self.lesson else recipe_for(self.config, self.pilot)

    @property
    def backbone(self) -> str | None:
        return self.config.as_json()["backbone"] if self.config.features() else None

    @property
    def revision(self) -> str:
        """Of the method's presets, and of any code of the user's."""
        return "-".join([str(self.config.revision), *self.config.fingerprints()])

    def result(
        self, image: Image | None, history: Curve, parameters: int, seconds: float
    ) -> Result:
        made = self.method, self.preset, self.backbone, self.config, parameters, seconds
        return Result(image, "diverged" if image is None else "ok", history, *made)

    def result_of(self, task: Task) -> Result:
        seen, fit = task.observation, task.fit
        image = None if task.diverged else seen.completed(task.estimate)
        history, parameters = (fit.history, fit.parameters) if fit else (np.zeros(0, "f4"), 0)
        result = self.result(image, history, parameters, task.seconds)
        if task.deviations is not None:
            result = replace(result, uncertainty=seen.deviations(task.deviations, task.estimate))
        return replace(result, tuning=(task.choices,) if task.choices else ())


def plan_job(
    seen: Observation, load: Callable[[], Observation], variant: Variant, seed: int
) -> Job:
    """`load` must give `seen` again."""
    name, preset, defaults, config = variant.configs(seen)
    config.check(seen)
    loading = _checked(load, seen.digest), seen.digest
    job = Job("", *loading, name, preset, defaults, config, int(seed), _kind(config, seen))
    # Rounded, since a preset's arithmetic may differ in the last digit between machines.
    values = [(k, f"{v:.10g}" if isinstance(v, float) else v) for k, v in config.as_json().items()]
    computation = name, preset, job.revision, sorted(values), job.seed
    return replace(job, key=digest(seen.digest, seen.outside, seen.noisy, *computation))


def job_like(pilot: Job, seen: Observation, load: Callable[[], Observation]) -> Job:
    """For a tile that will follow the pilot's lesson."""
    key, kind = digest(pilot.key, seen.digest, seen.outside), _kind(pilot.config, seen)
    load = _checked(load, seen.digest)
    return replace(pilot, key=key, load=load, source=seen.digest, kind=kind, pilot=False)


def _kind(config: Method, seen: Observation) -> Kind:
    height, width, bands = seen.shape
    # A tuned job is a batch of candidates in itself.
    fits_once = not config.tuned and (config.checked or not config.error_bars)
    tokens = (features := config.features()) and (features.backbone, features.stride)
    structure = config.alone().structure(), seen.data.shape, bands, seen.noisy, tokens
    memory = 4 * max(height * width * config.floats_per_pixel(bands), config.floats_for_ranks(seen))
    return Kind(structure, memory, isinstance(config, Iterative) and fits_once)


def _checked(load: Callable[[], Observation], source: str) -> Callable[[], Observation]:
    def unchanged() -> Observation:
        require((again := load()).digest == source, "an image or its mask changed during the run.")
        return again

    return unchanged
