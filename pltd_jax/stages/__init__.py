"""A recipe is named stages.

`paper` is features and a fit, and `fast` adds the three after them. Under clouds and stripes `fast`
starts with kriging instead, and the others go on top where a trial shows that they gain.
"""

from typing import cast

from pltd_jax.methods.base import Fill, Iterative, Method
from pltd_jax.methods.kriging import Kriging
from pltd_jax.stages.features import Features
from pltd_jax.stages.fills import Blend, CoarseFill, Residual
from pltd_jax.stages.fit import Fitting
from pltd_jax.stages.kriging import Krige
from pltd_jax.stages.on_top import OnTop
from pltd_jax.stages.patches import Patches
from pltd_jax.stages.task import Recipe
from pltd_jax.stages.tune import Tune


def recipe_for(config: Method, pilot: bool = False) -> Recipe:
    """Each stage gets its own settings alone, so fits share a program whatever surrounds them.

    A `pilot` only learns, for the tiles of its scene.
    """
    own, features = config.alone(), config.features()
    errors = config.tuned or config.error_bars
    recipe: Recipe = {
        **({"features": Features(features)} if features else {}),
        "fit": CoarseFill(own) if isinstance(own, Fill) else Fitting((cast(Iterative, own),)),
        "residual": Residual(config.fill_residual),
    }
    if not config.checked:
        recipe["blend"] = Blend(config.fill_share)
    elif isinstance(own, Kriging):
        recipe = {"fit": Krige(errors, pilot)}
    else:
        scout = Patches(1) if config.scouted else None
        on_top = OnTop(recipe, config.least_gain, config.tuned, scout)
        recipe = {"kriging": Krige(errors, pilot), "on top": on_top}
    least_gain = None if config.tuned else config.least_gain
    recipe["patches"] = Patches(config.patch_rounds, (), least_gain, config.first_patches)
    chooses = config.tuned or config.checked
    if not (chooses or errors):
        return recipe
    return {"tune": Tune(recipe, config.time_budget, chooses, errors, pilot)}
