"""The repair of one scene: its tiles as jobs, and their results put together."""

import functools
import json
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pltd_jax.data.observation import Observation
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Window, strips, whole
from pltd_jax.data.uncertainty import ErrorEstimate, GapSums, error_estimate, gap_sums
from pltd_jax.errors import require
from pltd_jax.methods.base import FeatureSettings
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.restoring.mosaic import ErrorMosaic, Mosaic, Suspects
from pltd_jax.restoring.pilot import observation_of, pilot_of, survey_of
from pltd_jax.restoring.store import RestoredTile, TileStore
from pltd_jax.restoring.tiles import (
    fits_one_tile,
    tiles_with_gaps,
)
from pltd_jax.run import stored
from pltd_jax.run.batching import check_memory
from pltd_jax.run.jobs import Job, Result
from pltd_jax.run.workers import Outcome

MOST_OUTLIERS = 100  # entries of a tile that are counted


class Repair:
    def __init__(self, scene: Scene, choices: Choices, store: TileStore) -> None:
        self.scene = scene = replace(scene, noisy=choices.denoise)
        self.store, self._choices = store, _among_active_bands(choices, scene)
        self.failure: Result | None = None
        self._outliers: dict[tuple[int, ...], object] = {}

        # The census refuses a scene that cannot be learned from, so it comes before the survey.
        size, has_gaps = choices.tile_size, scene.census.gaps > 0
        alone = fits_one_tile(scene, size)
        everything = functools.partial(observation_of, scene, tuple(map(slice, scene.shape)))
        load = everything if alone else functools.partial(pilot_of, scene)
        self._survey = survey_of(scene, seen := load(), alone)
        first = Job.of(seen, load, choose(self._survey, self._choices), choices.seed)
        in_slabs = scene.volume and len(scene.shape) > 2 and scene.times is None
        whole_series = first.recipe.kriged and not in_slabs
        if first.recipe.screening and first.recipe.screening.refill:
            self.scene = scene = replace(scene, refilled=True)
        has_work = has_gaps or scene.noisy or scene.refilled
        self.tiles = list(tiles_with_gaps(scene, size, whole_series)) if has_work else []
        if budget := first.recipe.config.time_budget:
            each = {**self._choices.settings, "time_budget": budget / max(1, len(self.tiles))}
            self._choices = replace(self._choices, settings=each)
        self._learns_once = whole_series and self.tiles and not (alone or first.recipe.config.tuned)
        has_pilot = self._learns_once and first.recipe.has_trial
        self.pilot = replace(first, role="pilot") if has_pilot else None
        at_hand = seen if alone and len(self.tiles) == 1 else None
        self.jobs = [self._job(tile.context, at_hand) for tile in self.tiles]
        self._first = next(iter(self.jobs), first)
        for job in self.jobs:
            check_memory(job.kind)

    @property
    def recipe(self) -> Recipe:
        """All the tiles have it, but for the settings that follow a tile's size."""
        return self._first.recipe

    def _job(self, window: Window, seen: Observation | None) -> Job:
        load = functools.partial(observation_of, self.scene, window)
        self._note_outliers(seen := seen or load(), window)
        facts, pilot = self._survey.sized(seen), self.pilot
        recipe = replace(pilot.recipe, survey=facts) if pilot else choose(facts, self._choices)
        return Job.of(seen, load, recipe, self._choices.seed, pilot)

    def earlier_keys(self) -> Iterator[tuple[str, Job, bool]]:
        """What earlier releases called each job, and whether their recipe was the same."""
        asked, seed, pilots = (self._choices, self._survey.rgb), self._choices.seed, []
        if self._learns_once:
            areas = (
                math.prod(span.stop - span.start for span in each.window[:2]) for each in self.tiles
            )
            gain, seen = (
                stored.pilot_gain(sum(areas), self.scene.share_to_fill),
                pilot_of(self.scene, math.inf),
            )
            pilots = [each.key(seen, seed) for each in stored.earlier_jobs(seen, *asked, gain)]
        for job in self.jobs:
            for each in stored.earlier_jobs(seen := job.load(), *asked):
                yield each.key(seen, seed), job, each.is_same(job)
            yield from ((stored.tile_key(pilot, seen), job, False) for pilot in pilots)

    def take_over_tiles(self) -> None:
        """Those that a killed run of an earlier release finished."""
        if self.store.has_others(job.key for job in self.jobs):
            for key, job, _ in self.earlier_keys():
                self.store.rename(key, job.key)

    def _note_outliers(self, seen: Observation, window: Window) -> None:
        if len(seen.outliers):
            data, corner = self.scene.patch(window).data, [span.start or 0 for span in window]
            places = np.unravel_index(seen.outliers[:MOST_OUTLIERS], data.shape)
            within = map(tuple, (np.stack(places, axis=1) + corner).tolist())
            self._outliers.update(zip(within, data[places], strict=True))

    def learn(self, pilot: Outcome) -> None:
        self.failure = pilot.result
        self.jobs = [replace(job, findings=pilot.findings) for job in self.jobs]

    def remarks(self) -> Iterator[str]:
        """What will be done, for the user to check."""
        scene = self.scene
        if scene.outside is not None:
            yield f"{scene.outside.mean():.1%} is outside the scene and is left alone."
        if not self.tiles:
            yield "there is nothing to fill, so it is copied as it is."
            return
        recipe, asked = self.recipe, self._choices.preset or "fast"
        how = [f"method {recipe.method}", f"preset {recipe.preset}"]
        if recipe.preset not in (asked, "best"):
            how[-1] += f" (it has no '{asked}')"
        if features := recipe.config.features():
            bands = (str(scene.active_bands[band - 1] + 1) for band in features.guide_bands)
            how += [f"backbone {recipe.backbone}", f"guide bands {','.join(bands)}"]
        if len(self.tiles) > 1:
            how.append(f"{len(self.tiles)} tiles")
        if scene.noisy:
            how.append("denoising the observed entries")
        amount = f"{scene.share_to_fill:.1%} ({scene.census.gaps:,} entries)"
        yield f"filling {amount}: {', '.join(how)}."
        yield from (f"warning: {warning}" for warning in self.warnings())

    def warnings(self) -> Iterator[str]:
        if warning := self.scene.warning():
            yield warning
        if self._outliers:
            yield self.scene.outlier_warning(self._outliers, len(self._outliers) >= MOST_OUTLIERS)
        if self.scene.references and self.jobs and not self.recipe.kriged:
            yield "the reference is not used: only kriging learns from one, as in the default."
        yield from self.recipe.remarks()

    def pending(self) -> list[Job]:
        """Tiles that are alike have one job between them."""
        return list({job.key: job for job in self.jobs if job.key not in self.store}.values())

    def record(self, job: Job, result: Result) -> None:
        if result.image is None:
            self.failure = result
            return
        tile = RestoredTile(result.image, result.history, result.parameters, result.seconds)
        tile = tile._replace(tuning=json.dumps(result.tuning))
        if result.uncertainty is not None:
            tile = tile._replace(deviations=result.uncertainty)
        if result.suspect is not None:
            tile = tile._replace(suspect=result.suspect)
        self.store[job.key] = tile

    def mosaic(self) -> Mosaic:
        return Mosaic(self.scene, self.tiles, self._tile)

    def error_mosaic(self) -> ErrorMosaic:
        return ErrorMosaic(self.scene, self.tiles, self._tile)

    def suspects(self) -> Suspects:
        return Suspects(self.scene, self.tiles, self._tile)

    def findings(self) -> Iterator[str]:
        """What the user should know once it is done."""
        if self.jobs and self.recipe.screening:
            marks = self.suspects()
            if count := sum(int(marks[area].sum()) for area in strips(self.scene.shape)):
                fate = (
                    "were replaced"
                    if self.scene.refilled
                    else "stay as they are; --suspect=fill replaces them"
                )
                yield (
                    f"{count:,} observed entries look like missed cloud or shadow, or have little "
                    f"weight, and were not learned from. They {fate}."
                )

    def error(self) -> ErrorEstimate | None:
        """On the gaps, if the tiles have standard errors."""
        if not (self.jobs and self.recipe.error_bars):
            return None
        scene, mosaic = self.scene, self.error_mosaic()
        live = scene.census.live
        kinds = [np.True_] if scene.times is None or live.all() else [np.True_, live, ~live]

        def sums(at: tuple[slice, slice]) -> list[GapSums]:
            deviations, gaps = scene.delivered(mosaic.of_active_bands(at)), scene.patch(at).gaps
            return [gap_sums(deviations, scene.delivered(gaps & kind)) for kind in kinds]

        totals = np.sum([sums(at) for at in strips(scene.shape)], axis=0)
        error, *apart = (error_estimate(each, scene.peak) for each in totals)
        if not (error and apart):
            return error
        clouds, dates = (each.rmse if each else None for each in apart)
        return replace(error, under_clouds=clouds, on_empty_dates=dates)

    def result(self, image: Image) -> Result:
        """With the tiles' mean history, their total size and time, and the first's config."""
        summaries = [self.store[job.key][1:5] for job in self.jobs]
        histories, parameters, seconds, tunings = list(zip(*summaries, strict=True)) or [()] * 4
        steps = min(map(len, histories), default=0)
        total = sum((history[:steps] for history in histories), np.zeros(steps, np.float32))
        return replace(
            self._first.result(
                image, total / max(1, len(histories)), sum(parameters), sum(seconds)
            ),
            error=self.error(),
            suspect=whole(self.suspects()),
            uncertainty=whole(self.error_mosaic()) if self._choices.uncertainty else None,
            tuning=tuple(chosen for text in tunings for chosen in json.loads(text)),
        )

    def _tile(self, index: int) -> RestoredTile:
        return self.store[self.jobs[index].key]


def _among_active_bands(choices: Choices, scene: Scene) -> Choices:
    """With the guide bands counted among those that are restored, which are all that a job sees."""
    if (asked := choices.given.get("guide_bands")) is None:
        return choices
    bands, active = FeatureSettings.parse("guide_bands", asked), scene.active_bands
    cause = f"guide bands {bands} must be among the {len(active)} that are restored."
    require(all(band - 1 in active for band in bands), cause)
    among = tuple(active.index(band - 1) + 1 for band in bands)
    return replace(choices, settings={**choices.settings, "guide_bands": among})
