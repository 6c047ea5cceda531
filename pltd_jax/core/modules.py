"""Calls a Flax module as people write them: with dropout, with state, or from NNX."""

import inspect
from collections.abc import Callable
from typing import Any

import flax.linen as nn
from jaxtyping import PRNGKeyArray

from pltd_jax.core.problem import Problem
from pltd_jax.ops.tensors import Tensor

# The usual arguments of __call__ that tell training from prediction, with their values in training
MODES = {"train": True, "training": True, "is_training": True}
MODES |= {"deterministic": False, "use_running_average": False}
# By class, in Linen and NNX alike. A fit has one input, so that input's statistics are the true
# ones, which a running average only trails.
ZERO_WHEN_SETTLED = {
    "Dropout": "rate",
    "MultiHeadDotProductAttention": "dropout_rate",
    "MultiHeadAttention": "dropout_rate",
    "BatchNorm": "momentum",
}


def streams(key: PRNGKeyArray) -> dict[str, PRNGKeyArray]:
    """For a stream that is not named, Linen draws from the first and NNX from the second."""
    return {"params": key, "default": key}


def training(module: nn.Module, problem: Problem) -> Tensor:
    return _called(module, problem, True)


def settled(module: nn.Module, problem: Problem, train: bool) -> Tensor:
    """Without dropout. With `train`, running statistics become those of this call."""
    with nn.intercept_methods(_settling):
        return _called(module, problem, train)


def _called(module: Any, problem: Problem, train: bool) -> Tensor:
    takes = inspect.signature(getattr(module, "nnx_class", type(module)).__call__).parameters
    return module(problem, **{name: on == train for name, on in MODES.items() if name in takes})


def _settling(proceed: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    if context.method_name == "__call__" and hasattr(context.module, "nnx_class"):
        kwargs = {"nnx_method": _settled_nnx, **kwargs}
    _settle(context.module)
    return proceed(*args, **kwargs)


def _settled_nnx(module: Any, *args: Any, **kwargs: Any) -> Any:
    from flax import nnx

    for _, part in nnx.iter_modules(module):
        _settle(part)
    return module(*args, **kwargs)


def _settle(layer: object) -> None:
    """The layer is this call's own copy, so the user's module stays as it is."""
    for base in type(layer).__mro__:
        if base.__module__.startswith("flax.") and base.__name__ in ZERO_WHEN_SETTLED:
            object.__setattr__(layer, ZERO_WHEN_SETTLED[base.__name__], 0.0)
