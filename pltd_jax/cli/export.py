"""usage: pltd export INPUT... [flags of restore]
       pltd export --images=A,B --sampling_rates=0.1 [flags of sweep]

Only fills the feature cache. The same restore or sweep then needs neither torch nor a network, on
this machine or on any that the cache is copied to.
"""

from pathlib import Path

from absl import flags

from pltd_jax.cli import restore, sweep
from pltd_jax.errors import InputError, require
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.io.outputs import grouped
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.restoring.repair import Repair
from pltd_jax.restoring.store import TileStore
from pltd_jax.run.execute import export_features
from pltd_jax.sweep.plan import SweepPlan

FLAGS = [
    *restore.FLAGS,
    *(flag for flag in sweep.FLAGS if flag not in restore.FLAGS and flag[1] != "dry_run"),
]


def run(values: flags.FlagValues, inputs: list[Path]) -> int:
    if bool(inputs) == bool(values.images):
        raise InputError("give either files to repair, or a sweep's --images and --sampling_rates.")
    command, own = ("restore", restore.FLAGS) if inputs else ("sweep", sweep.FLAGS)
    # Ignoring --backbone beside --images, say, would export for the wrong backbone.
    for _, name, _, _ in (flag for flag in FLAGS if flag not in own or flag[1] == "dry_run"):
        require(not values[name].present, f"--{name} is not a flag of pltd {command}.")
    if inputs:
        options = restore.options_from(values)
        scenes = (open_scene(paths, options).scene for paths in grouped(inputs, options.series))
        repairs = (Repair(scene, options.choices, TileStore()) for scene in scenes)
        jobs = [job for repair in repairs for job in (repair.pilot, *repair.jobs) if job]
    else:
        jobs = list(SweepPlan(sweep.grid_from(values)).jobs)
    with Workspace(values.cache_dir) as workspace:
        exported = export_features(jobs, workspace, to_fit=False)
    print(f"exported {exported} missing token grids to {workspace.cache.root}")
    return 0
