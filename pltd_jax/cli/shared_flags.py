"""Flags that several commands take, and their values as the library wants them."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from pltd_jax.errors import InputError
from pltd_jax.io.formats.raster import Selection

T = TypeVar("T")
Flag = tuple[Callable[..., Any], str, Any, str]  # how to define it, its name, default and help
BOOL, FLOAT, INTEGER = flags.DEFINE_bool, flags.DEFINE_float, flags.DEFINE_integer
LIST, STRING = flags.DEFINE_list, flags.DEFINE_string
COUNT = functools.partial(INTEGER, lower_bound=1)

SELECTION: list[Flag] = [
    (STRING, "variable", None, "Which array of a NetCDF, Zarr, MAT or NPZ file."),
    (INTEGER, "band_axis", None, "An array's axis of bands, counted from 0. Default: the third."),
]
_SET = "FIELD=VALUE: a field of the method's config, or optimizer.ARGUMENT. FIELD=A,B is swept."
FITTING: list[Flag] = [
    (COUNT, "steps", None, "In place of the preset's."),
    (FLOAT, "time_budget", None, "With best: seconds for an image. Default: as long as it gains."),
    (flags.DEFINE_multi_string, "set", [], _SET),
    (COUNT, "batch_size", None, "Fits that share a step. Default: what suits the device."),
    (BOOL, "progress", True, "Show a progress bar; --noprogress hides it."),
]
SERIES: list[Flag] = [
    (STRING, "times", None, "Dates with commas, or a file with one a line. Default: the input's."),
    (flags.DEFINE_multi_string, "reference", [], "Another image of the place. May be repeated."),
    (flags.DEFINE_multi_string, "reference_times", [], "As --times, once for each --reference."),
]
BASELINE: Flag = LIST, "baseline", [], "FIELD=VALUE: what the report compares with."
PEAK: Flag = FLOAT, "peak", None, "Full brightness. Default: an integer type's maximum, or 1."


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
