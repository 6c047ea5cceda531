"""All that earlier formats need: how they named a job, so that what they hold is found.

Format 1 knew only the presets of revision 1. Format 2 finished such folders with those presets,
and began new ones with its own. Both hashed every setting.
"""

import logging
import math
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from feature_export.cache import digest
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import FEW_GAPS, Survey, survey
from pltd_jax.errors import InputError
from pltd_jax.methods.base import FinishSettings, Method
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import OPTIMIZERS, Optimizer, find_optimizer
from pltd_jax.recipes.choices import AUTO, Choices
from pltd_jax.recipes.choose import configured
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.jobs import Job

Values = dict[str, Any]
FIRST_FINISH = ("fill_residual", "fill_share", "patch_rounds", "tuned", "time_budget")
log = logging.getLogger(__name__)


class Earlier(NamedTuple):
    """A job as a release planned it."""

    format: int
    method: str
    preset: str
    revision: str
    values: Values  # its settings
    defaults: Values

    def key(self, seen: Observation, seed: int) -> str:
        if self.format == 1:
            return digest(seen.digest, self.method, self.values, seed, seen.outside, seen.noisy)
        values = sorted(
            (k, f"{v:.10g}" if isinstance(v, float) else v) for k, v in self.values.items()
        )
        return digest(
            seen.digest,
            seen.outside,
            seen.noisy,
            self.method,
            self.preset,
            self.revision,
            values,
            seed,
        )

    def row(self, case: Iterable[Any], seen: Observation, seed: int) -> str:
        if self.format == 2:
            return digest(*case, self.key(seen, seed))[:16]
        changes = sorted((k, v) for k, v in self.values.items() if v != self.defaults.get(k, ...))
        return digest(*case, self.method, self.preset, changes)[:16]

    def is_same(self, job: Job) -> bool:
        """Whether its unfinished fit can go on. With a time budget, the clock had a say."""
        recipe, now = job.recipe, job.recipe.config.as_json() | {"checked": job.recipe.kriged}
        steering = "least_gain", "error_bars"  # no fit sees these
        alike = all(now.get(k, v) == v for k, v in self.values.items() if k not in steering)
        tried = any(map(self.values.get, ("tuned", "checked", "error_bars")))
        same_route = recipe.has_trial == tried
        return alike and same_route and self.revision == recipe.revision and not now["time_budget"]


def earlier_jobs(
    seen: Observation, choices: Choices, rgb: Any, pilot_gain: float | None = None
) -> Iterator[Earlier]:
    """What the same command meant in each release. They looked at each tile for itself."""
    facts = replace(survey(seen), rgb=rgb, gap_pixels=seen.data.size + 2**10, entries=0)
    if choices.method == AUTO:
        choices = replace(choices, method="pltd")
    if (optimizer := choices.given.get("optimizer")) is not None:
        choices = replace(choices, settings={**choices.settings, "optimizer": _as_then(optimizer)})
    for first in False, True:
        needs_best = first and choices.uncertainty and not choices.preset
        name, preset, defaults, _ = configured(
            facts, replace(choices, preset="best") if needs_best else choices
        )
        revision = 1 if first else {"pltd": 2, "mttd": 2, "s2ntnn": 2}.get(name, 1)
        defaults = _of_revision_1(name, preset, defaults, facts) if first else defaults
        defaults = replace(defaults, average=None) if isinstance(defaults, Descending) else defaults
        given = {k: v for k, v in choices.given.items() if k in defaults.names() or "." in k}
        try:
            config = defaults.changed(
                {"kriging": False} | given if "fill_share" in given else given
            )
        except InputError:
            continue
        values, version = config.as_json(), "-".join([str(revision), *config.fingerprints()])
        leads = name == "pltd" and preset != "paper" and not first
        gain = pilot_gain or (1.0 if leads and 0 < facts.share < FEW_GAPS else 0.003)
        values["least_gain"] = config.least_gain if "least_gain" in given else gain
        values["checked"], values["scouted"] = (
            values.pop("kriging"),
            bool(pilot_gain or (leads and facts.dates)),
        )
        values["error_bars"] |= choices.uncertainty and (preset != "best" or "tuned" in given)
        yield Earlier(2, name, preset, version, _named_then(values), {})
        plain = first and not (config.kriging or config.error_bars)
        if plain and (old := _in_format_1(name, config, defaults)) is not None:
            yield Earlier(1, name, preset, version, old, first_fields(defaults))


