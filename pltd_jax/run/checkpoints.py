"""Snapshots of the fits of unfinished batches, kept with Orbax."""

import contextlib
import json
import logging
import math
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feature_export.atomic import clear, drafted, writing
from feature_export.cache import digest

if TYPE_CHECKING:
    from pltd_jax.run.elastic import ElasticRun

MEMBERS = "members.json"
PROCESS_INDEX = "orbax.checkpoint._src.multihost.multihost.process_index"


@dataclass(frozen=True)
class Checkpoints:
    folder: Path | None = None  # None: nothing is saved
    seconds: float = 30  # between two saves
    kept: set[Path] = field(default_factory=set)  # of an earlier release's recipes

    def saved(self) -> dict[Path, tuple[list[str], int]]:
        """The keys of each batch's jobs, and its width."""
        found = {}
        for path in sorted(self.folder.glob(f"*/{MEMBERS}") if self.folder else ()):
            with contextlib.suppress(FileNotFoundError):  # another process has finished it
                members = json.loads(path.read_bytes())
                found[path.parent] = members["jobs"], members["width"]
        return found

    def of(self, keys: Sequence[str], width: int) -> "Checkpoint":
        folder = self.folder and self.folder / digest(keys, width)[:16]
        return Checkpoint(folder, {"jobs": keys, "width": width}, self.seconds)

    def discard(self) -> None:
        if self.folder:
            spared = "".join(f"(?!{path.name})" for path in self.kept)
            clear(self.folder, spared + "[0-9a-f]{16}")


class Checkpoint:
    """Of one batch of jobs, which asks for its runs in the same order each time."""

    def __init__(self, folder: Path | None, members: dict[str, Any], seconds: float) -> None:
        self._folder, self._members, self._runs = folder, members, 0
        self._seconds, self._saved_at = seconds if folder else math.inf, 0.0
        self._unsaved: dict[Path, ElasticRun] = {}

    def attach(self, run: "ElasticRun", suffix: str) -> None:
        """Moves the batch's next run to its saved step, if it has one."""
        if self._folder:
            path, self._runs = self._folder / f"run{self._runs}{suffix}", self._runs + 1
            for saved in filter(Path.exists, [path, path.with_name(path.name.partition("-")[0])]):
                _resume(run, saved)  # one that `stored.adopt` took over has no suffix
                break
            if not run.finished:
                self._unsaved[path] = run
            self._saved_at = self._saved_at or time.monotonic()

    def save_if_due(self) -> None:
        if self._unsaved and time.monotonic() >= self._saved_at + self._seconds:
            self.open()
            for path, run in self._unsaved.items():
                _save(run, path)
            self._unsaved = {path: run for path, run in self._unsaved.items() if not run.finished}
            self._saved_at = time.monotonic()

    def open(self) -> Path:
        """Notes the members, and returns where the first run is kept."""
        with drafted(Path(self._folder or "", MEMBERS)) as draft:
            draft.write_text(json.dumps(self._members))
        return Path(self._folder or "", "run0")

    def discard(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _save(run: "ElasticRun", folder: Path) -> None:
    from orbax.checkpoint import args

    # Orbax refuses empty arrays, and there is nothing in them to keep.
    state = {name: array for name, array in run.snapshot().items() if array.size}
    notes = {"notes": run.looks, "arrays": list(state)}
    item = args.Composite(state=args.StandardSave(state), notes=args.JsonSave(notes))
    try:
        with writing(folder), _as_os_errors(), _manager(folder) as manager:
            manager.save(run.step, args=item)
    except OSError:
        for draft in folder.glob("*.orbax-checkpoint-tmp*"):  # the older step is still whole
            shutil.rmtree(draft, ignore_errors=True)
        raise


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    """On a full disk, Orbax logs a traceback for each array and then raises a ValueError."""
    log = logging.getLogger("absl")
    disabled, log.disabled = log.disabled, True
    try:
        yield
    except ValueError as error:
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise OSError(str(error).partition(" [")[0]) from error
    finally:
        log.disabled = disabled


def _resume(run: "ElasticRun", folder: Path) -> None:
    from orbax.checkpoint import args

    fresh = run.snapshot()
    target = {name: array for name, array in fresh.items() if array.size}
    with _manager(folder) as manager:
        if (step := manager.latest_step()) is None:
            return
        try:
            notes = manager.restore(step, args=args.Composite(notes=args.JsonRestore())).notes
            if "arrays" not in notes:  # earlier formats
                del target["traces"]
            saved = manager.restore(step, args=args.Composite(state=args.StandardRestore(target)))
            # Orbax does not check the shapes of NumPy arrays.
            if any(saved.state[name].shape != array.shape for name, array in target.items()):
                raise ValueError("its shapes differ")
        except (OSError, ValueError, KeyError) as error:
            logging.warning("%s is unreadable, so its batch restarts: %s", folder, error)
            manager.delete(step)
            return
    run.resume(fresh | dict(saved.state))
    run.looks = notes["notes"]


@contextlib.contextmanager
def _manager(folder: Path) -> Iterator[Any]:
    from unittest import mock

    import jax
    import orbax.checkpoint as ocp

    folder.mkdir(parents=True, exist_ok=True)
    # Each process saves its own batches, so none may wait for another.
    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    options = ocp.CheckpointManagerOptions(
        max_to_keep=1,
        create=False,
        enable_async_checkpointing=False,
        cleanup_tmp_directories=True,
        multiprocessing_options=alone,
    )
    with contextlib.ExitStack() as stack:
        if jax.process_index():  # whatever its options, Orbax writes NumPy arrays only on process 0
            stack.enter_context(mock.patch(PROCESS_INDEX, return_value=0))
        yield stack.enter_context(ocp.CheckpointManager(folder.absolute(), options=options))
