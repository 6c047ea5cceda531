"""usage: pltd validate INPUT... --output=FOLDER [--methods=A,B]

Hides clear entries under the data's own gaps and on whole dates, fills them, and compares.
It takes the flags of `pltd restore`. Those that only shape its output have no effect.
"""

import dataclasses
from pathlib import Path

from absl import flags

from pltd_jax.cli import restore
from pltd_jax.cli.parsing import say
from pltd_jax.cli.shared_flags import LIST, STRING, Flag
from pltd_jax.errors import require
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.io.inputs.options import path_of
from pltd_jax.io.protection import Inputs
from pltd_jax.restoring.running import Runner
from pltd_jax.run.remote import connected
from pltd_jax.validation.plan import Plan
from pltd_jax.validation.result import files_in

FLAGS: list[Flag] = [
    (STRING, "output", None, "A folder, for report.html and errors.csv."),
    (LIST, "methods", [], "Further methods to score, beside --method and a line in time."),
    *(flag for flag in restore.FLAGS if flag[1] != "output"),
]


def run(values: flags.FlagValues, inputs: list[Path]) -> int:
    options = restore.options_from(values)
    require(inputs and values.output, "give an input and a folder: pltd validate IN --output=OUT.")
    require(options.series or len(inputs) == 1, "give one input, or --series for the dates of one.")
    files_in(folder := path_of(values.output), Inputs([*inputs, *options.files]))
    opened = open_scene(inputs, dataclasses.replace(options, at=None, every=None))
    plan = Plan(opened.scene, opened.times, options.choices, filter(None, values.methods))
    plan.remarks[:0] = *opened.remarks, *opened.warnings
    said = len(plan.remarks)
    for remark in *plan.remarks, plan:
        say(f"{inputs[0]}: {remark}")
    if values.dry_run:
        print(plan.whole.recipe)
        return 0
    with connected(options.scheduler) as client:
        runner = Runner(options.cache_dir, options.batch_size, options.progress, client=client)
        try:
            found = plan.run(runner)
        except FloatingPointError:
            say("pltd: a fit diverged, so nothing is written. Lower --learning_rate.")
            return 1
    for remark in found.remarks[said:]:
        say(f"{inputs[0]}: {remark}")
    print(found)
    has_bands = len(opened.scene.shape) == 4 or not opened.scene.times
    names = opened.raster.metadata.get("band names", ()) if has_bands else ()
    print(found.write(folder, str(inputs[0]), names))
    return 0
