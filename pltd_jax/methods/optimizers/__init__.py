"""The table of optimizers, and which settings each has a use for.

The presets' own optimizers are known without loading Optax, so that a job is planned at once.
"""

import contextlib
import functools
import inspect
import math
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pltd_jax.errors import InputError, require, require_known
from pltd_jax.plugins import cause_of, name_of

_OURS = "pltd_jax.methods.optimizers.transformations"
Arguments = tuple[tuple[str, Any], ...]  # of `build`, named as settings

ARGUMENT = "optimizer."  # a setting that starts so is an argument of the optimizer's function
ADAM_B2 = 0.999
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
    # None: as its signature or its state shows
    takes_b2: bool | None = (
        None  # `build` takes `b2`, and gets the preset's beta2 unless one is set
    )
    scheduled: bool | None = None  # False: `build` takes a plain rate
    line_search: bool | None = None  # needs true gradients and all parameters in one step

    def builder(self) -> Callable[..., Any]:
        build: Any = pkgutil.resolve_name(self.build) if isinstance(self.build, str) else self.build
        return build if callable(build) else lambda: build

    @property
    def is_own(self) -> bool:
        return all(replace(self, name=name) != each for name, each in OPTIMIZERS.items())

    @property
    def fingerprint(self) -> str:
        """Of what a user's optimizer computes."""
        return _traced(self, ()) if self.is_own else ""

    @functools.cached_property
    def needs(self) -> set[str]:
        if self in (OPTIMIZERS["adam"], OPTIMIZERS["muon"]):
            return set()
        rate = [self.learning_rate] * bool(self.defaults)
        return _ours("needs_of")(lambda: self.builder()(*rate))

    def completed(self) -> "Optimizer":
        """With what was left open. A `b2` like Adam's is treated as that of `adam` is."""
        shown = {
            "takes_b2": self.defaults.get("b2") == ADAM_B2,
            "scheduled": "plain_rate" not in self.needs,
            "line_search": "line_search" in self.needs,
        }
        found: Any = {name: value for name, value in shown.items() if getattr(self, name) is None}
        return replace(self, **found)

    def transformation(self, settings: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
        """From the fields of `Descending`, and the arguments of `build` besides the rate."""
        rates = settings["learning_rate"], settings.get("factor_learning_rate")
        shape = settings.get("schedule", "constant") if self.scheduled else None
        build = functools.partial(self.builder(), **options)
        return _ours("transformation")(build, rates, shape, settings["steps"], settings.get("clip"))

    def options(self, settings: Mapping[str, Any], arguments: Arguments) -> dict[str, Any]:
        """What `build` is given besides the rate."""
        options = {name.removeprefix(ARGUMENT): value for name, value in arguments}
        for name, keyword in self.keywords.items():
            if name != "learning_rate":
                options[keyword] = 0.0 if settings[name] is None else settings[name]
        return options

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
            "factor_learning_rate": not rated
            or self.line_search
            or "whole_objective" in self.needs,
            "schedule": not (rated and self.scheduled),
            "beta2": "beta2" not in self.keywords,
            "clip": self.line_search,
        }
        return {name: "constant" if name == "schedule" else None for name in unused if unused[name]}

    def own_settings(self) -> dict[str, Any]:
        """What it brings in place of a preset's values."""
        kept = ["learning_rate", *["beta2"] * bool(self.takes_b2)]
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

    def try_out(self, arguments: Arguments = ()) -> str:
        """Traces one step, so that its faults show before any fit. Returns a digest of the step."""
        with _blaming(self.name, arguments):
            return _traced(self, arguments)


def _listed(
    name: str, build: str, rate: float, b2: bool = False, scheduled: bool = True
) -> tuple[str, Optimizer]:
    return name, Optimizer(name, build, rate, b2, scheduled, line_search=name == "lbfgs")


