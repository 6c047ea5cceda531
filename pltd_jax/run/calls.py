"""Runs the stages' pure functions: as batches where that pays, and timed without compiling."""

import functools
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from time import time
from typing import Any

import jax
import jax.numpy as jnp

from pltd_jax.ops.compiling import jit
from pltd_jax.recipes.task import Call, evaluated
from pltd_jax.run.memory import is_out_of_memory

log = logging.getLogger(__name__)


def calls_at_once(batch_size: int | None) -> int | None:
    """On a CPU a batch gains nothing and compiles anew, so there one must be asked for."""
    return batch_size or (1 if jax.default_backend() == "cpu" else None)


def run_calls(calls: Sequence[Call]) -> None:
    alike = defaultdict(list)
    for call in calls:
        leaves, layout = jax.tree.flatten(call.arrays)
        alike[call.function, call.static, layout, tuple(map(jnp.shape, leaves))].append(call)
    for group in alike.values():
        width = len(group)
        while group:
            try:
                _run(group[:width])
                group = group[width:]
            except (RuntimeError, MemoryError, ValueError) as error:
                if not (is_out_of_memory(error) and (width := min(width, len(group)) // 2)):
                    raise
                log.warning("the device is short of memory, so it takes %d at a time.", width)


def _run(calls: Sequence[Call]) -> None:
    first, compiling, caller, started = calls[0], [], threading.get_ident(), time()

    def note(event: str, start_time: float, end_time: float, **_: Any) -> None:
        if threading.get_ident() == caller:  # another thread may be compiling ahead
            compiling.append((start_time, end_time))

    jax.monitoring.register_event_time_span_listener(note)
    try:
        if len(calls) == 1:
            first.result = evaluated(first.function, first.arrays | dict(first.static))
        else:
            batch = jax.tree.map(
                lambda *leaves: jnp.stack(leaves), *(call.arrays for call in calls)
            )
            results = evaluated(_batched(first.function, first.static), batch)
            for index, call in enumerate(calls):
                call.result = jax.tree.map(lambda leaf, index=index: leaf[index], results)
    finally:
        jax.monitoring.unregister_event_time_span_listener(note)
    seconds, reached = time() - started, started
    for start, end in sorted(compiling):  # they nest
        seconds, reached = seconds - max(0, end - max(start, reached)), max(reached, end)
    for call in calls:
        call.seconds = max(0, seconds) / len(calls)


@functools.lru_cache(maxsize=64)
def _batched(function: Callable[..., Any], static: tuple[tuple[str, Hashable], ...]) -> Any:
    return jit()(jax.vmap(functools.partial(function, **dict(static))))
