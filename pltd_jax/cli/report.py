"""usage: pltd report DIR [--baseline=FIELD=VALUE]

Rebuilds the tables and DIR/report.html from the jobs that a sweep has finished so far.
"""

from pathlib import Path

from absl import flags

from pltd_jax.cli.shared_flags import BASELINE
from pltd_jax.errors import InputError
from pltd_jax.sweep.baseline import parse_baseline
from pltd_jax.sweep.folder import WorkFolder

FLAGS = (BASELINE,)


def run(values: flags.FlagValues, paths: list[Path]) -> int:
    if len(paths) != 1:
        raise InputError("give one work folder: pltd report DIR.")
    folder = WorkFolder(paths[0])
    if folder.manifest() is None:
        raise InputError(f"{paths[0]} is not a sweep's work folder.")
    from pltd_jax.sweep.report import NAME, write_report

    write_report(folder, parse_baseline(values.baseline))
    print(paths[0] / NAME)
    return 0
