"""Each method's and preset's score on a small seeded problem."""

import numpy as np
import pytest

from pltd_jax import draw_mask, restore, score
from pltd_jax.methods import METHODS

pytestmark = pytest.mark.usefixtures("warm_exports")

# In dB. A loss of 2 % in error is 0.17. Processors round differently, and a fit amplifies that.
LOSS, GAIN = 0.15, 0.3
FIT_ALONE = {"fill_residual": False, "fill_share": 0, "patch_rounds": 0}
# Random tokens are the same under every version of torch.
PLTD = {"method": "pltd", "random_tokens": True}
PINS = {
    "linear": (24.2, {}),
    "gaussian": (30.87, {}),
    "gaussian, with patches": (32.04, {"method": "gaussian", "patch_rounds": 6}),
    "linear, with the blend": (28.15, {"method": "linear", "fill_share": 0.5}),
    "hlrtf, with its residual": (
        23.14,
        {"method": "hlrtf", "expand": 2, "steps": 300, "fill_residual": True},
    ),
    "kriging": (30.87, {}),
    "kriging, in holes": (28.3, {"method": "kriging", "mask": ("holes", 0.8)}),
    "kriging, in stripes": (21.46, {"method": "kriging", "mask": ("stripes", 0.5)}),
    "dtr": (20.09, {"width": 4, "steps": 80, "learning_rate": 0.003}),
    "hlrtf": (22.63, {"expand": 2, "steps": 300}),
    "s2ntnn": (26.79, {"expand": 2, "steps": 300, "learning_rate": 0.01}),
    "tnn": (25.33, {}),
    "ftnn": (27.05, {}),
    "trlrf": (19.29, {}),
    "fctn": (24.5, {}),
    "mttd": (28.01, {}),
    "tctv": (27.74, {}),
    "fast": (32.24, {**PLTD, "steps": 100}),
    "fast, its fit alone": (31.74, {**PLTD, "steps": 100, **FIT_ALONE}),
    "fast, without patches": (31.83, {**PLTD, "steps": 100, "patch_rounds": 0}),
    "fast, in stripes": (21.28, {**PLTD, "steps": 100, "mask": ("stripes", 0.5)}),
    "best": (32.33, {**PLTD, "preset": "best", "steps": 100}),
    "paper": (21.14, {**PLTD, "preset": "paper", "steps": 100, "widths": "24x12"}),
}


def measured(name, photo, backbone):
    settings = {"method": name, "preset": "fast", **PINS[name][1]}
    choices = {key: settings.pop(key) for key in ("method", "preset")}
    clean = photo[:19, :22].astype(np.float32) / 255
    pattern, rate = settings.pop("mask", ("random", 0.5))
    observed = draw_mask(pattern, clean.shape, rate)
    result = restore(clean, observed, backbone=backbone, settings=settings, **choices)
    return score(clean, result.image).psnr


@pytest.mark.parametrize("name", PINS)
def test_the_score_holds(name, photo, backbone):
    assert -LOSS < measured(name, photo, backbone) - PINS[name][0] < GAIN


def test_every_method_is_pinned():
    assert set(METHODS) - set(PINS) == {"pltd"}
