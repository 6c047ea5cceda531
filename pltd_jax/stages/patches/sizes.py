"""Which patches suit an observation."""

import math

import numpy as np

from pltd_jax.data.gap_shapes import company
from pltd_jax.data.observation import Observation
from pltd_jax.stages.patches.refining import bands_per_pass
from pltd_jax.stages.patches.styles import SPECTRAL_STYLE, Patching, Style

LONGEST_SIDE = 16


def patchings_for(observation: Observation) -> list[Patching]:
    """The usual patching, between a smaller and a larger one that are turned."""
    sides = (_side(observation, factor) for factor in (0.75, 1, 1.3))
    return list(dict.fromkeys(map(Patching, sides, (True, False, True))))


def usual_patching(observation: Observation) -> Patching:
    return Patching(_side(observation, 1), turned=False)


def style_for(observation: Observation) -> Style:
    return Style() if observation.shape[2] <= 3 else SPECTRAL_STYLE


def _side(observation: Observation, factor: float) -> int:
    """At a factor of 1, a patch holds a few dozen observed entries."""
    height, width, all_bands = observation.shape
    bands, rate = bands_per_pass(observation.observed), observation.observed.mean()
    side = math.sqrt(18 * (bands / 3) ** 0.35 / (bands * rate))
    if company(observation) < 0.25 * all_bands * rate:
        # Whole pixels are missing, so a patch must reach across them.
        side = max(side, min(8, math.sqrt(160 / (bands * rate))))
    side = float(np.clip(side, 3, LONGEST_SIDE / 1.3))
    return min(round(factor * side), height, width)
