"""What the loop needs to know of an iterative method."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from pltd_jax.config import IterativeConfig

ConfigT = TypeVar("ConfigT", bound=IterativeConfig)
Tensor = Float[Array, "height width bands"]
Scalar = Float[Array, ""]


class Sample(NamedTuple):
    """One observation on the device."""

    values: Tensor  # zero in the gaps
    observed: Bool[Array, "height width bands"]
    band_means: Float[Array, "1 1 bands"]
    extra: Any  # whatever else the method prepared on the host, such as tokens
    trust: Float[Array, " bands"] | None = None  # the weight of each band's values; None: 1


class Step(NamedTuple):
    state: PyTree
    loss: Scalar
    converged: Bool[Array, ""] | None = None  # None: the method always takes all its steps


class Algorithm(ABC, Generic[ConfigT]):
    """Pure functions of a single fit. The loop batches, shards and compiles them.

    The floats of `config` are traced, so they cannot steer Python's control flow.
    """

    def __init__(self, config: ConfigT, platform: str) -> None:
        self.config = config
        self.platform = platform

    @abstractmethod
    def start(self, sample: Sample, key: PRNGKeyArray) -> PyTree:
        """The first state."""

    @abstractmethod
    def step(self, state: PyTree, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray) -> Step:
        """One iteration, with a key of its own."""

    @abstractmethod
    def estimate(self, state: PyTree, sample: Sample) -> Tensor:
        """The image that this state stands for."""

    def parameters(self, state: PyTree) -> PyTree:
        """The part of the state that counts as the model's parameters."""
        return ()
