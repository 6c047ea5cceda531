"""A grid's jobs, each checked and given an identity, and which of them a work folder lacks."""

import functools
import json
import shutil
from dataclasses import replace
from typing import Any, NamedTuple

from feature_export.cache import FeatureCache, digest
from feature_export.client import check_backbone
from pltd_jax.errors import refusing_backbones, require
from pltd_jax.methods.config import Settings, typed
from pltd_jax.run.batching import check_memory
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.cluster import Cluster
from pltd_jax.run.jobs import Job, Variant, plan_job
from pltd_jax.run.released import released_config, released_fields
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.grid import Case, Grid
from pltd_jax.sweep.images import Images
from pltd_jax.sweep.records import VARIANT, Row


class Planned(NamedTuple):
    case: Case
    labels: Row  # the columns that tell its row from others


class Plan:
    def __init__(self, grid: Grid) -> None:
        self.grid, self.images = grid, Images(grid)
        self.settings = {
            "steps": grid.steps and int(grid.steps),
            "peak": grid.peak and float(grid.peak),
        }
        variants, found, optimizers = list(grid.variants()), dict[str, Any](), dict[str, Any]()
        for case in grid.cases(self.images.names):
            for variant in variants:
                job, planned = self._plan(case, variant)
                found.setdefault(job.key, (job, planned))
                if optimizer := getattr(job.config, "optimizer", None):
                    require(
                        optimizers.setdefault(optimizer.name, optimizer).fingerprint
                        == optimizer.fingerprint,
                        f"two optimizers are called '{optimizer.name}'; "
                        "name each with pltd_jax.Optimizer(name, function).",
                    )
        self.jobs: dict[Job, Planned] = dict(found.values())

    def pending(self, folder: WorkFolder, cache: FeatureCache, cluster: Cluster) -> list[Job]:
        """This process's unfinished jobs, if the folder suits the plan. Writes nothing."""
        folder.check(self.settings, self.images.digests)
        stored, mine = self.stored(folder), set(cluster.share(job.key for job in self.jobs))
        pending = [job for job in self.jobs if job.key in mine and job not in stored]
        with refusing_backbones():
            for backbone in {job.config.features().backbone for job in pending if job.backbone}:  # type: ignore[union-attr]
                if isinstance(backbone, str):
                    check_backbone(backbone, cache)
            for job, name in stored.items():
                before = job.backbone and folder.record(name)["backbone_revision"]
                require(
                    not before or cache.revision(str(job.backbone)) in (None, before),
                    f"backbone '{job.backbone}' has other weights than it had in {folder.path}; "
                    "use another work folder.",
                )
        return pending

    def stored(self, folder: WorkFolder) -> dict[Job, str]:
        """The name of each finished job's record, which format 1 may have written."""
        finished, names = folder.finished(), {}
        for job in self.jobs:
            if job.key in finished:
                names[job] = job.key
            elif finished and (old := self._released_id(job)) in finished:
                same = folder.record(old)["config"] == json.loads(json.dumps(released_config(job)))
                names |= {job: old} if same else {}
        return names

    def tidy_checkpoints(self, folder: WorkFolder) -> None:
        """Discards those that are spent, and moves those of format 1 to their jobs' new names."""
        checkpoints, finished = Checkpoints(folder.checkpoints), folder.finished()
        saved = checkpoints.saved()
        by_old_id = {self._released_id(job): job for job in self.jobs} if saved else {}
        for path in list(folder.checkpoints.glob("*")):
            ids, width = saved.get(path, ([], 0))
            jobs = [by_old_id[each] for each in ids if each in by_old_id]
            if not ids or not finished.isdisjoint(ids):
                shutil.rmtree(path, ignore_errors=True)
            elif path.name == digest(ids, list(map(released_config, jobs)))[:16]:
                path.rename(checkpoints.of([job.key for job in jobs], width).open())

    def _released_id(self, job: Job) -> str:
        if (config := released_config(job)) is None:
            return ""
        changes = sorted(changes_of(config, released_fields(job.defaults)).items())
        return digest(*self.jobs[job].case, job.method, job.preset, changes)[:16]

    def _plan(self, case: Case, variant: Variant) -> tuple[Job, Planned]:
        load = functools.partial(self.images.observation, case)
        settings = {"guide_bands": self.images.truth(case.image).rgb, **variant.settings}
        job = plan_job(load(), load, variant._replace(settings=settings), case.random_seed)
        check_memory(job.kind)
        revision = "-".join(
            filter(None, (job.revision, self.images.patterns[case.pattern].fingerprint))
        )
        labels = {
            **case._asdict(),
            "settings": _further(job, variant.settings),
            "revision": revision,
        }
        return replace(job, key=digest(*case, job.key)[:16]), Planned(case, labels)


def changes_of(values: Settings, defaults: Settings) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != defaults.get(name, ...)}


def _further(job: Job, given: Settings) -> str:
    """The given settings that have no column in every table, unless they name a default."""
    optimizer = getattr(job.config, "optimizer", None)
    plain = job.defaults.changed({"optimizer": optimizer} if optimizer else {})
    with_arguments = any("." in name for name in given)
    values, defaults = (
        released_fields(each) | (each.resolved() if with_arguments else each.as_json())
        for each in (job.config, plain)
    )
    changes = changes_of(values, defaults)
    return " ".join(
        f"{k}={typed(v)}" for k, v in changes.items() if k in given and k not in VARIANT
    )
