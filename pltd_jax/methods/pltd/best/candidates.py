"""What a search tries."""

import dataclasses
import math

import numpy as np

from pltd_jax.methods.base import Job
from pltd_jax.methods.pltd.best.holdout import held_out
from pltd_jax.methods.pltd.best.patches import Patching, bands_per_pass
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.methods.pltd.presets import company
from pltd_jax.observation import Observation

# Of the edge prior and the band prior. Weaker ones would lead early, and overfit later.
PRIOR_FACTORS = (1, 1), (4, 1), (4, 4)
LONGEST_SIDE = 16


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


def patchings_for(observation: Observation) -> list[Patching]:
    """Three sizes, around one that holds a few dozen observed entries."""
    height, width, all_bands = observation.shape
    bands, rate = bands_per_pass(observation.observed), observation.observed.mean()
    side = math.sqrt(18 * (bands / 3) ** 0.35 / (bands * rate))
    if company(observation) < 0.25 * all_bands * rate:
        # Whole pixels are missing, so a patch must reach across them.
        side = max(side, min(8, math.sqrt(160 / (bands * rate))))
    side = float(np.clip(side, 3, LONGEST_SIDE / 1.3))
    sides = (min(round(factor * side), height, width) for factor in (0.75, 1, 1.3))
    return list(dict.fromkeys(map(Patching, sides, (True, False, True))))
