"""The memory that this process may use. Even in a container, psutil sees the machine's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By a line's controller in version 2 and version 1: the limit, the use, and the cache within that
FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def host_memory() -> tuple[int, int]:
    """Its limit in bytes, and what is free of that."""
    machine = psutil.virtual_memory()
    limits, frees = zip((machine.total, machine.available), *_cgroups(), strict=True)
    return min(limits), min(frees)


def _cgroups() -> Iterator[tuple[int, int]]:
    """Its own and those above it, since Slurm and systemd may limit any of them."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller in FILES:
            group = Path(own.lstrip("/"))
            for each in group, *group.parents:
                with suppress(OSError, ValueError):  # not mounted here, or "max"
                    yield _room(CGROUPS / controller / each, *FILES[controller])


def _room(folder: Path, limit_file: str, use_file: str, cache: str) -> tuple[int, int]:
    limit, used = (int((folder / name).read_text()) for name in (limit_file, use_file))
    with suppress(OSError):  # files that were read count as used, and are given up at need
        statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        used -= int(statistics.get(cache, 0))
    return limit, max(0, limit - used)
