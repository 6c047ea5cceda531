"""Batches of a sweep's unfinished jobs: first those that a killed run left, then new ones."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from feature_export.atomic import drafted
from feature_export.cache import digest
from pltd_jax.fitting.batching import Batch, form_batches
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.plan import Planned

MEMBERS = "members.json"


def batches_of(
    pending: Mapping[str, Planned], folder: WorkFolder, batch_size: int | None
) -> Iterator[Batch[Planned]]:
    fresh = dict(pending)
    for _, saved in _saved(folder):
        if all(job in fresh for job in saved["jobs"]):
            members = tuple(fresh.pop(job) for job in saved["jobs"])
            yield Batch(members, members[0].kind, saved["width"])
    yield from form_batches(((planned, planned.kind) for planned in fresh.values()), batch_size)


def checkpoint_folder(folder: WorkFolder, batch: Batch[Planned], configs: Sequence[object]) -> Path:
    """Named for the configs too, so that a retuned preset never goes on from an old state."""
    return folder.checkpoints / digest([planned.id for planned in batch.members], configs)[:16]


def note_members(checkpoint: Path, batch: Batch[Planned]) -> None:
    saved = {"jobs": [planned.id for planned in batch.members], "width": batch.width}
    with drafted(checkpoint / MEMBERS) as draft:
        draft.write_text(json.dumps(saved))


def discard_spent_checkpoints(folder: WorkFolder) -> None:
    finished = folder.finished()
    useful = {path for path, saved in _saved(folder) if finished.isdisjoint(saved["jobs"])}
    for path in set(folder.checkpoints.glob("*")) - useful:
        shutil.rmtree(path, ignore_errors=True)


def _saved(folder: WorkFolder) -> list[tuple[Path, dict]]:
    notes = sorted(folder.checkpoints.glob(f"*/{MEMBERS}"))
    return [(note.parent, json.loads(note.read_bytes())) for note in notes]
