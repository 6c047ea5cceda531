"""A batch of fits under way, as its caller drives it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.shapes import Cube, Curve

Snapshot = dict[str, np.ndarray]

SETTLING_STEPS = 50  # before these are over, a sound fit may still overshoot


class Assessment(NamedTuple):
    """What a fit that tuned itself knows of its own result."""

    deviations: Cube  # the standard error of each entry
    chosen: Mapping[str, Any]  # anything that JSON holds


class Run(ABC):
    """Call `advance` until `finished`; look, or save a snapshot, in between."""

    steps: int  # at most
    step: int = 0
    seconds: float = 0.0  # spent in `advance`, so without compiling
    parameters: int = 0  # of one member
    device: str = "cpu"
    resumable = True  # False: there is nothing to look at or to save before the end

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

    def assessments(self) -> Sequence[Assessment | None]:
        return [None] * len(self.histories())

    def snapshot(self) -> Snapshot:
        """All that `resume` needs; empty if there is nothing worth saving."""
        return {}

    def resume(self, snapshot: Snapshot) -> None:
        """Goes on from the snapshot of a run of the same members."""
        raise NotImplementedError


def diverged(estimate: Cube, history: Curve) -> bool:
    """Whether a fit is not finite, lies far outside the data, or ended worse than it began."""
    if not (np.isfinite(history).all() and math.isfinite(size := float(np.abs(estimate).mean()))):
        return True
    worse = len(history) >= SETTLING_STEPS and history[-1] > history[0] + 1e-3
    return bool(worse or size > 100)
