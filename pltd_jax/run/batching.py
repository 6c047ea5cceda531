"""Which jobs share a batch, and how many."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from pltd_jax.errors import InputError
from pltd_jax.run.host_memory import host_memory
from pltd_jax.run.memory import device_memory

T = TypeVar("T")

# On a CPU a batch pays only while it stays in the processor's cache.
CPU_BATCH_BYTES = 40 * 2**20
ACCELERATOR_BATCH = 64  # per device; more would only put off the first results


class Kind(NamedTuple):
    """Jobs of one kind can share a compiled step."""

    structure: Hashable
    member_bytes: int
    batched: bool  # False: taken one by one


class Batch(NamedTuple, Generic[T]):
    members: tuple[T, ...]
    kind: Kind
    width: int  # the size of its kind's full batches

    @property
    def bytes(self) -> int:
        return self.width * self.kind.member_bytes


def form_batches(jobs: Iterable[tuple[T, Kind]], batch_size: int | None) -> Iterator[Batch[T]]:
    """Groups jobs by kind, and cuts each group into batches of nearly equal size."""
    if batch_size is not None and batch_size < 1:
        raise InputError(f"the batch size must be at least 1, not {batch_size}.")
    groups: dict[Kind, list[T]] = defaultdict(list)
    for job, kind in jobs:
        groups[kind].append(job)
    for kind, members in groups.items():
        longest = (batch_size or best_batch_size(kind)) if kind.batched else 1
        count = math.ceil(len(members) / longest)
        width = math.ceil(len(members) / count)
        for first in range(0, len(members), width):
            yield Batch(tuple(members[first : first + width]), kind, width)


def best_batch_size(kind: Kind) -> int:
    """By a rough estimate. What the compiled program needs may make `ElasticRun` split it."""
    import jax

    devices = jax.local_devices()
    if devices[0].platform == "cpu":
        per_device = CPU_BATCH_BYTES // kind.member_bytes
    else:
        per_device = min(ACCELERATOR_BATCH, device_memory(devices[0]) // kind.member_bytes)
    return max(1, per_device) * len(devices)


def check_memory(kind: Kind) -> None:
    if kind.member_bytes > (available := host_memory()[0]):
        raise InputError(
            f"one fit would need about {kind.member_bytes / 1e9:.0f} GB of this machine's "
            f"{available / 1e9:.0f} GB; use smaller tiles or images, or mark a vast gap as outside."
        )
