"""Drives the searches of some jobs, one after another."""

from collections.abc import Iterator, Sequence

from feature_export.cache import FeatureCache
from pltd_jax.fitting.run import Assessment, Run
from pltd_jax.methods.base import Job
from pltd_jax.methods.pltd.best.search import Search
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.shapes import Cube, Curve


class TunedRun(Run):
    steps = 1000  # thousandths of the work
    resumable = False

    def __init__(self, jobs: Sequence[Job[PltdConfig]], cache: FeatureCache) -> None:
        self._searches = [Search(job, cache) for job in jobs]
        self._progress = self._work()

    def advance(self) -> None:
        self.step = next(self._progress, self.steps)
        self.seconds = sum(search.clock.seconds for search in self._searches)

    def estimates(self) -> list[Cube]:
        return [search.estimate for search in self._searches]

    def histories(self) -> list[Curve]:
        return [search.history for search in self._searches]

    def assessments(self) -> Sequence[Assessment | None]:
        return [search.assessment for search in self._searches]

    def _work(self) -> Iterator[int]:
        for index, search in enumerate(self._searches):
            for done in search.work():
                yield int((self.steps - 1) * (index + done) / len(self._searches))
            self.parameters, self.device = search.parameters, search.device