def tile_key(pilot: str, seen: Observation) -> str:
    return digest(pilot, seen.digest, seen.outside)


def pilot_gain(pixels: int, share: float) -> float:
    gain = 0.003 + 0.02 * math.log2(max(1, pixels / 512**2)) ** 2
    return 1.0 if gain > 0.5 or share < FEW_GAPS else gain


def adopt(checkpoints: Checkpoints, names: Iterable[tuple[str, Job, bool]]) -> None:
    """Renames the checkpoints of jobs whose recipe is the same, and leaves the others be."""
    earlier = {key: (job, same) for key, job, same in names}
    for path, (keys, width) in checkpoints.saved().items():
        if not earlier.keys() >= set(keys):
            continue
        jobs, same = zip(*map(earlier.__getitem__, keys), strict=True)
        if all(same):
            first = checkpoints.of([job.key for job in jobs], width).open()
            for run in list(path.glob("run*")) or [path]:  # format 1 had one run, in the folder
                run.rename(first if run == path else first.with_name(run.name.partition("-")[0]))
            shutil.rmtree(path, ignore_errors=True)
        else:
            checkpoints.kept.add(path)
            log.warning("%s is of an earlier recipe, so it stays and its fits start again.", path)


def first_fields(config: Method) -> Values:
    """In format 1's order, which entered its digests and its labels."""
    values = _named_then(config.as_json())
    last = {name: values[name] for name in FIRST_FINISH}
    values = {name: value for name, value in values.items() if name not in FinishSettings.names()}
    if "latent" not in values:
        return values
    return (
        {name: values[name] for name in (*Descending.names(), "latent") if name in values}
        | values
        | last
    )


def _as_then(choice: Any) -> Optimizer:
    """They inferred nothing of a user's optimizer, and knew no function of Optax as their own."""
    now = choice if isinstance(choice, Optimizer) else find_optimizer(choice)
    if now in OPTIMIZERS.values():
        return now
    own = choice if isinstance(choice, Optimizer) else Optimizer(now.name, choice)
    flags = bool(own.takes_b2), own.scheduled is not False, bool(own.line_search)
    return Optimizer(own.name, own.build, own.learning_rate, *flags)


def _named_then(values: Values) -> Values:
    unnamed = ("mixing_bound", None), ("generator", "unet"), ("average", None)
    return {name: value for name, value in values.items() if (name, value) not in unnamed}


def _of_revision_1(name: str, preset: str, defaults: Any, facts: Survey) -> Method:
    if name == "pltd" and preset != "paper":
        tuned = {"tuned": True, "patch_rounds": 6} if preset == "best" else {}
        return replace(defaults.after_kriging(facts), kriging=False, fill="gaussian", **tuned)
    changes: dict[str, Values] = {
        "pltd": {"data_term": "half_sum", "token_deviation": None, "mixing_bound": None},
        "mttd": {"transform": "dct"},
        "s2ntnn": {
            "steps": 7000,
            "learning_rate": 1e-3,
            "schedule": "constant",
            "beta2": 0.999,
            "nuclear_weight": 2e-7,
        },
    }
    return replace(defaults, **changes.get(name, {}))


def _in_format_1(name: str, config: Method, defaults: Method) -> Values | None:
    """None if it could not compute this."""
    if hasattr(config, "plugin") or (
        name != "pltd" and any(getattr(config, each) for each in FIRST_FINISH)
    ):
        return None
    values = first_fields(config)
    if isinstance(config, Descending) and isinstance(defaults, Descending):
        # It recorded the preset's value where the optimizer went by its own.
        own = config.optimizer.own_settings() if config.optimizer != defaults.optimizer else {}
        for each in own.keys() - {"learning_rate", "factor_learning_rate"}:
            if values[each] != own[each] or (each == "weight_decay" and defaults.weight_decay):
                return None
            values[each] = getattr(defaults, each)
    return values
