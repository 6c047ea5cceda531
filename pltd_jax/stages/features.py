"""The stage that gives a fit its tokens."""

from dataclasses import dataclass

import numpy as np

from feature_export.cache import Request, Tokens, digest
from feature_export.client import Guide, tokens_for
from pltd_jax.data.shapes import Cube
from pltd_jax.errors import refusing_backbones, require
from pltd_jax.methods.base import FeatureSettings
from pltd_jax.methods.gaussian import Gaussian
from pltd_jax.methods.linear import Linear
from pltd_jax.plugins import Plugin
from pltd_jax.stages.task import Stage, Task, Work

# Part of the cache key. Raise it when the scaling or a fill changes what a guide looks like.
GUIDE_VERSION = 1


@dataclass(frozen=True)
class Features(Stage):
    settings: FeatureSettings

    def guides(self, task: Task) -> list[Guide]:
        settings = self.settings
        if isinstance(settings.backbone, Plugin):
            return []
        source = digest(GUIDE_VERSION, task.digest, settings.fill, settings.guide_bands)
        request = Request(settings.backbone, settings.stride, source)
        return [Guide(request, lambda: self._guide(task))]

    def work(self, task: Task) -> Work[None]:
        settings, seconds, tokens = self.settings, task.seconds, self.tokens(task)
        if settings.random_tokens:
            tokens = np.random.default_rng(task.seed).standard_normal(tokens.shape, np.float32)
        if settings.token_deviation is not None:
            tokens = tokens - tokens.mean(axis=(0, 1))
            tokens *= settings.token_deviation / (tokens.std() or 1)
        task.tokens, task.seconds = tokens, seconds
        yield from ()

    def tokens(self, task: Task) -> Tokens:
        if not isinstance(own := self.settings.backbone, Plugin):
            with refusing_backbones():
                return tokens_for(self.guides(task)[0], task.workspace.cache)

        def compute() -> Tokens:
            given = self._filled(task).copy(), task.observation.observed.copy()
            tokens = np.asarray(own.code(*given))
            shaped = tokens.ndim == 3 and tokens.size and tokens.dtype.kind in "biuf"
            require(
                shaped and np.isfinite(tokens).all(),
                f"backbone '{own.name}' returned {tokens.dtype} of shape {tokens.shape}; "
                "it must return finite numbers, rows x columns x width.",
            )
            return tokens.astype(np.float32)

        return task.once((own, self.settings.fill), compute)

    def _filled(self, task: Task) -> Cube:
        return task.fill({"linear": Linear, "gaussian": Gaussian}[self.settings.fill]())

    def _guide(self, task: Task) -> Cube:
        """Of the live bands, the nearest to each guide band, in a middle frame or a clear date."""
        seen = task.observation
        frames, live = (*seen.data.shape, 1, 1)[3], np.flatnonzero(seen.live_bands)
        middle = frames // 2
        if seen.times is not None:
            frames, live = seen.frames.max() + 1, seen.bands * (seen.frames.max() + 1) + seen.frames
            middle = seen.frames[seen.observed.sum(axis=(0, 1)).argmax()]
        aims = ((band - 1) * frames + middle for band in self.settings.guide_bands)
        return np.clip(self._filled(task)[..., [np.abs(live - aim).argmin() for aim in aims]], 0, 1)
