"""A batch that goes on in smaller parts when its device runs out of memory."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pltd_jax.data.shapes import Cube, Curve
from pltd_jax.recipes.task import Fit
from pltd_jax.run.loop import BatchedRun, Snapshot
from pltd_jax.run.memory import TooLarge, is_out_of_memory

T = TypeVar("T")
log = logging.getLogger(__name__)


class ElasticRun:
    """Acts as one BatchedRun, so that its checkpoints are the same however it is split.

    The parts of a split batch take turns on the device, and wait on the host.
    """

    def __init__(self, fits: Sequence[Fit], width: int) -> None:
        self._fits, self._width = fits, width
        self._whole: BatchedRun | None = None  # stays on the device, unless the batch is split
        self._saved: Snapshot | None = None  # the last state that the host has seen
        self.step, self.steps, self.seconds, self.finished = 0, fits[0].config.steps, 0.0, False
        self.looks: list[Any] = []
        self._change(lambda run: None)

    def advance(self) -> float:
        return float(np.median(self._change(lambda run: run.advance())))

    def estimates(self) -> list[Cube]:
        return [each for part in self._over_parts(BatchedRun.estimates) for each in part]

    def histories(self) -> list[Curve]:
        return [each for part in self._over_parts(BatchedRun.histories) for each in part]

    def deliver(self) -> None:
        self._over_parts(BatchedRun.deliver)

    def snapshot(self) -> Snapshot:
        if self._whole or self._saved is None:
            self._saved = _joined(self._over_parts(BatchedRun.snapshot))
        return self._saved

    def resume(self, snapshot: Snapshot) -> None:
        self._whole, self._saved, self.step = None, snapshot, int(snapshot["clock"][0])
        self._change(lambda run: None)

    def _change(self, action: Callable[[BatchedRun], T]) -> list[T]:
        def act(run: BatchedRun) -> tuple[Any, ...]:
            value = action(run)
            return value, run.step, run.seconds, run.finished, run is self._whole or run.snapshot()

        values, steps, seconds, finished, states = zip(*self._over_parts(act), strict=True)
        self.step, self.seconds, self.finished = steps[0], sum(seconds), all(finished)
        if not self._whole:
            self._saved = _joined(states)
        return list(values)

    def _over_parts(self, action: Callable[[BatchedRun], T]) -> list[T]:
        results, first = [], 0
        while first < len(self._fits):
            try:
                results.append(action(self._part(slice(first, first + self._width))))
                first += self._width
            except (RuntimeError, MemoryError, ValueError) as error:
                if not is_out_of_memory(error):
                    raise
                self._shrink(error)
        return results

    def _part(self, members: slice) -> BatchedRun:
        if (run := self._whole) is None:
            run = BatchedRun(fits := self._fits[members], self._width)
            if self._saved is not None:
                run.resume(_cut(self._saved, members, len(fits) / len(self._fits)))
            while run.step < self.step:  # a failed call took the state with it
                run.advance()
            self._whole = run if len(fits) == len(self._fits) else None
        run.looks = [look[members] for look in self.looks]
        return run

    def _shrink(self, error: Exception) -> None:
        measured = isinstance(error, TooLarge)
        if self._width == 1:
            raise MemoryError(
                f"out of memory in a single fit{f': {error}' if measured else ''}; "
                "use smaller tiles, ranks or widths."
            ) from error
        if self._whole:
            with contextlib.suppress(RuntimeError, MemoryError, ValueError):
                self._saved = self._whole.snapshot()
        share = error.share if isinstance(error, TooLarge) else 0.5
        self._whole, self._width = None, max(1, int(self._width * share))
        level = logging.INFO if measured else logging.WARNING
        log.log(level, "the device is short of memory, so it takes %d fits at a time.", self._width)


def _cut(snapshot: Snapshot, members: slice, share: float) -> Snapshot:
    part = {name: array[members] for name, array in snapshot.items()}
    return part | {"clock": snapshot["clock"] * (1, share)}


def _joined(parts: Sequence[Snapshot]) -> Snapshot:
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return whole | {"clock": np.array([whole["clock"][0], whole["clock"][1::2].sum()])}
