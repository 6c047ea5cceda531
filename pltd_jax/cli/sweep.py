"""usage: pltd sweep --images=A,B --sampling_rates=0.05,0.1 --workdir=DIR

Damages clean images, recovers them with every combination of the lists below, and writes
DIR/results.csv and DIR/report.html. Run it again to resume, or to add to the grid.
"""

from pathlib import Path

from absl import flags

from feature_export.cache import FeatureCache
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
from pltd_jax.data.patterns import PATTERNS
from pltd_jax.errors import require
from pltd_jax.methods import METHODS, PRESETS
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.execute import batches_of
from pltd_jax.sweep.baseline import parse_baseline
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.grid import Grid
from pltd_jax.sweep.operators import OPERATORS
from pltd_jax.sweep.plan import SweepPlan, changes_of
from pltd_jax.sweep.resuming import pending_jobs
from pltd_jax.sweep.runner import run_sweep

FLAGS: list[Flag] = [
    (LIST, "images", [], "Clean files."),
    (LIST, "sampling_rates", [], "Shares of the entries that stay observed."),
    (LIST, "patterns", ["random"], f"Of {', '.join(PATTERNS)}; or module:function."),
    (LIST, "missing_masks", [], "Files, each a further pattern: nonzero in the gaps."),
    (LIST, "observed_masks", [], "Likewise, but nonzero where entries stay observed."),
    (LIST, "operators", ["none"], f"Of none, {', '.join(OPERATORS)}; or module:function."),
    (LIST, "noise", ["0"], "Standard deviations, as shares of full brightness."),
    (LIST, "methods", ["pltd"], f"Of {', '.join(METHODS)}; or module:function."),
    (LIST, "presets", ["fast"], f"Of {', '.join(PRESETS)}."),
    (LIST, "backbones", [], "Names, folders or module:function. Default: the preset's."),
    (LIST, "optimizers", [], f"Of {', '.join(OPTIMIZERS)}; or module:function."),
    (LIST, "learning_rates", [], "Default: each optimizer's own."),
    (LIST, "seeds", ["0"], "Each draws another mask and another start."),
    shared_flags.BASELINE,
    *shared_flags.SERIES,
    (STRING, "workdir", None, "Where results and checkpoints go."),
    (STRING, "data_dir", None, "The folder that images, masks and references are relative to."),
    (BOOL, "dry_run", False, "Only list the jobs, batches and memory."),
    (FLOAT, "checkpoint_seconds", 30, "How often a running batch is saved."),
    (STRING, "coordinator", None, "For several machines: process 0's HOST:PORT."),
    (INTEGER, "processes", 1, "How many processes split the sweep."),
    (INTEGER, "process_id", 0, "Which of them this is, counted from 0."),
    *shared_flags.FITTING,
    shared_flags.PEAK,
    *shared_flags.SELECTION,
]


def run(values: flags.FlagValues, paths: list[Path]) -> int:
    cluster = Cluster(values.coordinator, values.processes, values.process_id)
    if values.dry_run:
        shared_flags.refuse_stray(paths)
        _list_batches(SweepPlan(grid_from(values)), cluster, values)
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
    masks = names("missing_masks") + names("observed_masks")
    require(names("images") and (names("sampling_rates") or masks), remedy)
    settings = shared_flags.assignments(values)
    if values.time_budget is not None:
        settings["time_budget"] = str(values.time_budget)
    data_dir = optional_path(values.data_dir) or Path()

    def files(flag: str) -> list[Path]:
        return [data_dir / Path(name).expanduser() for name in names(flag)]

    return Grid(
        images=files("images"),
        missing_masks=files("missing_masks"),
        observed_masks=files("observed_masks"),
        operators=names("operators") or [None],
        noise=numbers("noise", values.noise, float) or [0.0],
        baseline=parse_baseline(values.baseline),
        times=values.times,
        reference=files("reference"),
        reference_times=values.reference_times,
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


def _list_batches(plan: SweepPlan, cluster: Cluster, values: flags.FlagValues) -> None:
    folder = WorkFolder(values.workdir or "unnamed-sweep")
    pending = pending_jobs(plan, folder, FeatureCache(values.cache_dir), cluster)
    batches = list(batches_of(pending, Checkpoints(folder.checkpoints), values.batch_size))
    for number, batch in enumerate(batches, 1):
        print(f"batch {number}: {len(batch.members)} jobs, about {batch.bytes / 1e6:,.1f} MB")
        for job in batch.members:
            case = plan.jobs[job].case
            changes = changes_of(job.recipe.config.as_json(), job.recipe.defaults.as_json())
            words = [*case[:3], f"seed={case.seed}", job.recipe.method, job.recipe.preset]
            words += [f"{k}={v}" for k, v in zip(case._fields[4:], case[4:], strict=True) if v]
            print("  ", *words, *(f"{name}={value}" for name, value in changes.items()))
    largest = max((batch.bytes for batch in batches), default=0)
    print(
        f"{len(plan.jobs)} jobs, {len(pending)} to fit in {len(batches)} batches; "
        f"memory for the largest: about {largest / 1e6:,.1f} MB, besides JAX's own."
    )
