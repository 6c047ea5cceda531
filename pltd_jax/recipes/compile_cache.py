"""Keeps compiled code on disk while a workspace is open, unless the user has a cache of JAX's."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LARGEST = 256 * 2**20  # bytes

_lock = threading.Lock()
_roots: list[Path] = []  # of the open workspaces
_before: dict[str, Any] = {}  # JAX's settings, while ours hold


@contextlib.contextmanager
def offered(root: Path) -> Iterator[None]:
    _roots.append(root)
    try:
        yield
    finally:
        with _lock:
            _roots.remove(root)
            if _before and not _roots:
                _configure(_before)
                _before.clear()


def use() -> None:
    """Before compiling. Not sooner, since work that needs no JAX should not wait for it."""
    import jax

    with _lock, contextlib.suppress(OSError):
        if not _roots or jax.config.values["jax_compilation_cache_dir"]:
            return
        # Whoever can write compiled code can run code, so the folder must be this user's alone.
        user = os.getuid() if hasattr(os, "getuid") else 0
        (folder := _roots[-1] / f"compiled-{user}").mkdir(0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != user:
            return
        folder.chmod(0o700)
        _drop_orphans(folder)
        ours = {  # each in place of JAX's default
            "jax_compilation_cache_dir": (None, str(folder)),
            "jax_compilation_cache_max_size": (-1, LARGEST),
            "jax_persistent_cache_min_compile_time_secs": (1.0, 0.0),
        }
        _before.update({name: jax.config.values[name] for name in ours})
        _configure(
            {name: new for name, (usual, new) in ours.items() if (_before[name] or None) == usual}
        )


def _configure(settings: dict[str, Any]) -> None:
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    for name, value in settings.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


def _drop_orphans(folder: Path) -> None:
    """A full disk leaves an entry without its time of use, and then JAX can add no other."""
    names = {path.name for path in folder.glob("*")}
    for name in names:
        if name.endswith("-cache") and f"{name.removesuffix('cache')}atime" not in names:
            (folder / name).unlink(missing_ok=True)
