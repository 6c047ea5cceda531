"""Loads the next batch's observations while this one is worked on."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from pltd_jax.data.observation import Observation
from pltd_jax.run.jobs import Job


def _ready(job: Job) -> Observation:
    (seen := job.load()).values  # noqa: B018 (it is kept, and here scaling it costs no time)
    return seen


class Prefetcher:
    """All loads share one thread, since some file libraries can be in only one at a time."""

    def __init__(self) -> None:
        self._reader = ThreadPoolExecutor(1, "pltd-prefetch")
        self._ahead: dict[Job, Future[Observation]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.shutdown(cancel_futures=True)

    def start(self, jobs: Iterable[Job]) -> None:
        """Drops what was loaded ahead and has not been taken."""
        self._ahead = {job: self._reader.submit(_ready, job) for job in jobs}

    def take(self, job: Job) -> Callable[[], Observation]:
        """In place of its `load`."""
        return (self._ahead.pop(job, None) or self._reader.submit(job.load)).result

    def rest(self) -> None:
        """Returns once no file is being read."""
        self._reader.submit(lambda: None).result()
