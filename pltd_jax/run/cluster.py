"""Several processes that split one sweep. They share the work folder, and exchange no arrays."""

import itertools
import os
import socket
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pltd_jax.errors import InputError
from pltd_jax.plugins import cause_of

MOST_PROCESSES = 4096
POLL_SECONDS = 0.05
HEARTBEAT_SECONDS = 30  # after so long a silence, a process counts as dead and all others stop
_held: Counter[str] = Counter()  # how many of each meeting, and of sweeps, this process has had


@dataclass(frozen=True)
class Cluster:
    """This process's place among those that run the same sweep."""

    coordinator: str | None = None  # HOST:PORT of process 0; None for a single machine
    processes: int = 1
    process_id: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.processes <= MOST_PROCESSES:
            raise InputError(f"processes must be from 1 to {MOST_PROCESSES}.")
        if not 0 <= self.process_id < self.processes:
            raise InputError(f"process_id must be from 0 to {self.processes - 1}.")
        host, _, port = (self.coordinator or "").rpartition(":")
        addressed = bool(host) and port.isdecimal() and 0 < int(port) < 2**16
        if (self.coordinator or self.processes > 1) and not (addressed and self.processes > 1):
            raise InputError("several machines need coordinator=HOST:PORT and processes above 1.")

    @property
    def leads(self) -> bool:
        return self.process_id == 0

    def join(self) -> None:
        """Must come before the program's first JAX array. Joining again does nothing."""
        if self.coordinator is None:
            return
        import jax

        if not jax.distributed.is_initialized():
            jax.config.update("jax_cpu_collectives_implementation", None)
            jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
            jax.distributed.initialize(
                self.coordinator,
                self.processes,
                self.process_id,
                cluster_detection_method="deactivate",  # it would query cloud metadata servers
                coordinator_bind_address=self.coordinator,
                heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
            )
            chosen = map(os.environ.get, ("CUDA_VISIBLE_DEVICES", "JAX_LOCAL_DEVICE_IDS"))
            places = self.meet("places", repr((socket.gethostname(), *chosen))) or []
            rank = places[: self.process_id].count(place := places[self.process_id])
            os.environ.update(gpu_share(_visible_gpus(), rank, places.count(place)))
        jax.local_devices()  # every process must take part in finding the devices

    def share(self, jobs: Iterable[str]) -> list[str]:
        """By place in the whole grid, so that a resumed process gets the same jobs."""
        return list(itertools.islice(jobs, self.process_id, None, self.processes))

    @contextmanager
    def together(self, counted: bool = True) -> Iterator[None]:
        """Round a sweep, or its uncounted start. If it fails here, it fails in the others too."""
        self.join()
        try:
            yield
        except BaseException as error:
            if self.coordinator is not None and not self._notes("failed"):
                cause = str(error) if isinstance(error, InputError) else cause_of(error)
                self._note("failed", cause)
            counted = True
            raise
        finally:
            _held["sweeps"] += counted and self.coordinator is not None

    def meet(self, name: str, note: str = "") -> list[str] | None:
        """Waits for all processes, and returns their notes."""
        if self.coordinator is None:
            return None
        _held[meeting := f"{name}-{_held['sweeps']}"] += 1
        self._note(topic := f"{name}-{_held[meeting]}", note)
        while len(notes := self._notes(topic)) < self.processes:
            self.check()
            time.sleep(POLL_SECONDS)
        return [notes[process] for process in range(self.processes)]

    def check(self) -> None:
        """Raises InputError if another process has failed."""
        for process, cause in self._notes("failed").items() if self.coordinator else ():
            raise InputError(f"process {process} stopped: {cause}")

    def _note(self, topic: str, text: str) -> None:
        _store().key_value_set(f"pltd/{_held['sweeps']}/{topic}/{self.process_id}", text)

    def _notes(self, topic: str) -> dict[int, str]:
        found = _store().key_value_dir_get(f"pltd/{_held['sweeps']}/{topic}/")
        return {int(key.rpartition("/")[2]): text for key, text in found}


def gpu_share(gpus: list[str], rank: int, sharers: int) -> dict[str, str]:
    """The environment for the `rank`th of the processes that see the same GPUs."""
    if sharers == 1 or not gpus:
        return {}
    share = {"CUDA_VISIBLE_DEVICES": ",".join(gpus[rank % len(gpus) :: sharers])}
    return share | ({"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if sharers > len(gpus) else {})


def _visible_gpus() -> list[str]:
    """Without starting CUDA. No GPU if the user has told JAX which to take."""
    all_of_them = ",".join(str(n) for n, _ in enumerate(Path("/dev").glob("nvidia[0-9]*")))
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", all_of_them).split(",")
    return [] if "JAX_LOCAL_DEVICE_IDS" in os.environ else list(filter(None, listed))


def _store() -> Any:
    from jax._src.distributed import global_state  # JAX has no public name for its key-value store

    return global_state.client
