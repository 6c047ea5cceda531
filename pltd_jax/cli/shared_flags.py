"""Flags that several commands take, and their values as the library wants them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from pltd_jax.errors import InputError
from pltd_jax.io.formats.raster import Selection

T = TypeVar("T")


def declare(
    values: flags.FlagValues, definer: Any, name: str, *arguments: Any, **options: Any
) -> None:
    """Adds a flag, unless a command that shares these flags has added it already."""
    if name not in values:
        definer(name, *arguments, flag_values=values, **options)


def define_selection(values: flags.FlagValues) -> None:
    declare(values, flags.DEFINE_string, "variable", None, "Which array of a MAT or NPZ file.")
    declare(
        values,
        flags.DEFINE_integer,
        "band_axis",
        None,
        "Which axis of an array holds the bands, counted from 0. Default: the third.",
    )


def define_fitting(values: flags.FlagValues) -> None:
    declare(values, flags.DEFINE_integer, "steps", None, "In place of the preset's.", lower_bound=1)
    budget = "With best: the seconds to spend on fitting an image. Default: as long as it gains."
    declare(values, flags.DEFINE_float, "time_budget", None, budget)
    declare(
        values,
        flags.DEFINE_multi_string,
        "set",
        [],
        "FIELD=VALUE: any field of the method's config, or optimizer.ARGUMENT. "
        "In a sweep, FIELD=A,B is a further axis.",
    )
    declare(
        values,
        flags.DEFINE_integer,
        "batch_size",
        None,
        "Fits that share a step. Default: what suits the device.",
        lower_bound=1,
    )
    declare(
        values, flags.DEFINE_bool, "progress", True, "Show a progress bar; --noprogress hides it."
    )


def define_peak(values: flags.FlagValues) -> None:
    declare(
        values,
        flags.DEFINE_float,
        "peak",
        None,
        "The value of full brightness in scores. Default: an integer type's maximum, or 1.",
    )


def selection(values: flags.FlagValues) -> Selection:
    return Selection(values.variable, values.band_axis)


def assignments(values: flags.FlagValues) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in values.set]
    if not all(name and value for name, _, value in pairs):
        raise InputError("--set takes FIELD=VALUE, as in --set=rank=32.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def numbers(name: str, texts: Iterable[str], kind: Callable[[str], T]) -> tuple[T, ...]:
    try:
        return tuple(kind(text) for text in texts if text)
    except ValueError as error:
        raise InputError(f"--{name} takes numbers separated by commas: {error}.") from None


def optional_path(text: str | None) -> Path | None:
    if text == "":
        raise InputError("a flag that takes a path is empty.")
    return None if text is None else Path(text).expanduser()


def refuse_stray(paths: list[Path]) -> None:
    if paths:
        raise InputError(
            f"unexpected argument '{paths[0]}'; write flags as --name=A,B with no spaces."
        )
