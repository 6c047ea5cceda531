"""One observation, as the stages of a recipe see it, and how they ask for computation."""

import threading
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pltd_jax.data.noise import noise_variances
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube, Curve, Noise
from pltd_jax.methods.base import Fill, Iterative
from pltd_jax.methods.fills import Gaussian
from pltd_jax.ops.blas import one_blas_thread
from pltd_jax.recipes import compile_cache
from pltd_jax.recipes.workspace import Workspace

if TYPE_CHECKING:
    from pltd_jax.core import Problem

T = TypeVar("T")
# On a CPU, two programs at once can each wait for ever for the threads that the other holds.
_on_the_device = threading.RLock()
# It yields the Calls or Fits that it needs, and goes on when the scheduler has run them.
Work = Generator[list[Any], None, T]


@dataclass(eq=False)
class Call:
    """A request for a pure function of arrays. Those that are alike can run as one batch."""

    function: Callable[..., Any]
    arrays: dict[str, Any]
    static: tuple[tuple[str, Hashable], ...]
    result: Any = None
    seconds: float = 0.0  # without compiling


@dataclass(eq=False)
class Fit:
    """A request to the scheduler, which takes it to step `until` and fills in the rest."""

    config: Iterative
    problem: Any  # a core.Problem of arrays on the host
    seed: int
    until: int
    step: int = 0
    snapshot: dict[str, np.ndarray] = field(default_factory=dict)  # of one that has paused
    estimate: Cube = field(init=False)
    history: Curve = field(init=False)
    traces: np.ndarray = field(init=False)  # each step's objective, gradient norm and evaluations
    curve: list[Any] = field(default_factory=list)
    seconds: float = 0.0  # its share of its batch's steps
    parameters: int = 0
    device: str = "cpu"


@dataclass(eq=False)
class Task:
    load: Callable[[], Observation]
    digest: str  # of the observation
    seed: int
    workspace: Workspace
    shared: bool = False  # a later task has the same observation
    whole: "Task | None" = None  # of a trial: the task that also has the held-out entries
    seconds: float = 0.0  # without loading, features or compiling
    _arrays: dict[Hashable, np.ndarray] = field(default_factory=dict)

    @cached_property
    def observation(self) -> Observation:
        return self.load()

    @cached_property
    def noise(self) -> Noise | None:
        return noise_variances(self.observation) if self.observation.noisy else None

    @property
    def key(self) -> Any:
        import jax

        return jax.random.key(np.uint32(self.seed))

    def call(
        self, function: Callable[..., Any], static: dict[str, Any] | None = None, **arrays: Any
    ) -> Work[Any]:
        yield [call := Call(function, arrays, tuple((static or {}).items()))]
        self.seconds += call.seconds
        return call.result

    @property
    def problem(self) -> "Problem":
        seen = self.observation
        return problem_of(seen.values, seen.observed, seen.gaps, band_means=seen.band_means)

    def cropped(self, padded: np.ndarray) -> np.ndarray:
        return padded[tuple(map(slice, self.observation.shape[:2]))]

    def fill(self, method: Fill) -> Work[Cube]:
        def compute() -> Work[Cube]:
            if isinstance(method, Gaussian):
                from pltd_jax.core import smooth_fill

                return self.cropped((yield from self.call(smooth_fill, problem=self.problem)))
            started, filled = perf_counter(), method.fill(self.observation)
            self.seconds += perf_counter() - started
            return filled

        return self.once(method.alone(), compute())

    def once(self, name: Hashable, work: Work[np.ndarray]) -> Work[np.ndarray]:
        """An array that depends on the observation alone. Each job that uses it is charged."""
        if name not in self._arrays:
            if found := self.workspace.find((self.digest, name)):
                self._arrays[name], self.seconds = found[0], self.seconds + found[1]
            else:
                before = self.seconds
                self._arrays[name] = yield from work
                if self.shared:
                    self.workspace.keep(
                        (self.digest, name), self._arrays[name], self.seconds - before
                    )
        return self._arrays[name]


def problem_of(
    values: np.ndarray, observed: np.ndarray, gaps: np.ndarray, **more: Any
) -> "Problem":
    from pltd_jax.core import Problem

    arrays: Any = padded(values), padded(observed)
    return Problem(*arrays, **more | {"outside": ~padded(observed | gaps)})


def padded(array: np.ndarray, value: float = 0) -> Any:
    """To one of a few sizes, so that another image finds its programs compiled."""
    margins = [(0, -side % (16 if side <= 128 else 32)) for side in array.shape[:2]]
    return np.pad(array, margins + [(0, 0)] * (array.ndim - 2), constant_values=value)


def evaluated(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """On the device, with its result back on the host."""
    import jax

    from pltd_jax.ops.compiling import compiling

    compile_cache.use()
    with _on_the_device, jax.enable_x64(False), one_blas_thread(), compiling("quick"):
        return jax.device_get(function(**arguments))


def compile_ahead(call: Call) -> None:
    """For a function that is one `jit`. It runs nothing, so another program may run meanwhile."""
    import jax

    from pltd_jax.ops.compiling import compiling

    compile_cache.use()
    with jax.enable_x64(False), compiling("ahead"):
        call.function(**call.arrays, **dict(call.static))


def at_once(work: Work[T]) -> T:
    """Without a scheduler, for work that needs no fit."""
    try:
        while True:
            for call in next(work):
                call.result = evaluated(call.function, call.arrays | dict(call.static))
    except StopIteration as done:
        return done.value
