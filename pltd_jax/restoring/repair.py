"""The repair of one scene: its tiles as jobs, and their results put together."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from feature_export.cache import digest
from pltd_jax.data.observation import Observation
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Window, strips, whole
from pltd_jax.data.uncertainty import ErrorEstimate, error_estimate
from pltd_jax.errors import require
from pltd_jax.methods.base import FeatureSettings, FinishSettings
from pltd_jax.methods.config import Settings
from pltd_jax.restoring.mosaic import ErrorMosaic, Mosaic
from pltd_jax.restoring.pilot import least_gain_for, observation_of, pilot_of
from pltd_jax.restoring.store import RestoredTile, TileStore
from pltd_jax.restoring.tiles import (
    Tile,
    check_tile_size,
    fits_one_tile,
    tiles_with_gaps,
)
from pltd_jax.run.batching import check_memory
from pltd_jax.run.jobs import Job, Result, Variant, job_like, plan_job
from pltd_jax.run.parcels import Outcome
from pltd_jax.run.released import released_config
from pltd_jax.stages.features import Features

MOST_OUTLIERS = 100  # entries of a tile that are counted


@dataclass(frozen=True)
class Choices:
    """What the user asked for, checked as far as that can be without data."""

    method: object
    preset: str | None
    settings: Settings
    seed: int = 0
    tile_size: int | None = None
    denoise: bool = False
    uncertainty: bool = False

    def __post_init__(self) -> None:
        variant = Variant(self.method, self.preset_for(kriged=True), self.settings)
        variant.check([self.seed], *["denoise"] * self.denoise)
        check_tile_size(self.tile_size)

    def preset_for(self, kriged: bool) -> str:
        """Asking for what needs a trial is asking for `best`, unless kriging has one anyway."""
        timed = self.settings.get("time_budget") is not None
        needs_best = self.denoise or timed or (self.uncertainty and not kriged)
        return self.preset or ("best" if needs_best else "fast")


class Repair:
    def __init__(self, scene: Scene, choices: Choices, store: TileStore) -> None:
        self.scene = scene = replace(scene, noisy=choices.denoise)
        self._choices, self.store = choices, store
        self._settings = {**choices.settings, "guide_bands": self._guide_bands()}
        self.failure: Result | None = None
        self.pilot: Job | None = None
        self._outliers: dict[tuple[int, ...], object] = {}
        self._as_released = False
        has_work = bool(scene.census.gaps or scene.noisy)
        if has_work and store.has_tiles():  # a killed run of a release is finished with its presets
            self._as_released, self._preset = True, choices.preset_for(kriged=False)
            self._plan_all(list(tiles_with_gaps(scene, choices.tile_size)))
        if not (self._as_released and any(job.key in store for job in self.jobs)):
            self._as_released, self._preset = False, choices.preset_for(kriged=True)
            self._plan_all(self._cut() if has_work else [])

    def _plan_all(self, tiles: list[Tile]) -> None:
        if budget := FinishSettings.parse("time_budget", self._choices.settings.get("time_budget")):
            self._settings["time_budget"] = budget / max(1, len(tiles))
        self.tiles, self.jobs = tiles, [self._plan(tile.context) for tile in tiles]
        for job in self.jobs:
            check_memory(job.kind)

    def _cut(self) -> list[Tile]:
        """Also plans the pilot, if kriging leads and there are several tiles to learn for."""
        scene, size = self.scene, self._choices.tile_size
        in_slabs = scene.volume and len(scene.shape) > 2 and scene.times is None
        alone = fits_one_tile(scene, size)
        everything = functools.partial(observation_of, scene, tuple(map(slice, scene.shape)))
        load = everything if alone else functools.partial(pilot_of, scene)
        config = self._variant().configs(seen := load())[-1]
        self._preset = self._choices.preset_for(config.checked)
        tiles = list(tiles_with_gaps(scene, size, config.checked and not in_slabs))
        if config.checked and not (alone or in_slabs or self._preset == "best" or config.tuned):
            variant = self._variant(least_gain=least_gain_for(scene, tiles), scouted=True)
            self.pilot = replace(plan_job(seen, load, variant, self._choices.seed), pilot=True)
        return tiles

    def _variant(self, **defaults: object) -> Variant:
        untuned = self._preset != "best" or "tuned" in self._settings  # `best` has them anyway
        if self._choices.uncertainty and untuned:
            defaults["error_bars"] = True
        return Variant(
            self._choices.method, self._preset, {**defaults, **self._settings}, self._as_released
        )

    def _plan(self, window: Window) -> Job:
        load, seed = functools.partial(observation_of, self.scene, window), self._choices.seed
        self._note_outliers(seen := load(), window)
        if self.pilot:
            return job_like(self.pilot, seen, load)
        job = plan_job(seen, load, self._variant(), seed)
        if (config := released_config(job)) is not None:
            released = digest(job.source, job.method, config, seed, seen.outside, seen.noisy)
            # Without tuning, that release left the noise in.
            if released in self.store and (job.config.tuned or not seen.noisy):
                return replace(job, key=released)
        return job

    def _note_outliers(self, seen: Observation, window: Window) -> None:
        if len(seen.outliers):
            data, corner = self.scene.patch(window).data, [span.start or 0 for span in window]
            places = np.unravel_index(seen.outliers[:MOST_OUTLIERS], data.shape)
            within = map(tuple, (np.stack(places, axis=1) + corner).tolist())
            self._outliers.update(zip(within, data[places], strict=True))

    def jobs_with_features(self) -> list[Job]:
        """Before the pilot has run, any tile may turn out to need them."""
        if not (self.pilot and (features := self.pilot.config.features())):
            return self.jobs
        return [self.pilot, *(replace(job, lesson=Features(features)) for job in self.jobs)]

    def learn(self, pilot: Outcome) -> None:
        self.failure = pilot.result
        self.jobs = [replace(job, lesson=pilot.lesson) for job in self.jobs]

    def remarks(self) -> Iterator[str]:
        """What will be done, for the user to check."""
        scene = self.scene
        if scene.outside is not None:
            yield f"{scene.outside.mean():.1%} is outside the scene and is left alone."
        if not self.tiles:
            yield "there is nothing to fill, so it is copied as it is."
            return
        job = self.jobs[0]
        how = [f"method {job.method}", f"preset {job.preset}"]
        if job.preset != self._preset:
            how[-1] += f" (it has no '{self._preset}')"
        if features := job.config.features():
            bands = (str(scene.active_bands[band - 1] + 1) for band in features.guide_bands)
            how += [f"backbone {job.backbone}", f"guide bands {','.join(bands)}"]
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
        if self.scene.references and not all(job.config.checked for job in self.jobs):
            yield "the reference is not used: only kriging learns from one, as in the default."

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
        self.store[job.key] = tile

    def mosaic(self) -> Mosaic:
        return Mosaic(self.scene, self.tiles, lambda index: self._tile(index).image)

    def error_mosaic(self) -> ErrorMosaic:
        return ErrorMosaic(self.scene, self.tiles, lambda index: self._tile(index).deviations)

    def error(self) -> ErrorEstimate | None:
        """On the gaps, if the tiles have standard errors."""
        if not any(job.config.tuned or job.config.error_bars for job in self.jobs):
            return None
        scene, deviations = self.scene, self.error_mosaic()
        areas = list(strips(scene.shape))
        return error_estimate(
            ((deviations.of_active_bands(area), scene.patch(area).gaps) for area in areas),
            scene.peak,
        )

    def result(self, image: Image) -> Result:
        """With the tiles' mean history, their total size and time, and the first's config."""
        summaries = [self.store[job.key][1:5] for job in self.jobs]
        histories, parameters, seconds, tunings = list(zip(*summaries, strict=True)) or [()] * 4
        steps = min(map(len, histories), default=0)
        total = sum((history[:steps] for history in histories), np.zeros(steps, np.float32))
        job = self.jobs[0] if self.jobs else self._plan(tuple(map(slice, self.scene.shape)))
        return replace(
            job.result(image, total / max(1, len(histories)), sum(parameters), sum(seconds)),
            error=self.error(),
            uncertainty=whole(self.error_mosaic()) if self._choices.uncertainty else None,
            tuning=tuple(chosen for text in tunings for chosen in json.loads(text)),
        )

    def _tile(self, index: int) -> RestoredTile:
        return self.store[self.jobs[index].key]

    def _guide_bands(self) -> tuple[int, ...] | None:
        """Counted among the restored bands, which are all that a job sees."""
        active = self.scene.active_bands
        if (asked := self._choices.settings.get("guide_bands")) is None:
            return self.scene.rgb if self.scene.wavelengths else None
        bands = FeatureSettings.parse("guide_bands", asked)
        cause = f"guide bands {bands} must be among the {len(active)} that are restored."
        require(all(band - 1 in active for band in bands), cause)
        return tuple(active.index(band - 1) + 1 for band in bands)
