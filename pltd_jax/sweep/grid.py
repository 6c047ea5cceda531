"""What a sweep is asked to do."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from feature_export.cache import digest
from pltd_jax.data.metrics import check_peak
from pltd_jax.data.patterns import check_rate, find_pattern
from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError, require_known
from pltd_jax.methods import find_method
from pltd_jax.methods.base import FinishSettings
from pltd_jax.methods.descending import ARGUMENT
from pltd_jax.run.jobs import SHARED_SETTINGS, Variant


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
            if isinstance(axis, str | os.PathLike) or not hasattr(axis, "__len__") or not len(axis):
                raise InputError(f"{name} must be a list of at least one value.")
        for pattern in self.patterns:
            find_pattern(pattern)
        for rate in self.sampling_rates:
            check_rate(rate)
        fields = [name for method in self.methods for name in self._fields(method)]
        for name in self.settings:
            require_known("setting", name, dict.fromkeys([*fields, *SHARED_SETTINGS]))
        for variant in self.variants():
            variant.check(self.seeds)
        check_peak(self.peak)

    def cases(self, images: Sequence[str]) -> Iterator[Case]:
        patterns = (find_pattern(pattern).name for pattern in self.patterns)
        axes = images, patterns, map(float, self.sampling_rates), map(int, self.seeds)
        return itertools.starmap(Case, itertools.product(*axes))

    def variants(self) -> Iterator[Variant]:
        for method, preset in itertools.product(self.methods, self.presets):
            fields = self._fields(method)
            axes = {
                "backbone": self.backbones,
                "optimizer": self.optimizers,
                "learning_rate": self.learning_rates,
                "steps": [self.steps],
                **{name: axis for name, axis in self.settings.items() if name in fields},
            }
            if preset != "best" and "best" in self.presets:
                axes.pop("time_budget", None)
            preset = "paper" if preset == "best" and "tuned" not in fields else preset
            for values in itertools.product(*axes.values()):
                yield Variant(method, preset, dict(zip(axes, values, strict=True)))

    def _fields(self, method: object) -> list[str]:
        """The settings that apply to this method here."""
        names = find_method(method)[1].names()
        if "optimizer" in names:
            names += [name for name in self.settings if name.startswith(ARGUMENT)]
        compared = method != "pltd" and "pltd" in self.methods
        return [name for name in names if not (compared and name in FinishSettings.names())]
