"""Whether a compiled program fits on its devices."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pltd_jax.run.host_memory import host_memory

USABLE_SHARE = 0.9  # of the free memory, which is seldom in one piece


class TooLarge(MemoryError):
    def __init__(self, needed: int, room: int) -> None:
        super().__init__(f"it needs {needed / 1e9:.1f} GB of {room / 1e9:.1f} GB")
        self.share = room / needed  # of the batch, that would fit


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)  # XLA's word


@contextmanager
def naming_shortage() -> Iterator[None]:
    """Round work that has no batch to split, where XLA's own error would name no remedy."""
    try:
        yield
    except (RuntimeError, MemoryError, ValueError) as error:
        if not is_out_of_memory(error):
            raise
        cause = "out of memory in kriging, an interpolation or the patches; use smaller tiles."
        raise MemoryError(cause) from error


def check_room(analysis: Any, devices: Sequence[Any], alone: bool) -> None:
    """`analysis` is a program's `memory_analysis()`, for one device that holds its arguments.

    A fit that is `alone` cannot shrink, so it is tried unless the whole memory is too small.
    """
    if analysis is None:  # a backend need not have one
        return
    held = analysis.argument_size_in_bytes
    written = analysis.output_size_in_bytes - analysis.alias_size_in_bytes
    needed = held + written + analysis.temp_size_in_bytes + analysis.generated_code_size_in_bytes
    limit, free = map(min, zip(*(_memory(each, len(devices)) for each in devices), strict=True))
    if needed > (room := limit if alone else held + int(USABLE_SHARE * free)):
        raise TooLarge(needed, room)


def device_memory(device: Any) -> int:
    """The bytes that it offers."""
    return _memory(device, 1)[0]


def _memory(device: Any, sharers: int) -> tuple[int, int]:
    """Its limit, and what is free of that."""
    if "bytes_limit" in (statistics := device.memory_stats() or {}):
        return statistics["bytes_limit"], statistics["bytes_limit"] - statistics["bytes_in_use"]
    limit, free = host_memory()
    return limit // sharers, free // sharers
