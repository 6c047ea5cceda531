"""The fits of a validation: all checked first, and then run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pltd_jax.data.quality import listed
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, whole
from pltd_jax.data.times import times_of
from pltd_jax.errors import DIVERGED, require
from pltd_jax.recipes.choices import SHARED_SETTINGS, Choices
from pltd_jax.recipes.choose import check
from pltd_jax.restoring.repair import Repair
from pltd_jax.restoring.running import Runner
from pltd_jax.restoring.store import TileStore
from pltd_jax.validation import baseline
from pltd_jax.validation.hiding import Mask, on_whole_dates, under_clouds
from pltd_jax.validation.result import Validation
from pltd_jax.validation.sample import sample_of
from pltd_jax.validation.scores import Evidence, Fill

FEWEST = 200  # hidden pixels, counted once for each date, for a score to mean something
UNTESTED = {
    "clouds": "the gaps give too few shapes to hide clear pixels under",
    "dates": "too few clear pixels lie between the first and the last date that have any",
}


class Plan:
    """`times` are the scene's, in the kind that the user knows them."""

    def __init__(self, scene: Scene, times: Any, choices: Choices, methods: Any) -> None:
        scene, self.remarks = sample_of(scene)
        self._scene, self._is_series = scene, bool(scene.times) or len(scene.shape) == 4
        self._days = np.array(scene.times or range((*scene.shape, 1, 1)[3]), float)
        self._times = self._days if times is None else times_of(times)
        self._values, self._known, gaps, _ = map(self._stack, scene.patch(np.s_[:, :]))
        self._folds = self._with_enough(
            clouds=under_clouds(self._known, gaps, self._days, choices.seed),
            dates=on_whole_dates(self._known, self._days),
        )
        # Asking for standard errors changes the route of a single image, and never of a series.
        choices = replace(choices, uncertainty=choices.uncertainty or bool(scene.times))
        self.whole = Repair(scene, choices, TileStore())
        self._repairs: dict[Repair, tuple[str, str, Mask]] = {}
        for own in _each_method(choices, methods):
            for kind, folds in self._folds.items():
                for fold in folds:
                    repair = Repair(self._without(fold), own, TileStore())
                    name = own.method if isinstance(own.method, str) else repair.recipe.method
                    self._repairs[repair] = name, kind, fold
        self.remarks += [f"warning: {warning}" for warning in self.whole.warnings()]
        if not self.whole.jobs and choices.suspect == "keep":  # or nothing would be searched
            self.whole = Repair(scene, replace(choices, suspect="fill"), TileStore())

    def __str__(self) -> str:
        counts = {kind: sum(map(np.sum, folds)) for kind, folds in self._folds.items()}
        ways = {"clouds": "under moved gaps", "dates": "on whole dates"}
        hidden = " and ".join(f"{count:,} entries {ways[kind]}" for kind, count in counts.items())
        return f"hiding {hidden}: {len(self._repairs) + 1} fits."

    def run(self, runner: Runner) -> Validation:
        shape = self._values.shape
        fills = {(name, kind): Fill.blank(shape) for name, kind, _ in self._repairs.values()}
        if self._is_series:
            for kind, folds in self._folds.items():
                fills[baseline.NAME, kind] = fill = Fill.blank(shape)
                for fold in folds:
                    line = baseline.interpolated(self._values, self._known & ~fold, self._days)
                    fill.values[fold] = line[fold]
        for repair in runner.repaired([self.whole, *self._repairs]):
            if repair is not self.whole:
                name, kind, fold = self._repairs[repair]
                for part, own in zip(fills[name, kind], self._fill(repair), strict=True):
                    part[fold] = own[fold]
                repair.store.discard()
        evidence = Evidence(
            self._scene,
            self._times,
            self._is_series,
            self._values,
            self._known,
            self._trusted(),
            self._fill(self.whole),
            fills,
        )
        return Validation(evidence, self.remarks)

    def _with_enough(self, **ways: list[Mask]) -> dict[str, list[Mask]]:
        counts = {kind: sum(int(fold.any(axis=2).sum()) for fold in ways[kind]) for kind in ways}
        require(
            max(counts.values()) >= FEWEST,
            f"there is too little clear data to validate on: {counts['clouds']} pixels can be "
            f"hidden under the shapes of its gaps and {counts['dates']} on whole dates, and one of "
            f"the two must give {FEWEST}. Give a larger area, or more dates.",
        )
        for kind in ways:
            if counts[kind] < FEWEST and (self._is_series or kind == "clouds"):
                self.remarks.append(f"there is no test on {kind}: {UNTESTED[kind]}.")
        return {kind: folds for kind, folds in ways.items() if counts[kind] >= FEWEST}

    def _trusted(self) -> Mask:
        """The clear entries that may serve as the truth."""
        trusted = self._known & ~self._active(whole(self.whole.suspects()))
        if doubted := int((self._known & ~trusted).sum()):
            self.remarks.append(
                f"{doubted:,} clear entries are suspect or of low weight, so they are not scored."
            )
        return trusted

    def _without(self, hidden: Mask) -> Scene:
        scene = self._scene
        observed = np.ones(scene.data.shape, bool)
        observed[self._bands] = ~hidden.reshape(scene.shape)
        return replace(
            scene, observed=observed & (True if scene.observed is None else scene.observed)
        )

    def _fill(self, repair: Repair) -> Fill:
        if repair.failure:
            raise FloatingPointError(DIVERGED)
        fill = Fill.blank(self._values.shape)
        fill.values[:] = self._active(np.ma.getdata(whole(repair.mosaic())))
        if repair.recipe.error_bars:
            fill.deviations[:] = self._active(whole(repair.error_mosaic()))
        return fill

    @property
    def _bands(self) -> Any:
        return np.s_[:, :, self._scene.active_bands] if self._scene.kept_bands else ...

    def _active(self, image: Image) -> Image:
        return self._stack(image[self._bands])

    def _stack(self, image: Image) -> Image:
        return image.reshape(*image.shape[:2], -1, len(self._days))


def _each_method(choices: Choices, methods: Any) -> Iterator[Choices]:
    """A further method shares the settings that have flags of their own."""
    yield choices
    shared = {name: value for name, value in choices.settings.items() if name in SHARED_SETTINGS}
    for method in dict.fromkeys(listed(methods)):
        if method not in (choices.method, baseline.NAME):
            check(other := replace(choices, method=method, settings=shared))
            yield other
