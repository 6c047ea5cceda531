"""What a method provides, and the two ways that methods run: at once, or in the fitting loop."""

import functools
import importlib
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
import threadpoolctl

from feature_export.cache import FeatureCache
from pltd_jax.config import Config, IterativeConfig
from pltd_jax.fitting.batching import Kind
from pltd_jax.fitting.run import Run
from pltd_jax.latents import Guide
from pltd_jax.noise import band_weights
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube, Curve

if TYPE_CHECKING:
    from pltd_jax.fitting.algorithm import Algorithm

ConfigT = TypeVar("ConfigT", bound=Config)
IterativeT = TypeVar("IterativeT", bound=IterativeConfig)


@dataclass(frozen=True)
class Job(Generic[ConfigT]):
    """All that decides one result."""

    observation: Observation
    method: str
    preset: str
    config: ConfigT
    seed: int


class Method(ABC, Generic[ConfigT]):
    config_type: type[ConfigT]
    # A method that lacks the preset asked for falls back to its first: its authors' settings.
    presets: ClassVar[tuple[str, ...]] = ("paper",)
    batched: ClassVar[bool] = False

    @abstractmethod
    def configure(self, observation: Observation, preset: str) -> ConfigT:
        """The preset's settings for this observation."""

    @abstractmethod
    def begin(self, jobs: Sequence[Job[ConfigT]], width: int, cache: FeatureCache) -> Run:
        """Starts a batch of jobs of one kind."""

    def load(self) -> None:
        """Imports what `begin` will need, for callers with time to spare."""

    def check(self, job: Job[ConfigT]) -> None:
        """Raises InputError if the config does not suit the observation."""

    def guide(self, job: Job[ConfigT]) -> Guide | None:
        """The tokens that the job needs, if any."""
        return None

    def guides(self, job: Job[ConfigT]) -> list[Guide]:
        """Those too of any fits that the job makes along the way."""
        return [guide] if (guide := self.guide(job)) else []

    def kind(self, job: Job[ConfigT]) -> Kind:
        height, width, bands = job.observation.shape
        structure = job.method, job.observation.data.shape, bands, job.config.structure()
        memory = 4 * height * width * self.floats_per_pixel(job.config, bands)
        return Kind(structure, memory, self.batched)

    def finish(self, job: Job[ConfigT], estimate: Cube) -> Cube:
        """A last step on the host, for an estimate that is sound."""
        return estimate

    def floats_per_pixel(self, config: ConfigT, bands: int) -> int:
        """Roughly the working memory of one fit."""
        return 16 * bands


class Fill(Method[Config]):
    """A method with no settings that computes its answer on the host."""

    config_type = Config
    presets = ("fast",)

    @abstractmethod
    def fill(self, observation: Observation) -> Cube: ...

    def configure(self, observation: Observation, preset: str) -> Config:
        return Config()

    def begin(self, jobs: Sequence[Job[Config]], width: int, cache: FeatureCache) -> Run:
        return _FillRun(self, [job.observation for job in jobs])


def one_blas_thread() -> AbstractContextManager[object]:
    """On small products BLAS's threads gain nothing, and on a busy machine they cost 50-fold."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    importlib.import_module("scipy.linalg")  # its own BLAS must be loaded to be found
    return threadpoolctl.ThreadpoolController()


class _FillRun(Run):
    steps = 1

    def __init__(self, method: Fill, observations: Sequence[Observation]) -> None:
        self._method, self._observations = method, observations
        self._fills: list[Cube] = []

    def advance(self) -> None:
        started = time.perf_counter()
        self._fills = [self._method.fill(observation) for observation in self._observations]
        self.step, self.seconds = 1, time.perf_counter() - started

    def estimates(self) -> list[Cube]:
        return self._fills

    def histories(self) -> list[Curve]:
        return [np.zeros(0, np.float32) for _ in self._observations]


class Iterative(Method[IterativeT]):
    """A method that runs in the fitting loop, and so has batches, devices and checkpoints."""

    batched = True

    @abstractmethod
    def algorithm(self) -> "type[Algorithm[Any]]": ...

    def load(self) -> None:
        self.algorithm()

    def extra(self, job: Job[IterativeT], cache: FeatureCache) -> Any:
        """Arrays that the algorithm finds in `Sample.extra`."""
        return None

    def begin(self, jobs: Sequence[Job[IterativeT]], width: int, cache: FeatureCache) -> Run:
        from pltd_jax.fitting.algorithm import Sample
        from pltd_jax.fitting.loop import BatchedRun

        def sample(job: Job[IterativeT]) -> Sample:
            seen = job.observation
            arrays: tuple[Any, Any, Any] = seen.values, seen.observed, seen.band_means
            trust: Any = band_weights(seen) if seen.noisy else None
            return Sample(*arrays, self.extra(job, cache), trust)

        configs, seeds = [job.config for job in jobs], [job.seed for job in jobs]
        return BatchedRun(self.algorithm(), [sample(job) for job in jobs], configs, seeds, width)
