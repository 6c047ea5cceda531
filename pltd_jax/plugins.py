"""A user's own code where a name would stand: given as itself, or as `module:name`."""

import dataclasses
import functools
import inspect
import os
import pkgutil
import re
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from feature_export.cache import digest
from pltd_jax.errors import InputError, require


@dataclasses.dataclass(frozen=True)
class Plugin:
    name: str  # as results record it
    code: Any = dataclasses.field(compare=False)
    fingerprint: str = ""  # changes when the code is edited, so that its results stay apart
    identity: int = 0  # of the code, which need not be hashable


def is_plugin(choice: object) -> bool:
    if isinstance(choice, str):
        return bool(re.fullmatch(r"[\w.]+:[\w.]+", choice))
    return not isinstance(choice, os.PathLike | None)


def load_plugin(kind: str, choice: Any, *forms: str) -> Plugin:
    """Refuses a function that cannot be called with the arguments of one of these forms."""
    if isinstance(choice, Plugin):
        return choice
    try:
        given = pkgutil.resolve_name(choice) if isinstance(choice, str) else choice
        refuse_nnx(given)
        code = given() if isinstance(given, type) else given
        if not hasattr(code, "init"):  # a Flax module and a solver are not called
            inspect.signature(code).bind(*forms[-needs_two(code)].split())
    except InputError:
        raise
    except Exception as error:  # importing a user's module can raise anything
        raise InputError(
            f"{kind} '{choice}' failed with {cause_of(error)}. "
            f"It must be a function of ({') or ('.join(forms)})."
        ) from error
    fingerprint = fingerprint_of(code)
    name = choice if isinstance(choice, str) else name_of(code, fingerprint)
    return Plugin(name, code, fingerprint, id(given))


def refuse_nnx(code: object) -> None:
    kind = code if isinstance(code, type) else type(code)
    require(
        not any(base.__module__ == "flax.nnx.module" for base in kind.__mro__),
        f"{kind.__name__} is an NNX module; give flax.nnx.bridge.to_linen({kind.__name__}, ...) "
        "with the arguments of its constructor but rngs.",
    )


def needs_two(function: Any) -> bool:
    """Whether it cannot be called with one argument alone."""
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError) as error:
        return isinstance(error, TypeError)  # the other is for a function with no signature
    return False


def fingerprint_of(thing: object) -> str:
    return digest(*_essence(thing, set()))[:8]


def name_of(code: Any, fingerprint: str) -> str:
    """What has no name of its own is told from its like by its fingerprint."""
    if getattr(code, "__name__", "<lambda>") != "<lambda>":
        return f"{code.__module__}:{code.__qualname__}"
    named = code.func if isinstance(code, functools.partial) else code
    return f"{getattr(named, '__name__', type(named).__name__).strip('<>')}-{fingerprint}"


def cause_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".")


def _essence(thing: Any, seen: set[int]) -> Iterator[object]:
    """The code and the values that decide what `thing` computes."""
    if isinstance(thing, int | float | complex | str | bytes | os.PathLike | None):
        yield thing
    elif isinstance(thing, list | tuple | dict):
        for part in thing.items() if isinstance(thing, dict) else thing:
            yield from _essence(part, seen)
    elif _is_array(thing):
        numeric = getattr(getattr(thing, "dtype", None), "kind", "?") in "biufc"
        yield np.asarray(thing) if numeric else repr(thing)  # a random key, say
    elif id(thing) not in seen:
        seen.add(id(thing))
        yield getattr(thing, "__name__", type(thing).__name__)
        yield from _essence(_parts(thing), seen)


def _parts(thing: Any) -> list[Any]:
    match thing:
        case functools.partial():
            return [thing.func, thing.args, thing.keywords]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names]
        case _ if hasattr(thing, "__wrapped__"):
            return [thing.__wrapped__]
        case FunctionType():
            # Of the globals, only the constants and the helpers of the function's own module
            named = map(thing.__globals__.get, _names(thing.__code__))
            home = thing.__module__
            near = [v for v in named if getattr(v, "__module__", home) == home or _is_array(v)]
            fixed = _unchanging([*inspect.getclosurevars(thing).nonlocals.values(), *near])
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, fixed]
        case type():
            return [each for each in vars(thing).values() if inspect.isfunction(each)]
        case _ if dataclasses.is_dataclass(thing):
            return [type(thing), [vars(thing).get(each.name) for each in dataclasses.fields(thing)]]
    has_state = hasattr(thing, "__dict__") and not inspect.ismodule(thing)
    return [type(thing), _unchanging(vars(thing).values())] if has_state else []


def _is_array(thing: object) -> bool:
    return hasattr(type(thing), "__array__")


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _unchanging(values: Iterable[object]) -> list[object]:
    """Lists, dicts and sets round a function are its logs and caches more often than not."""
    return [value for value in values if not isinstance(value, list | dict | set)]
