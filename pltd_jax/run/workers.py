"""Jobs with their arrays, which can be done in another process, and what comes back."""

import functools
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pltd_jax.recipes.trial import Findings
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.execute import execute, export_features
from pltd_jax.run.jobs import Done, Job, Result

# A fit takes all of a process's cores or devices, and a second would only double the memory.
_one_at_a_time = threading.Lock()


class Outcome(NamedTuple):
    """All that is kept of a finished task."""

    result: Result | None  # None for a pilot, unless it diverged
    findings: Findings

    @classmethod
    def of(cls, job: Job, done: Done) -> "Outcome":
        only_learned = job.role == "pilot" and not done.estimate.diverged
        return cls(None if only_learned else job.result_of(done), done.findings)


def with_arrays(jobs: Iterable[Job]) -> list[Job]:
    """They need no file any more. `replace` copies an observation without its cached arrays."""
    return [replace(job, load=functools.partial(replace, replace(job.load()))) for job in jobs]


def perform(
    jobs: Sequence[Job], cache_dir: str | Path | None, batch_size: int | None = None
) -> list[Outcome]:
    with _one_at_a_time, Workspace(cache_dir) as workspace:
        export_features(jobs, workspace)
        done = execute(jobs, workspace, Checkpoints(), batch_size)
        outcomes = {job: Outcome.of(job, each) for job, each in done}
    return [outcomes[job] for job in jobs]
