"""Pre-trained low-rank tensor decomposition (Fu, Han, Huang, Zhao and Meng, arXiv 2609.12843)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from feature_export.cache import FeatureCache, Tokens
from pltd_jax.colour import band_count
from pltd_jax.errors import InputError
from pltd_jax.fitting.batching import Kind
from pltd_jax.fitting.run import Run
from pltd_jax.latents import Guide, tokens_for
from pltd_jax.methods.base import Iterative, Job
from pltd_jax.methods.gaussian import Gaussian, smooth_fill
from pltd_jax.methods.pltd import presets
from pltd_jax.methods.pltd.best.candidates import trial_of
from pltd_jax.methods.pltd.best.run import TunedRun
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.methods.pltd.guide import guide_for
from pltd_jax.methods.pltd.patches.refining import Evidence, refined
from pltd_jax.methods.pltd.patches.sizes import usual_patching
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube

if TYPE_CHECKING:
    from pltd_jax.fitting.descent import Descent


class Pltd(Iterative[PltdConfig]):
    config_type = PltdConfig
    presets = ("paper", "fast", "best")

    def configure(self, observation: Observation, preset: str) -> PltdConfig:
        return getattr(presets, preset)(observation)

    def check(self, job: Job[PltdConfig]) -> None:
        bands = band_count(job.observation.data.shape)
        if max(job.config.guide_bands) > bands:
            raise InputError(
                f"guide_bands is {job.config.guide_bands}, but there are {bands} bands."
            )

    def guide(self, job: Job[PltdConfig]) -> Guide | None:
        return None if job.config.latent == "low_rank" else guide_for(job.observation, job.config)

    def guides(self, job: Job[PltdConfig]) -> list[Guide]:
        return super().guides(job) + (super().guides(trial_of(job)) if job.config.tuned else [])

    def kind(self, job: Job[PltdConfig]) -> Kind:
        """A tuned job is a batch of candidates in itself."""
        return super().kind(job)._replace(batched=not job.config.tuned)

    def begin(self, jobs: Sequence[Job[PltdConfig]], width: int, cache: FeatureCache) -> Run:
        return TunedRun(jobs, cache) if jobs[0].config.tuned else super().begin(jobs, width, cache)

    def extra(self, job: Job[PltdConfig], cache: FeatureCache) -> Tokens | None:
        if (guide := self.guide(job)) is None:
            return None
        tokens = tokens_for(guide, cache)
        if job.config.random_tokens:
            tokens = np.random.default_rng(job.seed).standard_normal(tokens.shape, np.float32)
        if job.config.token_deviation is None:
            return tokens
        centred = tokens - tokens.mean(axis=(0, 1))
        return centred * (job.config.token_deviation / (centred.std() or 1))

    def finish(self, job: Job[PltdConfig], estimate: Cube) -> Cube:
        config, seen = job.config, job.observation
        if config.tuned:
            return estimate
        if config.fill_residual:
            estimate = estimate + smooth_fill(seen.values - estimate, seen.observed)
        if config.fill_share:
            estimate = estimate + config.fill_share * (Gaussian().fill(seen) - estimate)
        for shift in range(config.patch_rounds):
            evidence = Evidence(seen.values, seen.observed)
            estimate = refined(estimate, evidence, usual_patching(seen), shift)
        return estimate

    def algorithm(self) -> "type[Descent]":
        from pltd_jax.methods.pltd.model import PltdDescent

        return PltdDescent

    def floats_per_pixel(self, config: PltdConfig, bands: int) -> int:
        maps = {"block_term": config.terms, "slice_wise": 384}.get(config.low_rank, 150)
        return (8 if config.transform == "conv" else 3) * sum(config.widths) + 12 * (bands + maps)
