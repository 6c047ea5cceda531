"""A batch of fits under way, as its caller drives it."""

from abc import ABC, abstractmethod

import numpy as np

from pltd_jax.shapes import Cube, Curve

Snapshot = dict[str, np.ndarray]


class Run(ABC):
    """Call `advance` until `finished`; look, or save a snapshot, in between."""

    steps: int  # at most
    step: int = 0
    seconds: float = 0.0  # spent in `advance`, so without compiling
    parameters: int = 0  # of one member
    device: str = "cpu"

    @property
    def finished(self) -> bool:
        return self.step >= self.steps

    @abstractmethod
    def advance(self) -> None:
        """Takes a few steps."""

    @abstractmethod
    def estimates(self) -> list[Cube]:
        """Each member's image so far."""

    @abstractmethod
    def histories(self) -> list[Curve]:
        """Each member's loss at each step that it took."""

    def snapshot(self) -> Snapshot:
        """All that `resume` needs; empty if there is nothing worth saving."""
        return {}

    def resume(self, snapshot: Snapshot) -> None:
        """Goes on from the snapshot of a run of the same members."""
        raise NotImplementedError
