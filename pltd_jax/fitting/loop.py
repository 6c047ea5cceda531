"""The one fitting loop: a batch of independent fits, a few compiled steps at a time."""

import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from pltd_jax.config import IterativeConfig
from pltd_jax.fitting.algorithm import Algorithm, Sample
from pltd_jax.fitting.program import LONGEST_CALL, Inputs, program_for
from pltd_jax.fitting.run import Run, Snapshot
from pltd_jax.shapes import Cube, Curve

CPU_STEPS_PER_CALL = 10  # few, so that the progress bar moves and Ctrl-C is heard


class BatchedRun(Run):
    """Fits whose configs differ in their floats alone, spread over this machine's devices.

    The batch is padded to `width` with copies of its last member, so that a short last batch
    shares the program of the full ones.
    """

    def __init__(
        self,
        algorithm: type[Algorithm[Any]],
        samples: Sequence[Sample],
        configs: Sequence[IterativeConfig],
        seeds: Sequence[int],
        width: int,
    ) -> None:
        devices = tuple(jax.local_devices()[:width])
        self.steps, self.device = configs[0].steps, devices[0].device_kind
        self._size, self._width = len(samples), math.ceil(width / len(devices)) * len(devices)
        self._steps_per_call = CPU_STEPS_PER_CALL if devices[0].platform == "cpu" else LONGEST_CALL
        # The number of steps is an input, so changing it compiles nothing.
        structure = dataclasses.replace(configs[0].structure(), steps=0)
        self._program = program_for(algorithm, structure, devices)
        members = [
            Inputs(sample, _scalars(config), np.uint32(seed))  # type: ignore[arg-type]
            for sample, config, seed in zip(samples, configs, seeds, strict=True)
        ]
        self._inputs = self._to_devices(jax.tree.map(lambda *leaves: np.stack(leaves), *members))
        self._losses = np.zeros((self._size, self.steps), np.float32)
        # No steps: this only compiles, which keeps compiling out of `seconds`.
        self._members, _ = self._program.advance(self._program.start(self._inputs), self._inputs, 0)
        self.parameters = self._program.count_parameters(self._members)

    @property
    def finished(self) -> bool:
        failed = ~np.isfinite(self._losses[:, self.step - 1])
        return super().finished or bool((self._to_host(self._members.converged) | failed).all())

    def advance(self) -> None:
        started, count = time.perf_counter(), min(self._steps_per_call, self.steps - self.step)
        self._members, losses = self._program.advance(self._members, self._inputs, count)
        self._losses[:, self.step : self.step + count] = self._to_host(losses)[:, :count]
        self.step += count
        self.seconds += time.perf_counter() - started

    def estimates(self) -> list[Cube]:
        return list(self._to_host(self._program.estimate(self._members, self._inputs)))

    def histories(self) -> list[Curve]:
        taken = self._to_host(self._members.steps_taken)
        return [_until_failure(row[:steps]) for row, steps in zip(self._losses, taken, strict=True)]

    def snapshot(self) -> Snapshot:
        leaves = jax.tree.leaves(self._members)
        return {
            **{f"leaf_{index}": self._to_host(leaf) for index, leaf in enumerate(leaves)},
            "losses": self._losses,
            "clock": np.array([self.step, self.seconds]),
        }

    def resume(self, snapshot: Snapshot) -> None:
        fresh, layout = jax.tree.flatten(self._members)
        leaves = [snapshot[f"leaf_{index}"] for index in range(len(fresh))]
        self._members = self._to_devices(jax.tree.unflatten(layout, leaves))
        self._losses = np.array(snapshot["losses"])
        self.step, self.seconds = int(snapshot["clock"][0]), float(snapshot["clock"][1])

    def _to_devices(self, batch: PyTree) -> PyTree:
        padded = np.minimum(np.arange(self._width), self._size - 1)
        return jax.device_put(
            jax.tree.map(lambda leaf: leaf[padded], batch), self._program.sharding
        )

    def _to_host(self, batch: jax.Array) -> np.ndarray:
        # A copy: a view would keep the buffer from being donated.
        return np.array(batch)[: self._size]


def _scalars(config: IterativeConfig) -> dict[str, Any]:
    floats = {name: np.float32(value) for name, value in config.scalars().items()}
    return {**floats, "steps": np.int32(config.steps)}


def _until_failure(losses: Curve) -> Curve:
    """Up to the first loss that is not finite, however long the rest of the batch went on."""
    failures = np.flatnonzero(~np.isfinite(losses))
    return losses[: failures[0] + 1] if failures.size else losses
