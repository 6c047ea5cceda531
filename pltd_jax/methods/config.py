"""Settings as frozen dataclasses, and how a user's changes to them are checked.

A float field may differ between the members of a batch. Every other field, and a float field that
is None, is part of the compiled program.
"""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

import pydantic

from pltd_jax.errors import InputError, require_known

LARGEST_COUNT = 1_000_000  # over a hundred times the steps of the longest preset
Count = Annotated[int, pydantic.Field(gt=0, le=LARGEST_COUNT)]
Positive = Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, pydantic.Field(gt=0, lt=1)]
C = TypeVar("C", bound="Config")
Settings = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Config:
    def changed(self, settings: Settings) -> Self:
        """A checked copy with these settings, which may be text as typed in a flag."""
        parsed = {name: self.parse(name, value) for name, value in settings.items()}
        return dataclasses.replace(self, **parsed)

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
        return [field.name for field in dataclasses.fields(cls) if field.repr]

    def as_json(self) -> dict[str, Any]:
        """An optimizer or a plug-in goes by its name."""
        values = {name: getattr(self, name) for name in self.names()}
        return {name: getattr(value, "name", value) for name, value in values.items()}

    def without(self, *groups: "type[Config]") -> Self:
        """With None for these groups' fields, so that they tell no two configs apart."""
        names = {name for group in groups for name in group.names()} & set(self.names())
        return dataclasses.replace(self, **dict.fromkeys(names))

    def only(self, group: type[C]) -> C:
        return group(**{name: getattr(self, name) for name in group.names()})

    def departures(self) -> dict[str, Any]:
        """As `as_json`, without the settings that have their field's default."""
        usual = {
            each.name: getattr(each.default, "name", each.default)
            for each in dataclasses.fields(self)
        }
        return {
            name: value for name, value in self.as_json().items() if value != usual.get(name, ...)
        }

    def scalars(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, float)}

    def with_scalars(self, scalars: Settings) -> Self:
        return dataclasses.replace(self, **scalars)

    def structure(self) -> Self:
        """Equal for configs that can share a batch."""
        return self.with_scalars(dict.fromkeys(self.scalars(), 0.0))


def typed(value: object) -> str:
    """As --set takes it."""
    return "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value).lower()


@functools.cache
def _field_type(cls: type, name: str) -> tuple[object, pydantic.TypeAdapter[Any]]:
    hint = typing.get_type_hints(cls, include_extras=True)[name]
    return hint, pydantic.TypeAdapter(hint)
