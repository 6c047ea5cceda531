"""usage: pltd restore INPUT... --output=PATH [--missing=MASK | --observed=MASK]

Repairs files. NaN and a file's declared nodata are gaps without any flag.
A mask is height x width, height x width x time, or the data's full shape.
"""

import dataclasses
import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from absl import flags

from pltd_jax.cli import shared_flags
from pltd_jax.cli.parsing import say
from pltd_jax.cli.shared_flags import (
    BOOL,
    FLOAT,
    INTEGER,
    LIST,
    STRING,
    Flag,
    numbers,
    optional_path,
)
from pltd_jax.data.gaps import nodata_from
from pltd_jax.errors import InputError
from pltd_jax.io.claims import allow_claims, claimed
from pltd_jax.io.formats.providers import LAYERS
from pltd_jax.io.inputs.options import COLLARS, NEVER_OBSERVED
from pltd_jax.io.outputs import grouped, outputs_for
from pltd_jax.methods import METHODS, PRESETS
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.restoring.delivery import CHECKPOINT_SECONDS, Delivery, Written, fitted
from pltd_jax.restoring.options import Options
from pltd_jax.run.remote import connected

_METHODS = "\n".join(f"{name}: {advice}" for name, (_, advice) in METHODS.items())
_COLLAR = functools.partial(flags.DEFINE_enum, enum_values=COLLARS)
_NEVER_OBSERVED = functools.partial(flags.DEFINE_enum, enum_values=NEVER_OBSERVED)
_PIXELS = functools.partial(INTEGER, lower_bound=0)
FLAGS: list[Flag] = [
    (STRING, "output", None, "Its suffix chooses the format. With several inputs, a folder."),
    (STRING, "missing", None, "A mask that is nonzero where entries are to be filled."),
    (STRING, "observed", None, "A mask that is nonzero where entries are to be kept."),
    (STRING, "outside", None, "A mask that is nonzero where entries are neither filled nor used."),
    (
        STRING,
        "method",
        "auto",
        f"auto: pltd for scattered gaps, else kriging\n{_METHODS}\nOr module:function.",
    ),
    (STRING, "preset", None, f"{', '.join(PRESETS)}. Default: fast, unless a flag needs best."),
    (STRING, "backbone", None, "Such as dinov3-vits16, or a folder. Default: the preset's."),
    (STRING, "optimizer", None, f"One of {', '.join(OPTIMIZERS)}; or module:function."),
    (STRING, "nodata", None, "A value that marks gaps, besides any in the file."),
    (LIST, "keep_bands", [], "Bands to copy through, counted from 1."),
    (LIST, "guide_bands", [], "The red, green and blue that the backbone sees."),
    (FLOAT, "learning_rate", None, "In place of the optimizer's default."),
    (INTEGER, "seed", 0, "Of the fit's starting values."),
    (INTEGER, "tile_size", None, "The longest side fitted in one piece."),
    (BOOL, "dry_run", False, "Only print the recipe, its reasons and the memory needed."),
    (BOOL, "preview", False, "Also write OUTPUT.preview.png: before and after."),
    (BOOL, "uncertainty", False, "Also write OUTPUT.uncertainty: each entry's standard error."),
    (BOOL, "filled", False, "Also write OUTPUT.filled: 1 where an entry was filled."),
    (BOOL, "denoise", False, "With best: estimate the observed entries too."),
    (STRING, "suspect", "keep", "Missed clouds in a series: keep them, fill them, or trust them."),
    (_COLLAR, "collar", "auto", "The empty area round a scene. auto keeps it in a mapped scene."),
    (STRING, "outside_variable", None, "That mask as a variable of the input, or of --outside."),
    (LIST, "outside_values", [], "The values of that mask that mean outside. Default: nonzero."),
    (_NEVER_OBSERVED, "never_observed", "fill", "Or keep: pixels with no observed entry, as land."),
    (BOOL, "series", False, "The inputs are the dates of one series, not separate scenes."),
    *shared_flags.SERIES,
    (STRING, "every", None, "Write regular dates in place of the input's: 10d, 12h, 2w or 1mo."),
    (STRING, "at", None, "Write these dates in place of the input's; given as --times are."),
    (
        STRING,
        "weights",
        None,
        "How far to trust each entry: from 0, a gap, to 1. Shaped as a mask.",
    ),
    (STRING, "weights_variable", None, "They are this variable of the input, or of --weights."),
    (STRING, "qa", None, "A file or folder of quality flags, which mark the gaps."),
    (INTEGER, "qa_band", None, "The flags are this band of the input, or of --qa; from 1."),
    (STRING, "qa_variable", None, "The flags are this variable of the input, or of --qa."),
    (STRING, "qa_type", None, f"{', '.join(LAYERS)}. Default: by the QA's name."),
    (LIST, "qa_classes", [], "The classes that are gaps, as cloud,snow. Default: by the type."),
    (LIST, "qa_bits", [], "Bits that mark gaps, counted from 0."),
    (LIST, "qa_values", [], "Values that mark gaps."),
    (_PIXELS, "grow", 0, "Pixels by which the gaps of a QA, --missing or --observed are widened."),
    *shared_flags.SELECTION,
    (INTEGER, "time_axis", None, "An array's axis of time, counted from 0. Default: the last."),
    *shared_flags.FITTING,
    (STRING, "scheduler", None, "A Dask scheduler's address. Its workers then do the tiles."),
]


