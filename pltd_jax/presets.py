"""The numbers of the `fast` preset, which `restore` and `core.complete` share.

They need no JAX, and with `xp=jax.numpy` they follow a traced mask. docs/model.md explains each.
"""

import math
from typing import Any

import numpy as np

BANDS_AT_ONCE = 36
COMPONENTS = 6  # of many bands, that stand for them where whole pixels are missing
LONGEST_SIDE = 16
USUAL_ROUNDS = 3  # of patches; so many nearly always gain
LEAST_DATES = 4  # to tell a missed cloud by
MOST_SCATTERED = 0.35  # the share of scattered gaps up to which kriging learns a spectrum


def patch_rounds(bands: int) -> int:
    """With few bands, rounds of patches gain as much as more steps of the fit, and sooner."""
    return 6 if bands <= 4 else USUAL_ROUNDS


def long_fit(
    shape: tuple[int, ...], beside: Any, clumping: Any = 1.0, xp: Any = np
) -> dict[str, Any]:
    """A narrow g, smooth factors and two priors. `Survey` defines `beside` and `clumping`."""
    height, width, bands = shape
    # The better a gap's own pixel explains it, the less the priors have to.
    need = xp.minimum(1.0, 0.3 / xp.maximum(beside, 1e-6))
    few = min(1.0, 3 / bands)
    # Many bands explain a gap outright. Three never do, so their priors fade more slowly.
    prior = need ** (1.7 - 1.2 * few**2)
    # Deep in a hole nothing but the edge prior holds the fit.
    wide = min(10.0, max(1.0, clumping / 1.4) ** 2.5)
    return {
        "steps": 300 if bands <= 4 else 500,
        "learning_rate": 5e-3,
        "beta2": 0.99,
        "clip": 2.0,
        "token_deviation": 0.3,
        "rank": min(height, width, 96),
        "terms": 4,
        "smoothness": xp.clip(1.8 * need**0.25, 1.0, 1.5),
        "transform": "conv_ends",
        "widths": (min(64, 8 * round(3 * few**-0.3)),) * 3,
        "spectral_rank": 16 if bands > 16 else None,
        "centred": True,
        "edge_weight": 1e-3 * few**0.8 * prior * wide,
        "edge_floor": 1e-4 * few * wide**1.5,
        "band_weight": 7e-4 * prior,
        "band_floor": 3e-5 * few,
        "fill_residual": True,
        # The two err differently, and the denser the samples, the more the linear one is worth.
        "fill_share": xp.minimum(0.55, 0.05 + beside / max(1, bands - 1)) * (beside > 0),
        "patch_rounds": 2,
    }


def for_scattered_gaps(
    fit: dict[str, Any], bands: int, short: bool, xp: Any = np
) -> dict[str, Any]:
    """The changes to `long_fit` where no kriging comes before it."""
    if bands > 4:
        return {"patch_rounds": patch_rounds(bands)}
    changes = {"fill_residual": False, "fill_share": xp.minimum(0.15, fit["fill_share"])}
    shorter = {"transform": "conv_first", "terms": 8, "steps": 120, "learning_rate": 0.015}
    return changes | (shorter | {"patch_rounds": patch_rounds(bands)} if short else {})


def through_an_operator(fit: dict[str, Any], variance: float) -> dict[str, Any]:
    """The changes to `long_fit`. The priors grow with the noise, and no stage follows the fit."""
    priors = {name: fit[name] * 130 * variance for name in ("edge_weight", "band_weight")}
    return priors | {"fill_residual": False, "fill_share": 0.0, "patch_rounds": 0}


def bands_per_pass(bands: int, components: bool) -> int:
    if components:
        return min(bands, COMPONENTS)
    return math.ceil(bands / math.ceil(bands / BANDS_AT_ONCE))


def enough_entries(bands: int) -> float:
    """The observed entries that a patch of so many bands should hold."""
    return 18 * (bands / 3) ** 0.35


def ideal_side(bands: int, rate: Any, whole_pixels: bool, xp: Any = np) -> Any:
    """For the bands of a pass. Where whole pixels are missing, a patch must reach across them."""
    side = (enough_entries(bands) / (bands * rate)) ** 0.5
    if whole_pixels:
        side = xp.maximum(side, xp.minimum(8, (160 / (bands * rate)) ** 0.5))
    return xp.clip(side, 3, LONGEST_SIDE / 1.3)