OPTIMIZERS = dict(
    [
        _listed("adam", "optax:adam", 1e-2, b2=True),
        _listed("adamw", "optax:adamw", 1e-2, b2=True),
        _listed("sgd", f"{_OURS}:sgd", 1.0),
        _listed("lion", "optax:lion", 2e-3),
        _listed("adan", "optax:adan", 2e-2),
        _listed("muon", "pltd_jax.core.optimizers:muon", 5e-3, b2=True),
        _listed("schedule_free", f"{_OURS}:schedule_free", 1e-2, b2=True, scheduled=False),
        _listed("prodigy", f"{_OURS}:prodigy", 1.0),
        _listed("ademamix", "optax.contrib:ademamix", 1e-2, b2=True),
        # Its rate scales the first length that the line search tries.
        _listed("lbfgs", "optax:lbfgs", 1.0, scheduled=False),
        _listed("sophia", "optax.contrib:sophia", 3e-3),
        _listed("sam", f"{_OURS}:sam", 1e-2, b2=True),
        _listed("lookahead", f"{_OURS}:lookahead", 1e-2, b2=True),
    ]
)
# Optax's functions that are those of the table. Its `sgd` has no momentum, and its `muon` skips
# convolutions, so those two are other optimizers.
_TWINS = {name: name for name in OPTIMIZERS if name not in ("sgd", "muon")}
_TWINS["schedule_free_adamw"] = "schedule_free"


def find_optimizer(choice: Any) -> Optimizer:
    """From a name in the table, `module:name`, a function of the rate, or a transformation."""
    if isinstance(choice, str) and not {":", "."} & set(choice):
        require_known("optimizer", choice, OPTIMIZERS)
        return OPTIMIZERS[choice]
    if isinstance(choice, Optimizer) and not choice.is_own:
        return choice
    usable = isinstance(choice, Optimizer | str) or callable(choice) or hasattr(choice, "update")
    require(usable, f"{choice!r} is not an optimizer's name, function or transformation.")
    name = choice if isinstance(choice, str) else getattr(choice, "name", name_of(choice, "?"))
    with _blaming(name):
        code = pkgutil.resolve_name(choice) if isinstance(choice, str) else choice
        if (
            inspect.isfunction(code)
            and code.__module__.startswith("optax.")
            and code.__name__ in _TWINS
        ):
            return replace(OPTIMIZERS[_TWINS[code.__name__]], name=name)
        optimizer = code if isinstance(code, Optimizer) else Optimizer(name, choice)
        step = _traced(optimizer := optimizer.completed(), ())
    if isinstance(choice, Optimizer | str):
        return optimizer
    name = name_of(choice, step) if callable(choice) else f"transformation-{step}"
    return replace(optimizer, name=name)


@functools.cache
def _traced(optimizer: Optimizer, arguments: Arguments) -> str:
    """With the floats traced that a batch would trace."""
    settings = {"steps": 100, "beta2": ADAM_B2, **optimizer.own_settings()}
    scalars = {name: settings[name] for name in ["learning_rate"] if settings[name]}
    scalars |= {"fill_share": 0.0, "least_gain": 0.0}  # unused, but part of stored fingerprints
    if not optimizer.is_own:
        scalars |= {name: value for name, value in arguments if isinstance(value, float)}

    def build(traced: dict[str, Any]) -> Any:
        given = tuple((name, traced.get(name, value)) for name, value in arguments)
        return optimizer.transformation(settings | traced, optimizer.options(settings, given))

    return _ours("traced_step")(build, scalars)


@contextlib.contextmanager
def _blaming(name: str, arguments: Arguments = ()) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's code can raise anything
        given = "".join(f" {keyword}={value}" for keyword, value in arguments)
        need = "It must be a function from a learning-rate schedule to an Optax transformation."
        raise InputError(
            f"optimizer '{name}'{given} failed with {cause_of(error)}."
            + ("" if arguments else f"\n{need}")
        ) from error


def _ours(name: str) -> Any:
    """It loads Optax, so it waits for its first use."""
    return pkgutil.resolve_name(f"{_OURS}:{name}")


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
