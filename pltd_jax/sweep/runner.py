"""Runs a sweep."""

import contextlib
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feature_export.cache import FeatureCache, digest
from pltd_jax.fitting.batching import Batch
from pltd_jax.fitting.checkpoints import Checkpoint
from pltd_jax.fitting.run import Run
from pltd_jax.jobs import guides_of, results_of
from pltd_jax.latents import check_backbone, export_missing
from pltd_jax.methods import find_method
from pltd_jax.methods.base import Job
from pltd_jax.metrics import psnr
from pltd_jax.progress import ProgressBar, progress_bar
from pltd_jax.sweep import batches, table
from pltd_jax.sweep.cluster import Cluster
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.grid import Grid
from pltd_jax.sweep.plan import Plan, Planned
from pltd_jax.sweep.records import Point, Row, row_of, versions

CURVE_POINTS = 25
LEAST_STEPS_PER_POINT = 20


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
    """Fits the jobs that `workdir` lacks, and writes results.csv and report.html there.

    Returns the rows of this grid's jobs. Raises InputError, before any fit, for a bad grid, or for
    a folder that has other settings or data or that a live run holds.
    """
    cluster = cluster or Cluster()
    cluster.join()
    plan, folder, cache = Plan(grid), WorkFolder(workdir), FeatureCache(cache_dir)
    pending = pending_jobs(plan, folder, cache, cluster)
    if cluster.processes == 1:
        folder.check_free()
    export_features(plan, pending, cache)
    name = digest(list(plan.jobs), plan.images.digests)
    with _leading(plan, folder) if cluster.leads else contextlib.nullcontext():
        cluster.meet(f"opened-{name}")
        # Again, now that no other run can be adding records.
        pending = pending_jobs(plan, folder, cache, cluster)
        todo = list(batches.batches_of(pending, folder, batch_size))
        cluster.meet(f"planned-{name}")
        with progress_bar(len(pending), progress and bool(pending)) as bar:
            fitter = _Fitter(plan, folder, cache, bar, checkpoint_seconds)
            for batch in todo:
                rows = list(fitter.fit(batch))
                if cluster.leads:
                    table.append(folder, rows)
        cluster.meet(f"done-{name}")
    return [row for row in folder.rows() if row["job"] in plan.jobs]


def pending_jobs(
    plan: Plan, folder: WorkFolder, cache: FeatureCache, cluster: Cluster
) -> dict[str, Planned]:
    """This process's unfinished jobs, if the folder suits the plan. Writes nothing."""
    folder.check(_folder_settings(plan.grid), plan.images.digests)
    finished = folder.finished()
    pending = {job: plan.jobs[job] for job in cluster.share(plan.jobs) if job not in finished}
    for backbone in {planned.changes.get("backbone", "") for planned in pending.values()} - {""}:
        check_backbone(backbone, cache)
    return pending


def export_features(plan: Plan, jobs: dict[str, Planned], cache: FeatureCache) -> int:
    built = (plan.job(planned.case, planned.variant) for planned in jobs.values())
    return export_missing(guides_of(built), cache)


def _folder_settings(grid: Grid) -> dict[str, object]:
    return {"steps": grid.steps and int(grid.steps), "peak": grid.peak and float(grid.peak)}


@contextlib.contextmanager
def _leading(plan: Plan, folder: WorkFolder) -> Iterator[None]:
    """Holds the folder, and leaves its table and page up to date."""
    from pltd_jax.sweep.report import write_report

    with folder.held():
        folder.admit(_folder_settings(plan.grid), plan.images)
        batches.discard_spent_checkpoints(folder)
        table.rewrite(folder, folder.rows())
        yield
        batches.discard_spent_checkpoints(folder)
        write_report(folder)


@dataclass(frozen=True)
class _Fitter:
    plan: Plan
    folder: WorkFolder
    cache: FeatureCache
    bar: ProgressBar
    checkpoint_seconds: float

    def fit(self, batch: Batch[Planned]) -> Iterator[Row]:
        """Yields each member's row once its record is safe."""
        jobs = [self.plan.job(planned.case, planned.variant) for planned in batch.members]
        run = find_method(jobs[0].method).begin(jobs, batch.width, self.cache)
        path = batches.checkpoint_folder(self.folder, batch, [job.config.as_json() for job in jobs])
        looks: list[list[Point]] = Checkpoint(path).resume(run) or []
        interval = max(LEAST_STEPS_PER_POINT, math.ceil(run.steps / CURVE_POINTS))
        looked_at, saved_at = looks[-1][0][0] if looks else 0, time.monotonic()
        for _ in self.bar.advancing(run, len(jobs)):
            if run.finished or not run.resumable:
                continue
            if run.step >= looked_at + interval:
                looks.append(list(self._look(batch.members, jobs, run)))
                looked_at = run.step
            if time.monotonic() >= saved_at + self.checkpoint_seconds:
                batches.note_members(path, batch)
                Checkpoint(path).save(run, looks)
                saved_at = time.monotonic()
        yield from self._record(batch.members, jobs, run, looks)
        shutil.rmtree(path, ignore_errors=True)

    def _look(
        self, members: Sequence[Planned], jobs: Sequence[Job[Any]], run: Run
    ) -> Iterator[Point]:
        for planned, job, estimate, losses in zip(
            members, jobs, run.estimates(), run.histories(), strict=True
        ):
            truth, quality = self.plan.images.truth(planned.case.image), math.nan
            if np.isfinite(estimate).all():
                image = job.observation.completed(estimate)
                quality = psnr(truth.image, image, peak=self.plan.grid.peak, where=truth.valid)
            yield Point(run.step, run.seconds / len(jobs), float(losses[-1]), quality)

    def _record(
        self,
        members: Sequence[Planned],
        jobs: Sequence[Job[Any]],
        run: Run,
        looks: list[list[Point]],
    ) -> Iterator[Row]:
        for index, result in enumerate(results_of(jobs, run)):
            planned, steps = members[index], len(result.history)
            truth = self.plan.images.truth(planned.case.image)
            known = jobs[index].observation.known
            row = row_of(planned, result, truth, known, self.plan.grid.peak, run.device)
            curve = [Point(*look[index]) for look in looks if look[index][0] < steps]
            arrays = {"observed": known, "loss": result.history}
            if result.image is not None:
                arrays["restored"] = result.image
                loss = float(result.history[-1]) if steps else math.nan
                curve.append(Point(steps, result.seconds, loss, row["psnr"]))
            record = {
                "row": row,
                "config": result.config.as_json(),
                "tuning": result.tuning,
                "random_seed": jobs[index].seed,
                "backbone_revision": result.backbone and self.cache.revision(result.backbone),
                "versions": versions(),
                "curve": [point._asdict() for point in curve],
            }
            self.folder.save(planned.id, record, arrays)
            yield row
