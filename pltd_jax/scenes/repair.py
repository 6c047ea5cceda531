"""The repair of one scene: its tiles as jobs, and their results put together."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from feature_export.cache import digest
from pltd_jax.errors import InputError
from pltd_jax.fitting.batching import Kind, check_memory
from pltd_jax.jobs import Result, check_choices, plan_job, require_best, result_for
from pltd_jax.methods import find_method
from pltd_jax.methods.base import Job
from pltd_jax.metrics import default_peak
from pltd_jax.observation import Observation
from pltd_jax.scenes.mosaic import ErrorMosaic, Mosaic
from pltd_jax.scenes.scene import Scene
from pltd_jax.scenes.store import RestoredTile, TileStore
from pltd_jax.scenes.tiles import Tile, check_tile_size, tiles_with_gaps
from pltd_jax.shapes import Image, strips, whole
from pltd_jax.trust import ErrorEstimate, error_estimate


@dataclass(frozen=True)
class Choices:
    """What the user asked for, checked as far as that can be without data."""

    method: str = "pltd"
    preset: str = "fast"
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0
    tile_size: int | None = None
    denoise: bool = False
    uncertainty: bool = False

    def __post_init__(self) -> None:
        check_choices(self.method, self.preset, self.settings, self.seed)
        check_tile_size(self.tile_size)
        for option in ("denoise", "uncertainty"):
            if getattr(self, option):
                require_best(option, self.method, self.preset)


def default_preset(time_budget: float | None, denoise: bool, uncertainty: bool) -> str:
    """Asking for what only `best` does is asking for `best`."""
    return "best" if time_budget is not None or denoise or uncertainty else "fast"


class Repair:
    """Checks every tile's job when it is made, but holds none: each is rebuilt when it is due."""

    def __init__(self, scene: Scene, choices: Choices, store: TileStore) -> None:
        self.scene = scene = replace(scene, noisy=choices.denoise)
        self._choices, self.store = choices, store
        self._settings = {**choices.settings, "guide_bands": self._guide_bands()}
        has_work = scene.census.gaps or scene.noisy
        self.tiles = list(tiles_with_gaps(scene, choices.tile_size)) if has_work else []
        if self.tiles and (budget := self.first_job().config.as_json().get("time_budget")):
            self._settings["time_budget"] = budget / len(self.tiles)
        self.failure: Result | None = None
        self._keys: list[str] = []
        self.kinds: list[Kind] = []
        for job in map(self.job, self.tiles):
            identity = (
                job.method,
                job.config.as_json(),
                job.seed,
                job.observation.outside,
                scene.noisy,
            )
            self._keys.append(digest(job.observation.digest, *identity))
            self.kinds.append(find_method(job.method).kind(job))
            check_memory(self.kinds[-1])

    def job(self, tile: Tile) -> Job[Any]:
        data, known, gaps, _ = self.scene.patch(tile.context)
        outside = None if self.scene.outside is None else ~(known | gaps)
        seen = Observation.of(data, known, outside, self.scene.noisy)
        method, preset, seed = self._choices.method, self._choices.preset, self._choices.seed
        return plan_job(seen, method, preset, self._settings, seed)

    def remarks(self) -> Iterator[str]:
        """What will be done, for the user to check."""
        scene = self.scene
        if scene.outside is not None:
            yield f"{scene.outside.mean():.1%} is outside the scene and is left alone."
        if not self.tiles:
            yield "there is nothing to fill, so it is copied as it is."
            return
        job = self.first_job()
        how = [f"method {job.method}", f"preset {job.preset}"]
        if job.preset != self._choices.preset:
            how[-1] += f" (it has no '{self._choices.preset}')"
        if guide := find_method(job.method).guide(job):
            bands = (str(scene.active_bands[band - 1] + 1) for band in job.config.guide_bands)
            how += [f"backbone {guide.request.backbone}", f"guide bands {','.join(bands)}"]
        if len(self.tiles) > 1:
            how.append(f"{len(self.tiles)} tiles")
        if scene.noisy:
            how.append("denoising the observed entries")
        amount = f"{scene.share_to_fill:.1%} ({scene.census.gaps:,} entries)"
        yield f"filling {amount}: {', '.join(how)}."
        if warning := scene.warning():
            yield f"warning: {warning}"

    def pending(self) -> Iterator[int]:
        """The indices of the tiles that are still to fit."""
        if self.failure is None:
            yield from (index for index, key in enumerate(self._keys) if key not in self.store)

    def record(self, index: int, result: Result) -> None:
        if result.image is None:
            self.failure = result
        else:
            restored = RestoredTile(result.image, result.history, result.parameters, result.seconds)
            if result.uncertainty is not None:
                restored = restored._replace(
                    tuning=json.dumps(result.tuning), deviations=result.uncertainty
                )
            self.store[self._keys[index]] = restored

    def mosaic(self) -> Mosaic:
        return Mosaic(self.scene, self.tiles, lambda index: self.store[self._keys[index]].image)

    def error_mosaic(self) -> ErrorMosaic:
        return ErrorMosaic(
            self.scene, self.tiles, lambda index: self.store[self._keys[index]].deviations
        )

    def error(self) -> ErrorEstimate | None:
        """On the gaps, if the fits tuned themselves."""
        if not (self._keys and self.store[self._keys[0]].deviations.size):
            return None
        scene, deviations = self.scene, self.error_mosaic()
        areas = list(strips(scene.shape))
        peak = max(
            default_peak(np.where(patch.known, patch.data, 0)) for patch in map(scene.patch, areas)
        )
        return error_estimate(
            ((deviations.of_active_bands(area), scene.patch(area).gaps) for area in areas), peak
        )

    def result(self, image: Image) -> Result:
        """With the tiles' mean history, their total size and time, and the first's config."""
        summaries = [self.store[key][1:5] for key in self._keys]
        histories, parameters, seconds, tunings = (
            zip(*summaries, strict=True) if summaries else [()] * 4
        )
        steps = min(map(len, histories), default=0)
        total = sum((history[:steps] for history in histories), np.zeros(steps, np.float32))
        job = self.first_job()
        return replace(
            result_for(job, image, total / max(1, len(histories)), sum(parameters), sum(seconds)),
            error=self.error(),
            uncertainty=whole(self.error_mosaic()) if self._choices.uncertainty else None,
            tuning=tuple(chosen for text in tunings for chosen in json.loads(text)),
        )

    def first_job(self) -> Job[Any]:
        everything = tuple(slice(0, size) for size in self.scene.shape)
        return self.job(self.tiles[0] if self.tiles else Tile(everything, everything))

    def _guide_bands(self) -> tuple[int, ...] | None:
        """Counted among the restored bands, which are all that a job sees."""
        from pltd_jax.methods.pltd.config import PltdConfig

        active = self.scene.active_bands
        if (asked := self._choices.settings.get("guide_bands")) is None:
            return self.scene.rgb if self.scene.wavelengths else None
        bands = PltdConfig.parse("guide_bands", asked)
        if not all(band - 1 in active for band in bands):
            raise InputError(
                f"guide bands {bands} must be among the {len(active)} that are restored."
            )
        return tuple(active.index(band - 1) + 1 for band in bands)
