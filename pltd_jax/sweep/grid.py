"""What a sweep is asked to do."""

import itertools
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from feature_export.cache import digest
from pltd_jax.data.metrics import check_peak
from pltd_jax.data.patterns import check_rate, find_pattern
from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError, require, require_known
from pltd_jax.methods import find_method
from pltd_jax.methods.base import FinishSettings
from pltd_jax.methods.config import Settings
from pltd_jax.methods.optimizers import ARGUMENT
from pltd_jax.recipes.choices import AUTO, SHARED_SETTINGS, Choices
from pltd_jax.recipes.choose import check
from pltd_jax.sweep.operators import find_operator

Files = Sequence[str | Path] | Mapping[str, Image]
MOST_JOBS = 100_000  # all are planned, and held in memory, before the first fit

AXES = {name: f"{name}s" for name in ("method", "preset", "backbone", "optimizer", "learning_rate")}
CASE_AXES = "images", "patterns", "seeds", "operators", "noise"


class Case(NamedTuple):
    """One damaged image. Every method sees the same one."""

    image: str
    pattern: str
    sampling_rate: float
    seed: int
    operator: str | None = None
    noise: float = 0.0

    @property
    def random_seed(self) -> int:
        """For its mask and its fits, the same under any operator and noise."""
        return int(digest(*self[:4])[:8], 16)


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Every combination of these axes is a job. None on an axis stands for the preset's choice.

    `images` are paths, named by their stems, or arrays by name. `settings` gives further axes by
    config field. An axis that a method has no use for does not multiply its jobs. Beside pltd, no
    other method is tuned or given its finishing stages, so each stays as its authors made it.
    A grid may have at most 100,000 jobs.
    """

    images: Files
    sampling_rates: Sequence[float] = ()
    patterns: Sequence[object] = ("random",)
    missing_masks: Files = ()  # further patterns, each at its own rate: nonzero in the gaps
    observed_masks: Files = ()  # likewise, but nonzero where observed
    operators: Sequence[object] = (None,)
    noise: Sequence[float] = (0.0,)  # standard deviations, as shares of the peak
    methods: Sequence[object] = ("pltd",)
    presets: Sequence[str] = ("fast",)
    backbones: Sequence[object] = (None,)
    optimizers: Sequence[object] = (None,)
    learning_rates: Sequence[float | None] = (None,)
    seeds: Sequence[int] = (0,)
    settings: Mapping[str, Sequence[object]] = field(default_factory=dict)
    baseline: Settings = field(default_factory=dict)  # to compare with; run if the grid lacks it
    # As in `restore`. Several images take one reference each.
    times: Any = None
    reference: Sequence[Any] = ()
    reference_times: Sequence[Any] = ()
    # These hold for a whole work folder.
    steps: int | None = None
    peak: float | None = None
    variable: str | None = None
    band_axis: int | None = None

    def __post_init__(self) -> None:
        optional = (
            "sampling_rates",
            "missing_masks",
            "observed_masks",
            "reference",
            "reference_times",
        )
        axes = {name: getattr(self, name) for name in (*AXES.values(), *CASE_AXES, *optional)}
        for name, axis in {**axes, **self.settings}.items():
            is_list = isinstance(axis, Sized) and not isinstance(axis, str | os.PathLike)
            is_list &= name != "reference" or isinstance(axis, list | tuple)
            if not (is_list and (_length(axis) or name in optional)):
                raise InputError(f"{name} must be a list of at least one value.")
            _check_size(_length(axis))
        masks = len(self.patterns) * len(self.sampling_rates)
        masks += len(self.missing_masks) + len(self.observed_masks)
        require(
            masks, "sampling_rates must be a list of at least one value, unless masks are given."
        )
        cases = masks * _combinations([self.images, self.seeds, self.operators, self.noise])
        _check_size(cases * len(self.methods) * len(self.presets))  # so that counting is quick
        _check_size(cases * sum(_combinations(axes.values()) for *_, axes in self._families()))
        for pattern in self.patterns:
            find_pattern(pattern)
        for level in self.noise:
            cause = (
                f"noise {level} is not from 0 to 1; it is a share of full brightness, as in 0.02."
            )
            require(isinstance(level, Real) and 0 <= level <= 1, cause)
        degraded = any([*map(find_operator, self.operators), *self.noise])
        for rate in self.sampling_rates:
            require(
                rate != 1 or degraded, "sampling rate 1 hides nothing; give an operator or noise."
            )
            if rate != 1:
                check_rate(rate)
        require(isinstance(self.baseline, Mapping), 'baseline must be like {"optimizer": "adam"}.')
        fields = [name for method in self.methods for name in self._fields(method)]
        for name in self.settings:
            require_known("setting", name, dict.fromkeys([*fields, *SHARED_SETTINGS]))
        for variant in self.variants():
            check(variant, self.seeds)
        check_peak(self.peak)

    def cases(
        self, images: Iterable[str], given: Callable[[str], dict[str, float]] = lambda image: {}
    ) -> Iterator[Case]:
        """`given` tells the rate of each of an image's given masks."""
        patterns = [find_pattern(pattern).name for pattern in self.patterns]
        operators = [each and each.name for each in map(find_operator, self.operators)]
        for image in images:
            masks = (
                *itertools.product(patterns, map(float, self.sampling_rates)),
                *given(image).items(),
            )
            axes: Any = masks, map(int, self.seeds), operators, map(float, self.noise)
            for (pattern, rate), seed, operator, noise in itertools.product(*axes):
                if rate < 1 or operator or noise:
                    yield Case(image, pattern, rate, seed, operator, noise)

    def at_baseline(self) -> "Grid":
        """With the baseline's values in place of their lists."""
        named: Any = {AXES[name]: [value] for name, value in self.baseline.items() if name in AXES}
        others = {name: [value] for name, value in self.baseline.items() if name not in AXES}
        alone = replace(self, **named, settings=others, baseline={})
        usable = {name for method in alone.methods for name in self._fields(method)}
        kept = {name: axis for name, axis in self.settings.items() if name in usable}
        return replace(alone, settings=kept | others)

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
