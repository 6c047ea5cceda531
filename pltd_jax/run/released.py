"""How format 1 of the work folder and of the tiles named a job, so that what it holds is served."""

from typing import Any

from pltd_jax.methods.base import FinishSettings, Method
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.pltd import Pltd
from pltd_jax.run.jobs import Job

FINISH = ("fill_residual", "fill_share", "patch_rounds", "tuned", "time_budget")


def released_config(job: Job) -> dict[str, Any] | None:
    """The config that format 1 recorded for this computation; None if it could not compute it."""
    config, defaults, values = job.config, job.defaults, released_fields(job.config)
    if (
        config.revision != 1
        or config.checked
        or config.error_bars
        or hasattr(config, "plugin")
        or (not isinstance(config, Pltd) and _finishes(config))
    ):
        return None
    if isinstance(config, Descending) and isinstance(defaults, Descending):
        # It recorded the preset's value where the optimizer went by its own.
        own = config.optimizer.own_settings() if config.optimizer != defaults.optimizer else {}
        for name in own.keys() - {"learning_rate", "factor_learning_rate"}:
            if values[name] != own[name] or (name == "weight_decay" and defaults.weight_decay):
                return None
            values[name] = getattr(defaults, name)
    return values


def released_fields(config: Method) -> dict[str, Any]:
    """In their order of the time, which entered its digests."""
    values = config.as_json()
    finish = {name: values.pop(name) for name in FinishSettings.names()}
    last = {name: finish[name] for name in FINISH}
    if not isinstance(config, Pltd):
        return values
    first = {name: values[name] for name in (*Descending.names(), "latent") if name in values}
    return first | values | last


def _finishes(config: Method) -> bool:
    return any(getattr(config, name) for name in FINISH)
