"""usage: pltd sweep --images=A,B --sampling_rates=0.05,0.1 --workdir=DIR

Damages clean images, recovers them with every combination of the lists below, and writes
DIR/results.csv and DIR/report.html. Run it again to resume, or to add to the grid.
"""

from pathlib import Path

from absl import flags

from feature_export.cache import FeatureCache
from pltd_jax.cli import shared_flags
from pltd_jax.cli.parsing import say
from pltd_jax.cli.shared_flags import declare, numbers, optional_path
from pltd_jax.data.patterns import PATTERNS
from pltd_jax.errors import require
from pltd_jax.methods import METHODS, PRESETS
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.execute import batches_of
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.grid import Grid
from pltd_jax.sweep.plan import Plan, changes_of
from pltd_jax.sweep.runner import run_sweep


def define(values: flags.FlagValues) -> None:
    default: object
    for name, default, text in (
        ("images", [], "Clean files."),
        ("sampling_rates", [], "Shares of the entries that stay observed."),
        ("patterns", ["random"], f"Of {', '.join(PATTERNS)}; or module:function."),
        ("methods", ["pltd"], f"Of {', '.join(METHODS)}; or module:function."),
        ("presets", ["fast"], f"Of {', '.join(PRESETS)}."),
        ("backbones", [], "Names, folders or module:function. Default: the preset's."),
        ("optimizers", [], f"Of {', '.join(OPTIMIZERS)}; or module:function."),
        ("learning_rates", [], "Default: each optimizer's own."),
        ("seeds", ["0"], "Each draws another mask and another start."),
    ):
        declare(values, flags.DEFINE_list, name, default, text)
    for definer, name, default, text in (
        (flags.DEFINE_string, "workdir", None, "Where results and checkpoints go."),
        (flags.DEFINE_string, "data_dir", None, "The folder that --images are relative to."),
        (flags.DEFINE_bool, "dry_run", False, "Only list the jobs, batches and memory."),
        (flags.DEFINE_float, "checkpoint_seconds", 30, "How often a running batch is saved."),
        (flags.DEFINE_string, "coordinator", None, "For several machines: process 0's HOST:PORT."),
        (flags.DEFINE_integer, "processes", 1, "How many processes split the sweep."),
        (flags.DEFINE_integer, "process_id", 0, "Which of them this is, counted from 0."),
    ):
        declare(values, definer, name, default, text)
    shared_flags.define_fitting(values)
    shared_flags.define_peak(values)
    shared_flags.define_selection(values)


def run(values: flags.FlagValues, paths: list[Path]) -> int:
    cluster = Cluster(values.coordinator, values.processes, values.process_id)
    if values.dry_run:
        shared_flags.refuse_stray(paths)
        _list_batches(Plan(grid_from(values)), cluster, values)
        return 0
    # Joined first, since a user's module may start JAX, and so that the others hear of bad flags.
    with cluster.together(counted=False):
        shared_flags.refuse_stray(paths)
        grid = grid_from(values)
        require(values.workdir, "give a folder for the results with --workdir=DIR.")
        require(values.checkpoint_seconds >= 0, "--checkpoint_seconds must be 0 or more.")
    rows = run_sweep(
        grid,
        values.workdir,
        batch_size=values.batch_size,
        checkpoint_seconds=values.checkpoint_seconds,
        cluster=cluster,
        cache_dir=values.cache_dir,
        progress=values.progress,
    )
    failures = sum(row["status"] != "ok" for row in rows)
    say(f"{len(rows)} jobs, of which {failures} diverged.")
    print(Path(values.workdir, "results.csv"), Path(values.workdir, "report.html"), sep="\n")
    return int(failures > 0)


def grid_from(values: flags.FlagValues) -> Grid:
    def names(flag: str) -> list[str]:
        return [name for name in getattr(values, flag) if name]

    remedy = "give clean files with --images=A,B and rates with --sampling_rates=0.1."
    require(names("images") and names("sampling_rates"), remedy)
    settings = shared_flags.assignments(values)
    if values.time_budget is not None:
        settings["time_budget"] = str(values.time_budget)
    data_dir = optional_path(values.data_dir) or Path()
    return Grid(
        images=[data_dir / Path(name).expanduser() for name in names("images")],
        sampling_rates=numbers("sampling_rates", values.sampling_rates, float),
        patterns=names("patterns"),
        methods=names("methods"),
        presets=names("presets"),
        backbones=names("backbones") or [None],
        optimizers=names("optimizers") or [None],
        learning_rates=numbers("learning_rates", values.learning_rates, float) or [None],
        seeds=numbers("seeds", values.seeds, int),
        settings={
            name: [each.strip() for each in axis.split(",")] for name, axis in settings.items()
        },
        steps=values.steps,
        peak=values.peak,
        variable=values.variable,
        band_axis=values.band_axis,
    )


def _list_batches(plan: Plan, cluster: Cluster, values: flags.FlagValues) -> None:
    folder = WorkFolder(values.workdir or "unnamed-sweep")
    pending = plan.pending(folder, FeatureCache(values.cache_dir), cluster)
    batches = list(batches_of(pending, Checkpoints(folder.checkpoints), values.batch_size))
    for number, batch in enumerate(batches, 1):
        print(f"batch {number}: {len(batch.members)} jobs, about {batch.bytes / 1e6:,.1f} MB")
        for job in batch.members:
            case, changes = (
                plan.jobs[job].case,
                changes_of(job.config.as_json(), job.defaults.as_json()),
            )
            words = [*case[:3], f"seed={case.seed}", job.method, job.preset]
            print("  ", *words, *(f"{name}={value}" for name, value in changes.items()))
    largest = max((batch.bytes for batch in batches), default=0)
    print(
        f"{len(plan.jobs)} jobs, {len(pending)} to fit in {len(batches)} batches; "
        f"memory for the largest: about {largest / 1e6:,.1f} MB, besides JAX's own."
    )
