"""What a search tries."""

import dataclasses

from pltd_jax.methods.base import Job
from pltd_jax.methods.pltd.best.holdout import held_out
from pltd_jax.methods.pltd.config import PltdConfig

# Of the edge prior and the band prior. Weaker ones would lead early, and overfit later.
PRIOR_FACTORS = (1, 1), (4, 1), (4, 4)


def trial_of(job: Job[PltdConfig]) -> Job[PltdConfig]:
    """The job without its held-out entries, which its fill and features then lack too."""
    seen = job.observation
    return dataclasses.replace(job, observation=seen.without(held_out(seen, job.seed)))


def configs_to_try(job: Job[PltdConfig]) -> list[PltdConfig]:
    """Plain fits that differ in floats alone, so that they share a compiled step."""
    config = dataclasses.replace(
        job.config,
        tuned=False,
        time_budget=None,
        fill_share=0.0,
        patch_rounds=0,
        fill_residual=job.config.fill_residual and not job.observation.noisy,
    )
    scaled = (
        dataclasses.replace(
            config,
            edge_weight=config.edge_weight and edge * config.edge_weight,
            band_weight=config.band_weight and band * config.band_weight,
        )
        for edge, band in PRIOR_FACTORS
    )
    return list(dict.fromkeys(scaled))
