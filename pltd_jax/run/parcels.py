"""Jobs with their arrays, which can be done in another process, and what comes back."""

import functools
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.execute import execute, export_features
from pltd_jax.run.jobs import Job, Result
from pltd_jax.stages.task import Stage, Task
from pltd_jax.stages.workspace import Workspace

# A fit takes all of a process's cores or devices, and a second would only double the memory.
_one_at_a_time = threading.Lock()


class Outcome(NamedTuple):
    """All that is kept of a finished task."""

    result: Result | None  # None for a pilot, unless it diverged
    lesson: Stage | None  # a pilot's
    choices: dict[str, Any]  # of its trial, if it had one

    @classmethod
    def of(cls, job: Job, task: Task) -> "Outcome":
        if job.pilot and not task.diverged:
            return cls(None, task.lesson, getattr(task.lesson, "choices", {}))
        return cls(job.result_of(task), None, task.choices)


def parcel_of(jobs: Iterable[Job]) -> list[Job]:
    """They need no file any more. `replace` copies an observation without its cached arrays."""
    return [replace(job, load=functools.partial(replace, replace(job.load()))) for job in jobs]


def perform(
    parcel: Sequence[Job], cache_dir: str | Path | None, batch_size: int | None = None
) -> list[Outcome]:
    with _one_at_a_time, Workspace(cache_dir) as workspace:
        export_features([job for job in parcel if not job.pilot], workspace)
        done = execute(parcel, workspace, Checkpoints(), batch_size)
        outcomes = {job: Outcome.of(job, task) for job, task in done}
    return [outcomes[job] for job in parcel]
