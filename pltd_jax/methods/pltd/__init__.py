"""Pre-trained low-rank tensor decomposition (Fu, Han, Huang, Zhao and Meng, arXiv 2609.12843)."""

from typing import TYPE_CHECKING

from feature_export.cache import FeatureCache, Tokens
from pltd_jax.colour import band_count
from pltd_jax.errors import InputError
from pltd_jax.latents import Guide, tokens_for
from pltd_jax.methods.base import Iterative, Job
from pltd_jax.methods.gaussian import Gaussian, smooth_fill
from pltd_jax.methods.pltd import presets
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.methods.pltd.guide import guide_for
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube

if TYPE_CHECKING:
    from pltd_jax.fitting.descent import Descent


class Pltd(Iterative[PltdConfig]):
    config_type = PltdConfig
    presets = ("paper", "fast")

    def configure(self, observation: Observation, preset: str) -> PltdConfig:
        return {"paper": presets.paper, "fast": presets.fast}[preset](observation)

    def check(self, job: Job[PltdConfig]) -> None:
        bands = band_count(job.observation.data.shape)
        if max(job.config.guide_bands) > bands:
            raise InputError(
                f"guide_bands is {job.config.guide_bands}, but there are {bands} bands."
            )

    def guide(self, job: Job[PltdConfig]) -> Guide | None:
        return None if job.config.latent == "low_rank" else guide_for(job.observation, job.config)

    def extra(self, job: Job[PltdConfig], cache: FeatureCache) -> Tokens | None:
        if (guide := self.guide(job)) is None:
            return None
        tokens = tokens_for(guide, cache)
        if job.config.token_deviation is None:
            return tokens
        centred = tokens - tokens.mean(axis=(0, 1))
        return centred * (job.config.token_deviation / (centred.std() or 1))

    def finish(self, job: Job[PltdConfig], estimate: Cube) -> Cube:
        config, seen = job.config, job.observation
        if config.fill_residual:
            estimate = estimate + smooth_fill(seen.values - estimate, seen.observed)
        if config.fill_share:
            estimate = estimate + config.fill_share * (Gaussian().fill(seen) - estimate)
        return estimate

    def algorithm(self) -> "type[Descent]":
        from pltd_jax.methods.pltd.model import PltdDescent

        return PltdDescent

    def floats_per_pixel(self, config: PltdConfig, bands: int) -> int:
        maps = {"block_term": config.terms, "slice_wise": 384}.get(config.low_rank, 150)
        return (8 if config.transform == "conv" else 3) * sum(config.widths) + 12 * (bands + maps)
