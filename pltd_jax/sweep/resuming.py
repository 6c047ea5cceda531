"""Which of a plan's jobs a work folder has, or has begun, in either of its formats."""

import json
import shutil

from feature_export.cache import FeatureCache, digest
from feature_export.client import check_backbone
from pltd_jax.errors import refusing_backbones, require
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.jobs import Job
from pltd_jax.run.released import released_config, released_fields
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.plan import SweepPlan, changes_of


@refusing_backbones()
def pending_jobs(
    plan: SweepPlan, folder: WorkFolder, cache: FeatureCache, cluster: Cluster
) -> list[Job]:
    """This process's unfinished jobs, if the folder suits the plan. Writes nothing."""
    folder.check(plan.settings, plan.images.digests)
    stored, mine = stored_jobs(plan, folder), set(cluster.share(job.key for job in plan.jobs))
    pending = [job for job in plan.jobs if job.key in mine and job not in stored]
    for backbone in {each.backbone for job in pending if (each := job.config.features())}:
        if isinstance(backbone, str):
            check_backbone(backbone, cache)
    backbones = {job.backbone for job in plan.jobs}
    for record in map(folder.record, folder.finished()):
        name, before = record["row"]["backbone"], record["backbone_revision"]
        require(
            not before or name not in backbones or cache.revision(name) in (None, before),
            f"backbone '{name}' had other weights in {folder.path}; use another work folder.",
        )
    return pending


def stored_jobs(plan: SweepPlan, folder: WorkFolder) -> dict[Job, str]:
    """The name of each finished job's record."""
    finished, names = folder.finished(), {}
    for job in plan.jobs:
        if job.key in finished:
            names[job] = job.key
        elif finished and (old := _released_id(plan, job)) in finished:
            same = folder.record(old)["config"] == json.loads(json.dumps(released_config(job)))
            names |= {job: old} if same else {}
    return names


def tidy_checkpoints(plan: SweepPlan, folder: WorkFolder) -> None:
    """Discards those that are spent, and moves those of format 1 to their jobs' new names."""
    checkpoints, finished = Checkpoints(folder.checkpoints), folder.finished()
    saved = checkpoints.saved()
    by_old_id = {_released_id(plan, job): job for job in plan.jobs} if saved else {}
    for path in list(folder.checkpoints.glob("*")):
        ids, width = saved.get(path, ([], 0))
        jobs = [by_old_id[each] for each in ids if each in by_old_id]
        if not ids or not finished.isdisjoint(ids):
            shutil.rmtree(path, ignore_errors=True)
        elif path.name == digest(ids, list(map(released_config, jobs)))[:16]:
            path.rename(checkpoints.of([job.key for job in jobs], width).open())


def _released_id(plan: SweepPlan, job: Job) -> str:
    if (config := released_config(job)) is None:
        return ""
    changes = sorted(changes_of(config, released_fields(job.defaults)).items())
    return digest(*plan.jobs[job].case, job.method, job.preset, changes)[:16]
