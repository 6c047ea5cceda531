"""The latest snapshot of one run, kept with Orbax."""

import logging
from pathlib import Path
from typing import Any

from pltd_jax.fitting.run import Run


class Checkpoint:
    """Saves a run together with its caller's notes, which are anything that JSON holds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, run: Run, notes: Any) -> None:
        from orbax.checkpoint import args

        # Orbax refuses empty arrays, and there is nothing in them to keep.
        state = {name: array for name, array in run.snapshot().items() if array.size}
        item = args.Composite(state=args.StandardSave(state), notes=args.JsonSave({"notes": notes}))
        try:
            with self._manager() as manager:
                manager.save(run.step, args=item)
        except ValueError as error:  # how its storage layer reports a full disk
            cause = str(error).partition(" [")[0]
            raise OSError(f"cannot save a checkpoint in {self._folder}: {cause}") from error

    def resume(self, run: Run) -> Any:
        """Moves a new run to the saved step, and returns the notes; None if nothing was saved."""
        if not self._folder.exists():
            return None
        from orbax.checkpoint import args

        fresh = run.snapshot()
        target = {name: array for name, array in fresh.items() if array.size}
        with self._manager() as manager:
            if (step := manager.latest_step()) is None:
                return None
            item = args.Composite(state=args.StandardRestore(target), notes=args.JsonRestore())
            try:
                saved = manager.restore(step, args=item)
                # Orbax does not check the shapes of NumPy arrays.
                if any(saved.state[name].shape != array.shape for name, array in target.items()):
                    raise ValueError("its shapes differ")
            except (OSError, ValueError, KeyError) as error:
                logging.warning("%s is unreadable, so its batch restarts: %s", self._folder, error)
                manager.delete(step)
                return None
        run.resume(fresh | dict(saved.state))
        return saved.notes["notes"]

    def _manager(self) -> Any:
        import jax
        import orbax.checkpoint as ocp

        self._folder.mkdir(parents=True, exist_ok=True)
        # Each process saves its own batches, so none may wait for another.
        me = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(me, {me}, barrier_sync_key_prefix=f"pltd{me}")
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
            multiprocessing_options=alone,
        )
        return ocp.CheckpointManager(self._folder, options=options)
