"""The one fitting loop: a batch of independent fits, a few compiled steps at a time."""

import dataclasses
import math
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from pltd_jax.data.shapes import Cube, Curve
from pltd_jax.recipes import compile_cache
from pltd_jax.recipes.fit import STRIDE
from pltd_jax.recipes.task import Fit
from pltd_jax.run.batching import Kind
from pltd_jax.run.memory import check_room
from pltd_jax.run.program import LONGEST_CALL, TRACED, Inputs, program_for

Snapshot = dict[str, np.ndarray]


def kind_of(fit: Fit, member_bytes: int) -> Kind:
    leaves, layout = jax.tree.flatten(fit.problem)
    shapes = layout, tuple(leaf.shape for leaf in leaves)
    return Kind((fit.config.structure(), shapes, fit.step, fit.until), member_bytes, batched=True)


class BatchedRun:
    """Fits of one kind, spread over this machine's devices, in float32 whatever JAX's setting.

    The batch is padded to `width` with copies of its last member, so that a short last batch
    shares the program of the full ones.
    """

    @jax.enable_x64(False)
    def __init__(self, fits: Sequence[Fit], width: int) -> None:
        self._fits, config, self._devices = fits, fits[0].config, jax.local_devices()[:width]
        self._width = math.ceil(width / len(self._devices)) * len(self._devices)
        self.step, self.steps, self._until, self.seconds = 0, config.steps, fits[0].until, 0.0
        self.looks: list[Any] = []  # for each look so far, a point of each member's curve
        # The number of steps is an input, so changing it compiles nothing.
        structure = dataclasses.replace(config.structure(), steps=0)
        compile_cache.use()
        self._program = program_for(structure, tuple(self._devices))
        self._inputs = self._to_devices(_stacked([_inputs(fit) for fit in fits]))
        self._losses = np.zeros((len(fits), self.steps), np.float32)
        self._traces = np.full((len(fits), self.steps, len(TRACED)), np.nan, np.float32)
        states = self._program.start(self._inputs)
        # JAX keeps what it compiles here for the calls below.
        compiled = self._program.advance.lower(states, self._inputs, 0).compile()
        check_room(compiled.memory_analysis(), self._devices, alone=width == 1)
        # No steps, which keeps the first call's costs out of `seconds`.
        self._states, _ = self._program.advance(states, self._inputs, 0)
        if fits[0].step:
            clock = np.array([fits[0].step, 0])
            self.resume(_stacked([fit.snapshot for fit in fits]) | {"clock": clock})

    @property
    def finished(self) -> bool:
        stopped = self._to_host(self._states.converged) | ~np.isfinite(
            self._losses[:, self.step - 1]
        )
        return self.step >= self._until or bool(stopped.all())

    @jax.enable_x64(False)
    def advance(self) -> float:
        """Takes a few steps, so that the bar moves and Ctrl-C is heard. Returns a typical loss."""
        longest = STRIDE if self._devices[0].platform == "cpu" else LONGEST_CALL
        started, count = perf_counter(), min(longest, self._until - self.step)
        states, metrics = self._program.advance(self._states, self._inputs, count)
        noted, span = self._to_host(metrics)[:, :count], slice(self.step, self.step + count)
        self._losses[:, span], self._traces[:, span] = noted[..., 0], noted[..., 1:]
        self._states = states  # only now, so that a failure cannot leave it ahead of `step`
        self.step, self.seconds = self.step + count, self.seconds + perf_counter() - started
        return float(np.sort(self._losses[:, self.step - 1])[(len(self._fits) - 1) // 2])

    @jax.enable_x64(False)
    def estimates(self) -> list[Cube]:
        return list(self._to_host(self._program.estimate(self._states, self._inputs)))

    def histories(self) -> list[Curve]:
        taken = self._to_host(self._states.step)
        return [_until_failure(row[:steps]) for row, steps in zip(self._losses, taken, strict=True)]

    def deliver(self) -> None:
        """Writes the outcome into each fit."""
        leaves = jax.tree.leaves(self._fits[0].config.parameters(self._states.params))
        snapshot = self.snapshot() if self._until < self.steps else {}
        outcomes = zip(self._fits, self.estimates(), self.histories(), strict=True)
        for index, (fit, estimate, history) in enumerate(outcomes):
            fit.estimate, fit.history = estimate, history
            fit.traces = self._traces[index, : len(history)]
            fit.step, fit.device = self._until, self._devices[0].device_kind
            fit.snapshot = {name: each[index] for name, each in snapshot.items() if name != "clock"}
            fit.parameters = sum(leaf.size // len(leaf) for leaf in leaves)
            fit.curve = [look[index] for look in self.looks]
            fit.seconds += self.seconds / len(self._fits)

    def snapshot(self) -> Snapshot:
        leaves = map(self._to_host, jax.tree.leaves(self._states))
        state = {f"leaf_{index}": leaf for index, leaf in enumerate(leaves)}
        clock = np.array([self.step, self.seconds])
        return state | {"losses": self._losses, "traces": self._traces, "clock": clock}

    @jax.enable_x64(False)
    def resume(self, snapshot: Snapshot) -> None:
        fresh, layout = jax.tree.flatten(self._states)
        saved = self._to_devices([snapshot[f"leaf_{index}"] for index in range(len(fresh))])
        pairs = zip(saved, fresh, strict=True)
        leaves = [jax.random.wrap_key_data(leaf) if _is_key(like) else leaf for leaf, like in pairs]
        self._states = jax.tree.unflatten(layout, leaves)
        self._losses, self._traces = np.array(snapshot["losses"]), np.array(snapshot["traces"])
        self.step, self.seconds = int(snapshot["clock"][0]), float(snapshot["clock"][1])

    def _to_devices(self, batch: PyTree) -> PyTree:
        padded = np.minimum(np.arange(self._width), len(self._fits) - 1)
        batch = jax.tree.map(lambda leaf: leaf[padded], batch)
        return jax.device_put(batch, self._program.sharding)

    def _to_host(self, batch: jax.Array) -> np.ndarray:
        # A copy: a view would keep the buffer from being donated.
        return np.array(jax.random.key_data(batch) if _is_key(batch) else batch)[: len(self._fits)]


def _inputs(fit: Fit) -> Inputs:
    floats: dict[str, Any] = {name: np.float32(each) for name, each in fit.config.scalars().items()}
    return Inputs(fit.problem, {**floats, "steps": np.int32(fit.config.steps)}, np.uint32(fit.seed))


def _stacked(members: Sequence[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *members)


def _is_key(leaf: jax.Array) -> bool:
    """An optimizer that draws noise has one in its state."""
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _until_failure(losses: Curve) -> Curve:
    """Up to the first loss that is not finite, however long the rest of the batch went on."""
    failures = np.flatnonzero(~np.isfinite(losses))
    return losses[: failures[0] + 1] if failures.size else losses
