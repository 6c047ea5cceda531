"""The stage that gives a fit its tokens."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feature_export.cache import Request, Tokens, digest
from feature_export.client import Guide, tokens_for
from pltd_jax.data.shapes import Cube
from pltd_jax.errors import refusing_backbones, require
from pltd_jax.methods.base import FeatureSettings
from pltd_jax.methods.fills import Gaussian
from pltd_jax.methods.linear import Linear
from pltd_jax.plugins import Plugin
from pltd_jax.recipes.stage import Estimate, Stage
from pltd_jax.recipes.task import Task, Work, at_once

# Part of the cache key. Raise it when the scaling or a fill changes what a guide looks like.
GUIDE_VERSION = 1


@dataclass(frozen=True)
class Features(Stage):
    name = "features"
    config: FeatureSettings

    def settings(self) -> dict[str, Any]:
        return self.config.departures()

    def guides(self, task: Task) -> list[Guide]:
        settings = self.config
        if isinstance(settings.backbone, Plugin):
            return []
        source = digest(GUIDE_VERSION, task.digest, settings.fill, settings.guide_bands)
        request = Request(settings.backbone, settings.stride, source)
        return [Guide(request, lambda: self._guide(task))]

    def apply(self, task: Task, estimate: Estimate) -> Work[Estimate]:
        settings, seconds, tokens = self.config, task.seconds, self.tokens(task)
        if settings.random_tokens:
            tokens = np.random.default_rng(task.seed).standard_normal(tokens.shape, np.float32)
        if settings.token_deviation is not None:
            tokens = tokens - tokens.mean(axis=(0, 1))
            tokens *= settings.token_deviation / (tokens.std() or 1)
        task.seconds = seconds
        yield from ()
        return estimate._replace(tokens=tokens)

    def tokens(self, task: Task) -> Tokens:
        if not isinstance(own := self.config.backbone, Plugin):
            with refusing_backbones():
                return tokens_for(self.guides(task)[0], task.workspace.cache)

        def compute() -> Work[Tokens]:
            filled = yield from self._filled(task)
            tokens = np.asarray(own.code(filled.copy(), task.observation.observed.copy()))
            shaped = tokens.ndim == 3 and tokens.size and tokens.dtype.kind in "biuf"
            require(
                shaped and np.isfinite(tokens).all(),
                f"backbone '{own.name}' returned {tokens.dtype} of shape {tokens.shape}; "
                "it must return finite numbers, rows x columns x width.",
            )
            return tokens.astype(np.float32)

        return at_once(task.once((own, self.config.fill), compute()))

    def _filled(self, task: Task) -> Work[Cube]:
        return task.fill({"linear": Linear, "gaussian": Gaussian}[self.config.fill]())

    def _guide(self, task: Task) -> Cube:
        """Of the live bands, the nearest to each guide band, in a middle frame or a clear date."""
        seen = task.observation
        frames, live = (*seen.data.shape, 1, 1)[3], np.flatnonzero(seen.live_bands)
        middle = frames // 2
        if seen.times is not None:
            frames, live = seen.frames.max() + 1, seen.bands * (seen.frames.max() + 1) + seen.frames
            middle = seen.frames[seen.observed.sum(axis=(0, 1)).argmax()]
        aims = ((band - 1) * frames + middle for band in self.config.guide_bands)
        return np.clip(
            at_once(self._filled(task))[..., [np.abs(live - aim).argmin() for aim in aims]], 0, 1
        )
