"""Settings for the whole process, which the command may make and the library may not."""

import contextlib
import ctypes
import os
import platform
import sys
from pathlib import Path

from feature_export.cache import cache_root

COMPILE_CACHE_BYTES = 256 * 2**20
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def tune_process(cache_dir: str | None) -> None:
    """Must run before JAX loads."""
    keep_freed_memory()
    _keep_compiled_code(cache_dir)
    _share_the_gpu()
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


def _keep_compiled_code(cache_dir: str | None) -> None:
    # Whoever can write compiled code can run code, so the folder must be this user's alone.
    user = os.getuid() if hasattr(os, "getuid") else 0
    folder = cache_root(cache_dir) / f"compiled-{user}"
    with contextlib.suppress(OSError):
        if folder.exists():
            if folder.lstat().st_uid != user:
                return
            folder.chmod(0o700)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(COMPILE_CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        if os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] != "-1":  # or JAX writes no times at all
            _drop_orphans(folder)


def _drop_orphans(folder: Path) -> None:
    """A full disk leaves an entry without its time of use, and then JAX can add no other."""
    names = {path.name for path in folder.glob("*")}
    for name in names:
        if name.endswith("-cache") and f"{name.removesuffix('cache')}atime" not in names:
            (folder / name).unlink(missing_ok=True)
