"""Several machines that split one sweep. They share the work folder, and exchange no arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from pltd_jax.errors import InputError

A_MONTH_IN_MS = 2**31 - 1  # nearly; machines may finish far apart


@dataclass(frozen=True)
class Cluster:
    """This process's place among those that run the same sweep."""

    coordinator: str | None = None  # HOST:PORT of process 0; None for a single machine
    processes: int = 1
    process_id: int = 0

    def __post_init__(self) -> None:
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
        if self.coordinator is None:
            return
        import jax

        if not jax.distributed.is_initialized():
            jax.config.update("jax_cpu_collectives_implementation", None)
            jax.distributed.initialize(
                self.coordinator,
                self.processes,
                self.process_id,
                cluster_detection_method="deactivate",  # it would query cloud metadata servers
                coordinator_bind_address=self.coordinator,
            )
        jax.local_devices()  # every process must take part in finding the devices

    def share(self, jobs: Iterable[str]) -> list[str]:
        """By place in the whole grid, so that a resumed process gets the same jobs."""
        return list(islice(jobs, self.process_id, None, self.processes))

    def meet(self, name: str) -> None:
        """Waits for all processes."""
        if self.coordinator is not None:
            from orbax.checkpoint import multihost

            multihost.get_barrier_sync_fn()(key=name, timeout_ms=A_MONTH_IN_MS)
