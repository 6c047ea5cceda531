"""Which of a plan's jobs a work folder has, or has begun."""

import json
import shutil

from feature_export.cache import FeatureCache
from feature_export.client import check_backbone
from pltd_jax.errors import refusing_backbones, require
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.jobs import Job
from pltd_jax.run.stored import adopt
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.plan import SweepPlan


@refusing_backbones()
def pending_jobs(
    plan: SweepPlan, folder: WorkFolder, cache: FeatureCache, cluster: Cluster
) -> list[Job]:
    """This process's unfinished jobs, if the folder suits the plan. Writes nothing."""
    folder.check(plan.settings, plan.images.digests)
    stored, mine = stored_jobs(plan, folder), set(cluster.share(job.key for job in plan.jobs))
    pending = [job for job in plan.jobs if job.key in mine and job not in stored]
    for backbone in {each.backbone for job in pending if (each := job.recipe.config.features())}:
        if isinstance(backbone, str):
            check_backbone(backbone, cache)
    backbones = {job.recipe.backbone for job in plan.jobs}
    for record in map(folder.record, folder.finished()):
        name, before = record["row"]["backbone"], record["backbone_revision"]
        require(
            not before or name not in backbones or cache.revision(name) in (None, before),
            f"backbone '{name}' had other weights in {folder.path}; use another work folder.",
        )
    return pending


def stored_jobs(plan: SweepPlan, folder: WorkFolder) -> dict[Job, str]:
    """The name of each finished job's record. A row of an earlier release stands as it is."""
    finished, names = folder.finished(), dict[Job, str]()
    for key, job, earlier in plan.earlier_keys() if folder.begun_earlier() else ():
        # Format 1 named a job by its changes alone.
        if key in finished and (
            earlier.format > 1
            or folder.record(key)["config"] == json.loads(json.dumps(earlier.values))
        ):
            names.setdefault(job, key)
    return names | {job: job.key for job in plan.jobs if job.key in finished}


def tidy_checkpoints(plan: SweepPlan, folder: WorkFolder) -> None:
    """Discards those that are spent, and takes over those of earlier releases."""
    checkpoints, finished = Checkpoints(folder.checkpoints), folder.finished()
    saved = checkpoints.saved()
    for path in list(folder.checkpoints.glob("*")):
        if path not in saved or not finished.isdisjoint(saved[path][0]):
            shutil.rmtree(path, ignore_errors=True)
    if saved and folder.begun_earlier():
        keys = (
            (key, job, each.is_same(job))
            for key, job, each in plan.earlier_keys()
            if job.key not in finished
        )
        adopt(checkpoints, keys)
