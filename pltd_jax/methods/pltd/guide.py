"""The three-band picture that the backbone sees."""

import numpy as np

from feature_export.cache import Request, digest
from pltd_jax.latents import Guide
from pltd_jax.methods.gaussian import Gaussian
from pltd_jax.methods.linear import Linear
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube

# Part of the cache key. Raise it when the scaling or a fill changes what a guide looks like.
GUIDE_VERSION = 1


def guide_for(observation: Observation, config: PltdConfig) -> Guide:
    def draw() -> Cube:
        filled = {"linear": Linear, "gaussian": Gaussian}[config.fill]().fill(observation)
        return np.clip(filled[..., _positions(observation, config.guide_bands)], 0, 1)

    source = digest(GUIDE_VERSION, observation.digest, config.fill, config.guide_bands)
    return Guide(Request(config.backbone, config.stride, source), draw)


def _positions(observation: Observation, guide_bands: tuple[int, int, int]) -> list[int]:
    """Among the live bands: the nearest to each guide band, in the middle frame of a video."""
    frames = observation.data.shape[3] if observation.data.ndim == 4 else 1
    live = np.flatnonzero(observation.live_bands)
    return [
        int(np.abs(live - ((band - 1) * frames + frames // 2)).argmin()) for band in guide_bands
    ]
