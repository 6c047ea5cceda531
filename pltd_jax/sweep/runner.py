"""Runs a sweep."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from feature_export.cache import digest
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.errors import require
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.execute import execute, export_features
from pltd_jax.run.jobs import Job
from pltd_jax.sweep import table
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.grid import Grid
from pltd_jax.sweep.plan import SweepPlan
from pltd_jax.sweep.records import Row, fit_psnr, record_of
from pltd_jax.sweep.resuming import pending_jobs, stored_jobs, tidy_checkpoints


def run_sweep(
    grid: Grid,
    workdir: str | Path,
    *,
    batch_size: int | None = None,
    checkpoint_seconds: float = 30,
    cluster: Cluster | None = None,
    cache_dir: str | Path | None = None,
    progress: bool = False,
) -> list[Row]:
    """Fits the jobs that `workdir` lacks, and writes its tables and report.html there.

    Returns the rows of this grid's jobs. Raises InputError, before any fit, for a bad grid, or for
    a folder that has other settings or data or that a live run holds.
    """
    cluster, folder = cluster or Cluster(), WorkFolder(workdir)

    def watch(job: Job, seen: Observation, estimate: Cube) -> float:
        return fit_psnr(plan.images.truth(plan.jobs[job].case.image), seen, estimate, grid.peak)

    with cluster.together(), Workspace(cache_dir) as workspace, contextlib.ExitStack() as held:
        plan = SweepPlan(grid)
        pending = pending_jobs(plan, folder, workspace.cache, cluster)
        plans = cluster.meet("planned", digest([job.key for job in plan.jobs])) or [""]
        require(len(set(plans)) == 1, "the processes differ in their flags, images or code.")
        if cluster.processes == 1:
            folder.check_free()
        export_features(pending, workspace)
        if cluster.leads:
            held.enter_context(_leading(plan, folder))
        cluster.meet("opened")
        stored = stored_jobs(plan, folder)  # again, now that no other run can be adding records
        pending = [job for job in pending if job not in stored]
        checkpoints = Checkpoints(folder.checkpoints, checkpoint_seconds)
        for job, done in execute(
            pending, workspace, checkpoints, batch_size, progress, watch=watch
        ):
            case, labels, _ = plan.jobs[job]
            truth = plan.images.truth(case.image)
            record, arrays = record_of(job, done, labels, truth, grid.peak)
            folder.save(job.key, record, arrays)
            if cluster.leads:
                table.append(folder, record)
            cluster.check()
        cluster.meet("done")
    names = set(stored_jobs(plan, folder).values())
    return [row for row in folder.rows() if row["job"] in names]


@contextlib.contextmanager
def _leading(plan: SweepPlan, folder: WorkFolder) -> Iterator[None]:
    """Holds the folder, and leaves its table and page up to date."""
    from pltd_jax.sweep.report import write_report

    with folder.held():
        folder.admit(plan.settings, plan.images, plan.grid)
        tidy_checkpoints(plan, folder)
        table.rewrite(folder, folder.rows())
        yield
        tidy_checkpoints(plan, folder)
        write_report(folder)
