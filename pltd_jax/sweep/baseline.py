"""The setting that the report compares the others with."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pltd_jax.errors import require
from pltd_jax.methods.config import Settings, typed


def parse_baseline(texts: Iterable[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts if text]
    cause = "--baseline takes FIELD=VALUE, as in --baseline=optimizer=adam or method=linear."
    require(all(name.strip() and value.strip() for name, _, value in pairs), cause)
    named = {name.strip(): value.strip() for name, _, value in pairs}
    require(len(named) == len(pairs), "--baseline names one setting, so give each field once.")
    return named


def matches(values: Mapping[str, Any], baseline: Settings) -> bool:
    return all(
        name in values and _plain(values[name]) == _plain(wanted)
        for name, wanted in baseline.items()
    )


def described(baseline: Settings) -> str:
    return ",".join(f"{name}={value}" for name, value in baseline.items())


def _plain(value: object) -> object:
    """So that 1e-2 as typed is the 0.01 of a row."""
    with suppress(ValueError):
        return float(typed(value))
    return typed(value)
