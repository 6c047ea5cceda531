"""Runs each measurement in a process of its own, so that none inherits another's memory."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

from pltd_jax.cli.process import keep_freed_memory

PRODUCT_SIDE = 4096


class Timing(NamedTuple):
    step: float  # seconds, for one job
    compile: float
    first_loss: float
    product_rate: float  # floating-point operations a second, in this framework
    device: str
    peak_bytes: int  # of the GPU, if that is the device


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    def seconds() -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return statistics.median(seconds() for _ in range(repeats))


def product_rate(multiply: Callable[[], object]) -> float:
    """`multiply` squares a matrix of PRODUCT_SIDE, and waits for the result."""
    multiply()
    return 2 * PRODUCT_SIDE**3 / median_seconds(multiply, 3)


def steps_of(side: str, repeats: int, **options: object) -> Timing:
    request = json.dumps({"repeats": repeats, **options})
    child = [sys.executable, "-m", __name__, side, request]
    return Timing(*json.loads(subprocess.check_output(child).splitlines()[-1]))


def command(
    *arguments: object, check: bool = True, checkout: str | None = None
) -> tuple[float, int]:
    """The seconds of a pltd command, and the peak bytes of its largest process."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        line = [sys.executable, "-m", "pltd_jax", *map(str, arguments)]
        paths = {"PYTHONPATH": checkout} if checkout else {}
        child = subprocess.Popen(line, stdout=log, stderr=log, cwd=checkout, env=os.environ | paths)
        _, status, usage = os.wait4(child.pid, 0)
        if status and check:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - started, resident_bytes(usage.ru_maxrss)


def resident_bytes(maxrss: int) -> int:
    return maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    keep_freed_memory()  # for both sides alike; threads are left at one a core on both
    side = importlib.import_module(f"{__package__}.{sys.argv[1]}")
    print(json.dumps(side.time_steps(**json.loads(sys.argv[2]))))