def run(values: flags.FlagValues, inputs: list[Path]) -> int:
    options = options_from(values)
    if not inputs or not values.output:
        raise InputError("give a file to repair and where to put it: pltd restore IN --output=OUT.")
    scenes = grouped(inputs, options.series)
    outputs = outputs_for(inputs, values.output, options.series)
    names: dict[Delivery, str] = {}
    statuses = []
    allow_claims(len(outputs))
    with connected(options.scheduler) as client, ExitStack() as claims:
        for paths, output in zip(scenes, outputs, strict=True):
            name = str(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
            with _skipping_if_bad(name):
                delivery = Delivery(paths, output, options, inputs, outputs)
                if values.dry_run:
                    print(f"{name}: {delivery.repair.recipe}")
                else:
                    claims.enter_context(claimed(output))
                    delivery.prepare()
                for remark in delivery.remarks:
                    say(f"{name}: {remark}")
                names[delivery] = name

        if values.dry_run:
            return 2 * (len(names) < len(scenes))

        def tell(delivery: Delivery, remark: str) -> None:
            say(f"{names[delivery]}: {remark}")

        for delivery in fitted(list(names), options, CHECKPOINT_SECONDS, client, tell):
            with _skipping_if_bad(names[delivery]):
                written = delivery.write()
                for finding in written.remarks[len(delivery.remarks) :]:
                    tell(delivery, finding)
                _report(names[delivery], written)
                statuses.append(written.status)
    return 2 if len(statuses) < len(scenes) else int("diverged" in statuses)


def options_from(values: flags.FlagValues) -> Options:
    names = (field.name for field in dataclasses.fields(Options))
    given: dict[str, Any] = {name: values[name].value for name in names if name != "settings"}
    for name in ("missing", "observed", "outside", "qa", "weights"):
        given[name] = optional_path(given[name])
    for name in ("keep_bands", "qa_bits", "qa_values"):
        given[name] = numbers(name, given[name], int)
    given["outside_values"] = numbers("outside_values", values.outside_values, float)
    given["nodata"] = None if values.nodata is None else _nodata(values.nodata)
    given["reference"] = [optional_path(text) for text in values.reference]
    given["guide_bands"] = values.guide_bands or None
    return Options(**given, settings=shared_flags.assignments(values))


def _nodata(text: str) -> float:
    try:
        return nodata_from(text)
    except ValueError:
        raise InputError(f"--nodata must be a number, not '{text}'.") from None


@contextmanager
def _skipping_if_bad(name: str) -> Iterator[None]:
    """One bad file does not cost the others."""
    try:
        yield
    except InputError as error:
        say(f"pltd: {error}" if name in str(error) else f"pltd: {name}: {error}")


def _report(name: str, written: Written) -> None:
    if written.status == "diverged":
        say(f"pltd: {name}: the fit diverged, so nothing is written. Lower --learning_rate.")
        return
    if written.error:
        say(f"{name}: estimated error on the gaps: {written.error}.")
    print(written.output, flush=True)
