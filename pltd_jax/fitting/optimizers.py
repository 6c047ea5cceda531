"""The table of optimizers. It names them without loading Optax, so flags are checked at once."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pltd_jax.errors import InputError, require_known

_RECIPES = "pltd_jax.fitting.transformations"


@dataclass(frozen=True)
class Optimizer:
    """An Optax optimizer under the name that results record.

    `build` is a function, or its `module:function`, from a learning-rate schedule to a
    GradientTransformation.
    """

    name: str
    build: str | Callable[..., Any]
    learning_rate: float = 3e-3
    takes_b2: bool = False  # `build` also takes `b2`, the config's beta2
    scheduled: bool = True  # False: `build` takes a plain rate
    line_search: bool = False  # needs true gradients and all parameters in one step

    def builder(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(self.build) if isinstance(self.build, str) else self.build


OPTIMIZERS = {
    optimizer.name: optimizer
    for optimizer in (
        Optimizer("adam", "optax:adam", 1e-2, takes_b2=True),
        Optimizer("adamw", "optax:adamw", 1e-2, takes_b2=True),
        Optimizer("sgd", f"{_RECIPES}:sgd", 1.0),
        Optimizer("lion", "optax:lion", 2e-3),
        Optimizer("adan", "optax:adan", 2e-2),
        Optimizer("muon", f"{_RECIPES}:muon", 5e-3, takes_b2=True),
        Optimizer(
            "schedule_free", f"{_RECIPES}:schedule_free", 1e-2, takes_b2=True, scheduled=False
        ),
        Optimizer("prodigy", "optax.contrib:prodigy", 1.0),
        Optimizer("ademamix", "optax.contrib:ademamix", 1e-2, takes_b2=True),
        Optimizer("lbfgs", f"{_RECIPES}:lbfgs", 1.0, scheduled=False, line_search=True),
    )
}


def find_optimizer(choice: object) -> Optimizer:
    """From a name in the table, `module:function`, a function of the rate, or a transformation."""
    if isinstance(choice, str) and ":" not in choice:
        require_known("optimizer", choice, OPTIMIZERS)
        return OPTIMIZERS[choice]
    if isinstance(choice, Optimizer):
        optimizer = choice
    elif isinstance(choice, str):
        optimizer = Optimizer(choice, choice)
    elif callable(choice):
        name = getattr(choice, "__qualname__", type(choice).__name__)
        optimizer = Optimizer(f"{choice.__module__}:{name}", choice)
    elif hasattr(choice, "init") and hasattr(choice, "update"):
        optimizer = Optimizer("transformation", _Ready(choice))
    else:
        raise InputError(f"{choice!r} is not an optimizer's name, function or transformation.")
    if optimizer not in OPTIMIZERS.values():
        from pltd_jax.fitting.transformations import try_out

        try_out(optimizer)
    return optimizer


@dataclass(frozen=True)
class _Ready:
    """A transformation that has its rate built in."""

    transformation: object

    def __call__(self, _learning_rate: object) -> object:
        return self.transformation
