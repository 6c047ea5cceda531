"""What a sweep is asked to do."""

import itertools
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from feature_export.cache import digest
from pltd_jax.data.metrics import check_peak
from pltd_jax.data.patterns import check_rate, find_pattern
from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError, require, require_known
from pltd_jax.methods import find_method
from pltd_jax.methods.base import FinishSettings
from pltd_jax.methods.optimizers import ARGUMENT
from pltd_jax.recipes.choices import AUTO, SHARED_SETTINGS, Choices
from pltd_jax.recipes.choose import check

MOST_JOBS = 100_000  # all are planned, and held in memory, before the first fit


class Case(NamedTuple):
    """One damaged image. Every method sees the same one."""

    image: str
    pattern: str
    sampling_rate: float
    seed: int

    @property
    def random_seed(self) -> int:
        """For its mask and its fits, from its identity alone."""
        return int(digest(*self)[:8], 16)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Every combination of these axes is a job. None on an axis stands for the preset's choice.

    `images` are paths, named by their stems, or arrays by name. `settings` gives further axes by
    config field. An axis that a method has no use for does not multiply its jobs. Beside pltd, no
    other method is tuned or given its finishing stages, so each stays as its authors made it.
    A grid may have at most 100,000 jobs.
    """

    images: Sequence[str | Path] | Mapping[str, Image]
    sampling_rates: Sequence[float]
    patterns: Sequence[object] = ("random",)
    methods: Sequence[object] = ("pltd",)
    presets: Sequence[str] = ("fast",)
    backbones: Sequence[object] = (None,)
    optimizers: Sequence[object] = (None,)
    learning_rates: Sequence[float | None] = (None,)
    seeds: Sequence[int] = (0,)
    settings: Mapping[str, Sequence[object]] = field(default_factory=dict)
    # These hold for a whole work folder.
    steps: int | None = None
    peak: float | None = None
    variable: str | None = None
    band_axis: int | None = None

    def __post_init__(self) -> None:
        fixed = ("settings", "steps", "peak", "variable", "band_axis")
        axes = {name: axis for name, axis in vars(self).items() if name not in fixed}
        for name, axis in {**axes, **self.settings}.items():
            if isinstance(axis, str | os.PathLike) or not _length(axis):
                raise InputError(f"{name} must be a list of at least one value.")
            _check_size(_length(axis))
        cases = _combinations([self.images, self.patterns, self.sampling_rates, self.seeds])
        _check_size(cases * len(self.methods) * len(self.presets))  # so that counting is quick
        _check_size(cases * sum(_combinations(axes.values()) for *_, axes in self._families()))
        for pattern in self.patterns:
            find_pattern(pattern)
        for rate in self.sampling_rates:
            check_rate(rate)
        fields = [name for method in self.methods for name in self._fields(method)]
        for name in self.settings:
            require_known("setting", name, dict.fromkeys([*fields, *SHARED_SETTINGS]))
        for variant in self.variants():
            check(variant, self.seeds)
        check_peak(self.peak)

    def cases(self, images: Sequence[str]) -> Iterator[Case]:
        patterns = (find_pattern(pattern).name for pattern in self.patterns)
        axes = images, patterns, map(float, self.sampling_rates), map(int, self.seeds)
        return itertools.starmap(Case, itertools.product(*axes))

    def variants(self) -> Iterator[Choices]:
        for method, preset, axes in self._families():
            for values in itertools.product(*axes.values()):
                yield Choices(method, preset, dict(zip(axes, values, strict=True)))

    def _families(self) -> Iterator[tuple[object, str, dict[str, Sequence[object]]]]:
        """Each method and preset, with the axes that it has a use for."""
        for method, preset in itertools.product(self.methods, self.presets):
            fields = self._fields(method)
            axes = {
                "backbone": self.backbones,
                "optimizer": self.optimizers,
                "learning_rate": self.learning_rates,
                "steps": [self.steps],
                **self.settings,
            }
            axes = {name: axis for name, axis in axes.items() if name in fields}
            if preset != "best" and "best" in self.presets:
                axes.pop("time_budget", None)
            preset = "paper" if preset == "best" and "tuned" not in fields else preset
            yield method, preset, axes

    def _fields(self, method: object) -> list[str]:
        """The settings that apply to this method here."""
        method = "pltd" if method == AUTO else method
        names = find_method(method)[1].names()
        if "optimizer" in names:
            names += [name for name in self.settings if name.startswith(ARGUMENT)]
        compared = method != "pltd" and "pltd" in self.methods
        return [name for name in names if not (compared and name in FinishSettings.names())]


def _length(axis: Any) -> int:
    """0 for what is no list."""
    try:
        return len(axis)
    except TypeError:
        return 0
    except OverflowError:  # a vast range
        return sys.maxsize


def _combinations(axes: Iterable[Sized]) -> int:
    return math.prod(map(len, axes))


def _check_size(jobs: int) -> None:
    require(
        jobs <= MOST_JOBS,
        f"the grid has at least {jobs:,} jobs, and the limit is {MOST_JOBS:,}; "
        "shorten its lists, or sweep it in parts into one work folder.",
    )
