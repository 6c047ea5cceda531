"""Settings as frozen dataclasses: what all methods share, and how a user's changes are checked.

A float field may differ between the members of a batch. Every other field, and a float field that
is None, is part of the compiled program.
"""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import pydantic

from pltd_jax.errors import InputError, require_known
from pltd_jax.fitting.optimizers import OPTIMIZERS, Optimizer, find_optimizer

Count = Annotated[int, pydantic.Field(gt=0)]
Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, pydantic.Field(gt=0, lt=1)]


@dataclass(frozen=True, kw_only=True)
class Config:
    """A method's settings."""

    def changed(self, settings: Mapping[str, object]) -> Self:
        """A checked copy with these settings, which may be text as typed in a flag."""
        parsed = {name: self.parse(name, value) for name, value in settings.items()}
        config = dataclasses.replace(self, **parsed)
        config.check()
        return config

    @classmethod
    def parse(cls, name: str, value: object) -> Any:
        """One setting in its field's type. As text, a tuple is `32x32` and None is `none`."""
        require_known("setting", name, cls.names())
        hint, adapter = _field_type(cls, name)  # type: ignore[arg-type]
        if isinstance(value, str) and value.lower() == "none":
            value = None
        elif isinstance(value, str) and "tuple[" in str(hint):
            value = value.split("x")
        try:
            return adapter.validate_python(value)
        except pydantic.ValidationError as error:
            raise InputError(f"{name}={value}: {error.errors()[0]['msg']}.") from None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    def check(self) -> None:
        """Raises InputError if the fields contradict each other."""

    def scalars(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, float)}

    def with_scalars(self, scalars: Mapping[str, Any]) -> Self:
        return dataclasses.replace(self, **scalars)

    def structure(self) -> Self:
        """Equal for configs that can share a batch."""
        return self.with_scalars(dict.fromkeys(self.scalars(), 0.0))

    def as_json(self) -> dict[str, Any]:
        return {
            name: value.name if isinstance(value, Optimizer) else value
            for name, value in vars(self).items()
        }


@dataclass(frozen=True, kw_only=True)
class IterativeConfig(Config):
    steps: Count


@dataclass(frozen=True, kw_only=True)
class DescentConfig(IterativeConfig):
    """For the methods that are fitted by gradient descent."""

    optimizer: Optimizer = OPTIMIZERS["adam"]
    learning_rate: Positive
    factor_learning_rate: Positive | None = None  # of the low-rank factors; None: the same
    schedule: Literal["constant", "trapezoid", "cosine"] = "constant"
    beta2: Fraction = 0.999  # the decay of Adam's second moment, in optimizers that have one
    weight_decay: Weight | None = None  # added to the gradient, as PyTorch's Adam does
    clip: Positive | None = None  # the largest gradient norm, in running means of that norm
    # What the sum of squared errors is divided by. Prior weights and weight decay depend on it.
    data_term: Literal["per_observed", "per_entry", "half_sum"] = "per_observed"
    mixed_precision: bool = False  # bfloat16 operands in the hidden layers

    def changed(self, settings: Mapping[str, object]) -> Self:
        """Another optimizer brings its own default rate."""
        optimizer = find_optimizer(settings.get("optimizer", self.optimizer))
        if optimizer != self.optimizer:
            settings = {"learning_rate": optimizer.learning_rate, **settings}
        return super().changed(settings)

    @classmethod
    def parse(cls, name: str, value: object) -> Any:
        return find_optimizer(value) if name == "optimizer" else super().parse(name, value)

    def check(self) -> None:
        if self.optimizer.line_search and self.factor_learning_rate is not None:
            raise InputError(
                f"{self.optimizer.name} takes one step for all parameters; "
                "leave out factor_learning_rate."
            )


@functools.cache
def _field_type(cls: type, name: str) -> tuple[object, pydantic.TypeAdapter[Any]]:
    hint = typing.get_type_hints(cls, include_extras=True)[name]
    return hint, pydantic.TypeAdapter(hint)
