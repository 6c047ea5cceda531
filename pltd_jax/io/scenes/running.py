"""Runs the jobs of repairs: first the pilots, then the tiles."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pltd_jax.io.scenes.repair import Repair
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.execute import execute, export_features
from pltd_jax.stages.workspace import Workspace


def repaired(
    repairs: Sequence[Repair],
    cache_dir: str | Path | None,
    checkpoints: Checkpoints,
    batch_size: int | None,
    progress: bool,
) -> Iterator[Repair]:
    """Fits their tiles in shared batches, and yields each as soon as it is whole or has failed."""
    pilots = {repair.pilot: repair for repair in repairs if repair.pilot and repair.pending()}
    with Workspace(cache_dir) as workspace:
        for job, task in execute(list(pilots), workspace, checkpoints, batch_size):
            pilots[job].learn(task)
        owner = {job: each for each in repairs if not each.failure for job in each.pending()}
        jobs, remaining = list(owner), Counter(owner.values())
        export_features(jobs, workspace)
        yield from (repair for repair in repairs if not remaining[repair])
        for job, task in execute(
            jobs, workspace, checkpoints, batch_size, progress, lambda job: not owner[job].failure
        ):
            if not (repair := owner[job]).failure:
                repair.record(job, job.result_of(task))
                remaining[repair] -= 1
                if repair.failure or not remaining[repair]:
                    yield repair
