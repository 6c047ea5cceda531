"""The one error that a user can mend."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from feature_export.backbones import BackboneError

DIVERGED = "the fit diverged; lower learning_rate."


class InputError(ValueError):
    """Bad data, mask or settings. The message names the cause and the remedy."""


def require_known(kind: str, name: str, known: Iterable[str]) -> None:
    """Refuses a mistyped name, with the nearest right one."""
    choices = list(known)
    if name not in choices:
        nearest = difflib.get_close_matches(name, choices, n=1)
        hint = f"did you mean '{nearest[0]}'? " if nearest else ""
        raise InputError(f"unknown {kind} '{name}': {hint}Choose from {', '.join(choices)}.")


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextmanager
def about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


@contextmanager
def refusing_backbones() -> Iterator[None]:
    try:
        yield
    except BackboneError as error:
        raise InputError(str(error)) from None
