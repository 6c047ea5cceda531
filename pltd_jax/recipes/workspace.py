"""What the jobs of one run share, so that nothing is computed twice."""

import os
import tempfile
from collections.abc import Hashable
from pathlib import Path
from typing import Self

import numpy as np

from feature_export.cache import FeatureCache
from pltd_jax.errors import refusing_backbones
from pltd_jax.recipes import compile_cache

HELD_IN_MEMORY = 32 * 2**20  # bytes


class Workspace:
    """The feature cache, and arrays for later jobs, in a file that no kill leaves behind."""

    def __init__(self, cache_dir: str | Path | None = None) -> None:
        self.cache = FeatureCache(cache_dir)
        if cache_dir:  # now, since a trial may ask for features only after kriging
            with refusing_backbones():
                self.cache.check_usable()
        self._file = tempfile.SpooledTemporaryFile(HELD_IN_MEMORY)  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, float]] = {}

    def __enter__(self) -> Self:
        self._compiled = compile_cache.offered(self.cache.root)
        self._compiled.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._compiled.__exit__(None, None, None)

    def keep(self, key: Hashable, array: np.ndarray, seconds: float) -> None:
        self._places[key] = self._file.seek(0, os.SEEK_END), seconds
        np.lib.format.write_array(self._file, array, allow_pickle=False)

    def find(self, key: Hashable) -> tuple[np.ndarray, float] | None:
        """The array, and the seconds that it took."""
        if key not in self._places:
            return None
        self._file.seek(self._places[key][0])
        return np.lib.format.read_array(self._file), self._places[key][1]
