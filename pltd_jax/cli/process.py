"""Settings for the whole process, which the command may make and the library may not."""

import atexit
import ctypes
import gc
import os
import platform
import sys

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """Must run before JAX loads."""
    keep_freed_memory()
    _share_the_gpu()
    gc.set_threshold(100_000)  # importing and tracing make many objects, and few cycles
    atexit.register(gc.freeze)  # nor need they be searched on the way out
    sys.path.append("")  # last, so that module:function finds a file in the working folder


def keep_freed_memory() -> None:
    """By default glibc hands each step's buffers back, and faulting them in again is slow."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in (M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1):
            ctypes.CDLL(None).mallopt(option, value)


def _share_the_gpu() -> None:
    """JAX would take 75 % of it at once, and a trial may ask for PyTorch's features after that."""
    if not os.environ.keys() & {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"}:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
