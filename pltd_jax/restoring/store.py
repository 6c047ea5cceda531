"""Where restored tiles wait until their scene is whole."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from feature_export.atomic import clear, drafted
from pltd_jax.data.shapes import Curve, Image

FORMAT_VERSION = 1


class RestoredTile(NamedTuple):
    image: Image
    history: Curve
    parameters: int
    seconds: float
    tuning: str = "[]"  # JSON
    deviations: Image = np.zeros(0, np.float32)  # empty unless the fit tuned itself
    suspect: Image = np.zeros(0, bool)  # empty unless it was screened


class TileStore:
    """In memory, or in a folder that outlives a killed run. A key is a digest of a tile's job."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._held: dict[str, RestoredTile] = {}

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists() if self._folder else key in self._held

    def has_others(self, keys: Iterable[str]) -> bool:
        """Whether a killed run left tiles under other keys."""
        return bool(self._folder and set(self._folder.glob("v*.npz")) - set(map(self._path, keys)))

    def rename(self, key: str, new: str) -> None:
        if key in self and new not in self:
            self._path(key).rename(self._path(new))

    def __getitem__(self, key: str) -> RestoredTile:
        if not self._folder:
            return self._held[key]
        with np.load(self._path(key), allow_pickle=False) as saved:
            fields = {
                name: saved[name] if saved[name].ndim else saved[name].item() for name in saved
            }
            return RestoredTile(**fields)

    def __setitem__(self, key: str, tile: RestoredTile) -> None:
        if not self._folder:
            self._held[key] = tile
            return
        with drafted(self._path(key)) as draft:
            np.savez(draft, allow_pickle=False, **tile._asdict())

    def discard(self) -> None:
        self._held.clear()
        if self._folder:
            clear(self._folder, r"v\d+-\w+\.npz")

    def _path(self, key: str) -> Path:
        return Path(self._folder or "", f"v{FORMAT_VERSION}-{key}.npz")
