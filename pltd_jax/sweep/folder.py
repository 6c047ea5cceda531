"""A sweep's work folder. docs/contributing.md describes the format."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from feature_export.atomic import DRAFT_PREFIX, drafted
from pltd_jax.errors import InputError
from pltd_jax.methods.config import typed
from pltd_jax.sweep.grid import AXES, Grid
from pltd_jax.sweep.images import Images
from pltd_jax.sweep.records import Row, completed_rows

FORMAT_VERSION = 3  # earlier ones are read as they are: see run/stored.py
LOCK = "sweep.lock"
# What an earlier format did not write, and how each begins
LATER = {"curves.csv": b"job,image,", "table.tex": b"% pltd report"}


class WorkFolder:
    """A job is finished exactly when its record exists. The table and page derive from those."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.checkpoints = self.path / "checkpoints"
        self._manifest, self._jobs = self.path / "sweep.json", self.path / "jobs"

    def manifest(self) -> dict[str, Any] | None:
        """None if no sweep has started here."""
        if not self._manifest.is_file():
            return None
        manifest = _read_json(self._manifest)
        if manifest.get("format") not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{self.path} has format {manifest.get('format')}, and this release reads "
                f"up to {FORMAT_VERSION}; upgrade pltd-jax, or use another work folder."
            )
        return manifest

    def first_format(self) -> int:
        manifest = self.manifest() or {}
        return int(manifest.get("first_format", manifest.get("format", FORMAT_VERSION)))

    def begun_earlier(self) -> bool:
        return self.first_format() < FORMAT_VERSION

    def check(self, settings: Mapping[str, object], digests: Mapping[str, str]) -> None:
        """Refuses a folder whose results could not stand in one table with this sweep's."""
        remedy = "use another work folder."
        if (manifest := self.manifest()) is None:
            if self.path.is_file():
                raise InputError(f"{self.path} is a file; {remedy}")
            for name in ("results.csv", "report.html", *LATER, "jobs", "images", "checkpoints"):
                if (self.path / name).exists():
                    raise InputError(f"{self.path} has a '{name}' that no sweep made; {remedy}")
            return
        self.check_derived()
        for name, value in settings.items():
            if (before := manifest["settings"].get(name)) != value:
                was, now = ("unset" if each is None else each for each in (before, value))
                raise InputError(f"{self.path} was run with {name} {was}, not {now}; {remedy}")
        for name, digest in digests.items():
            if manifest["images"].get(name, digest) != digest:
                raise InputError(f"image '{name}' differs from the one in {self.path}; {remedy}")

    def check_derived(self) -> None:
        """In a folder of an earlier format, a file by one of the new names is the user's own."""
        if (self.manifest() or {}).get("format", FORMAT_VERSION) < FORMAT_VERSION:
            for name, start in LATER.items():
                if (path := self.path / name).is_file() and not path.read_bytes().startswith(start):
                    raise InputError(f"{path} is no sweep's, and would be replaced; rename it.")

    def check_free(self) -> None:
        """Refuses a held folder early, without making one that does not exist."""
        if (self.path / LOCK).exists():
            with self.held():
                pass

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system frees the lock when its process dies, so a killed run blocks no other."""
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another live run holds {self.path}; wait for it to end.") from None
        except OSError as error:
            raise InputError(
                f"cannot use {self.path} as a work folder: {error.strerror}."
            ) from None
        try:
            for draft in list(self.path.glob(f"**/{DRAFT_PREFIX}*")):
                shutil.rmtree(draft, ignore_errors=True)
            yield
        finally:
            lock.release()

    def admit(self, settings: Mapping[str, object], images: Images, grid: Grid) -> None:
        """Records the sweep, with a copy of each image so that the report needs nothing else."""
        self.check(settings, images.digests)
        before = self.manifest() or {}
        axes = [*grid.settings, *(name for name in grid.baseline if name not in AXES)]
        manifest = {
            "format": FORMAT_VERSION,
            "first_format": self.first_format(),
            "settings": settings,
            "images": before.get("images", {}) | images.digests,
            "axes": list(dict.fromkeys([*before.get("axes", ()), *axes])),
            "baseline": {name: typed(value) for name, value in grid.baseline.items()}
            or before.get("baseline", {}),
        }
        with drafted(self._manifest) as draft:
            draft.write_text(json.dumps(manifest, indent=1))
        for name, digest in images.digests.items():
            if not (copy := self._image_file(digest)).exists():
                truth = images.truth(name)
                with drafted(copy) as draft:
                    np.savez(draft, image=truth.image, valid=truth.valid, rgb=truth.rgb)

    def finished(self) -> set[str]:
        return {path.stem for path in self._jobs.glob("*.json")}

    def save(self, job: str, record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        with drafted(self._jobs / f"{job}.json") as draft:
            np.savez(draft.with_suffix(".npz"), allow_pickle=False, **arrays)
            draft.write_text(json.dumps({"format": FORMAT_VERSION, **record}))

    def record(self, job: str) -> dict[str, Any]:
        return _read_json(self._jobs / f"{job}.json")

    def arrays(self, job: str) -> dict[str, np.ndarray]:
        return _read_arrays(self._jobs / f"{job}.npz")

    def truth(self, image: str) -> dict[str, np.ndarray]:
        return _read_arrays(self._image_file(_read_json(self._manifest)["images"][image]))

    def rows(self) -> list[Row]:
        def order(row: Row) -> list[Any]:
            image, *rest = list(row.values())[: list(row).index("steps")]
            identity = image, row["operator"], row["noise"], *rest
            return [(value is not None, value) for value in (*identity, row["job"])]

        records, axes = map(self.record, self.finished()), (self.manifest() or {}).get("axes", [])
        return sorted(completed_rows(records, axes), key=order)

    def _image_file(self, digest: str) -> Path:
        return self.path / "images" / f"{digest}.npz"


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it, and sweep again.") from error


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)
