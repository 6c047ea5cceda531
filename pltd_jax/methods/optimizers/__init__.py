"""The table of optimizers, and which settings each has a use for.

The presets' own optimizers are known without loading Optax, so that a job is planned at once.
"""

import contextlib
import functools
import inspect
import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pltd_jax.errors import InputError, require, require_known
from pltd_jax.plugins import cause_of, name_of

_OURS = "pltd_jax.methods.optimizers.transformations"
_WORDS = {"true": True, "false": False, "none": None}
LONGEST_MEMORY = 1000  # of L-BFGS, which keeps two copies of the parameters for each step


@dataclass(frozen=True)
class Optimizer:
    """An Optax optimizer under the name that results record.

    `build` is a function, or its `module:function`, from a learning-rate schedule to a
    GradientTransformation. It may also be a ready-made transformation, which takes no rate.
    """

    name: str
    build: str | Callable[..., Any]
    learning_rate: float = 3e-3
    takes_b2: bool = False  # `build` takes `b2`, and gets the preset's beta2 unless one is set
    scheduled: bool = True  # False: `build` takes a plain rate
    line_search: bool = False  # needs true gradients and all parameters in one step

    def builder(self) -> Callable[..., Any]:
        build: Any = pkgutil.resolve_name(self.build) if isinstance(self.build, str) else self.build
        return build if callable(build) else lambda: build

    @property
    def is_own(self) -> bool:
        return self not in OPTIMIZERS.values()

    @property
    def fingerprint(self) -> str:
        """Of what a user's optimizer computes."""
        return self.try_out() if self.is_own else ""

    @property
    def defaults(self) -> dict[str, Any]:
        """Of each argument of `build`, by name."""
        parameters = inspect.signature(self.builder()).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    @functools.cached_property
    def keywords(self) -> dict[str, str]:
        """The argument of `build` that each of these settings goes to, if it has one."""
        if self in (OPTIMIZERS["adam"], OPTIMIZERS["muon"]):
            return {"learning_rate": "learning_rate", "beta2": "b2"}
        defaults = self.defaults
        b2 = next((name for name in ("b2", "beta2") if isinstance(defaults.get(name), float)), None)
        decays = isinstance(decay := defaults.get("weight_decay"), float) and decay > 0
        keywords = {
            "learning_rate": next(iter(defaults), None),
            "beta2": "b2" if self.takes_b2 else b2,
            "weight_decay": "weight_decay" if decays else None,
        }
        return {name: keyword for name, keyword in keywords.items() if keyword}

    def unused_settings(self) -> dict[str, Any]:
        """Those that it would ignore, each with the value that says so."""
        rated = "learning_rate" in self.keywords
        unused = {
            "learning_rate": not rated,
            "factor_learning_rate": not rated or self.line_search,
            "schedule": not (rated and self.scheduled),
            "beta2": "beta2" not in self.keywords,
            "clip": self.line_search,
        }
        return {name: "constant" if name == "schedule" else None for name in unused if unused[name]}

    def own_settings(self) -> dict[str, Any]:
        """What it brings in place of a preset's values."""
        kept = ["learning_rate", *["beta2"] * self.takes_b2]
        own = {name: self.defaults[key] for name, key in self.keywords.items() if name not in kept}
        return own | {"learning_rate": self.learning_rate} | self.unused_settings()

    def parse(self, keyword: str, value: object) -> Any:
        """An argument of `build`, which may be text as typed in a flag."""
        parameters = inspect.signature(self.builder()).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            takes = f"only {', '.join(parameters)}" if parameters else "no arguments"
            cause = f"optimizer '{self.name}' would ignore optimizer.{keyword}: it takes {takes}."
            require(keyword in parameters, cause)
        value, default = _read(value), self.defaults.get(keyword)
        if isinstance(default, float) and type(value) is int:
            value = float(value)
        kind = type(default) if isinstance(default, bool | int | float) else object
        require(
            is_plain(value) and isinstance(value, kind | None),
            f"optimizer.{keyword}={value}: it must be a finite number, truth value, word or tuple"
            + ("." if kind is object else f", like its default, {default}."),
        )
        if keyword == "memory_size" and isinstance(value, int):
            cause = f"optimizer.memory_size={value}: it must be from 1 to {LONGEST_MEMORY}."
            require(0 < value <= LONGEST_MEMORY, cause)
        return value

    def try_out(self, arguments: tuple[tuple[str, Any], ...] = ()) -> str:
        """Traces one step, so that its faults show before any fit. Returns a digest of the step."""
        try:
            return pkgutil.resolve_name(f"{_OURS}:traced_step")(self, arguments)
        except Exception as error:  # a user's code can raise anything
            given = "".join(f" {name}={value}" for name, value in arguments)
            need = "It must be a function from a learning-rate schedule to an Optax transformation."
            raise InputError(
                f"optimizer '{self.name}'{given} failed with {cause_of(error)}."
                + ("" if arguments else f"\n{need}")
            ) from error


OPTIMIZERS = {
    optimizer.name: optimizer
    for optimizer in (
        Optimizer("adam", "optax:adam", 1e-2, takes_b2=True),
        Optimizer("adamw", "optax:adamw", 1e-2, takes_b2=True),
        Optimizer("sgd", f"{_OURS}:sgd", 1.0),
        Optimizer("lion", "optax:lion", 2e-3),
        Optimizer("adan", "optax:adan", 2e-2),
        Optimizer("muon", "pltd_jax.core.optimizers:muon", 5e-3, takes_b2=True),
        Optimizer("schedule_free", f"{_OURS}:schedule_free", 1e-2, takes_b2=True, scheduled=False),
        Optimizer("prodigy", f"{_OURS}:prodigy", 1.0),
        Optimizer("ademamix", "optax.contrib:ademamix", 1e-2, takes_b2=True),
        Optimizer("lbfgs", f"{_OURS}:lbfgs", 1.0, scheduled=False, line_search=True),
    )
}


def find_optimizer(choice: Any) -> Optimizer:
    """From a name in the table, `module:function`, a function of the rate, or a transformation."""
    if isinstance(choice, str) and ":" not in choice:
        require_known("optimizer", choice, OPTIMIZERS)
        return OPTIMIZERS[choice]
    if isinstance(choice, Optimizer | str):
        optimizer = Optimizer(choice, choice) if isinstance(choice, str) else choice
    else:
        usable = callable(choice) or hasattr(choice, "update")
        require(usable, f"{choice!r} is not an optimizer's name, function or transformation.")
        step = Optimizer(name_of(choice, "?"), choice).try_out()
        name = name_of(choice, step) if callable(choice) else f"transformation-{step}"
        optimizer = Optimizer(name, choice)
    if optimizer.is_own:
        optimizer.try_out()
    return optimizer


def is_plain(value: object) -> bool:
    """Whether a record can hold it."""
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int | str | None)


def _read(value: object) -> object:
    """Text as the number, truth value or tuple (`0.9x0.99`) that it spells, if it does."""
    if not isinstance(value, str):
        value = value.tolist() if hasattr(value, "tolist") else value
        return tuple(value) if isinstance(value, list) else value
    for read in (int, float, lambda text: _WORDS[text.lower()]):
        with contextlib.suppress(ValueError, KeyError):
            return read(value)
    with contextlib.suppress(ValueError):
        return tuple(map(float, value.split("x")))
    return value
