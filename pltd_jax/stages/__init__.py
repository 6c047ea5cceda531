"""A recipe is named stages. `paper` is features and a fit; `fast` adds the three after them."""

from typing import cast

from pltd_jax.methods.base import Fill, Iterative, Method
from pltd_jax.stages.features import Features
from pltd_jax.stages.fills import Blend, CoarseFill, Residual
from pltd_jax.stages.fit import Fitting
from pltd_jax.stages.patches import Patches
from pltd_jax.stages.task import Recipe
from pltd_jax.stages.tune import Tune


def recipe_for(config: Method) -> Recipe:
    """Each stage gets its own settings alone, so fits share a program whatever surrounds them."""
    own, features = config.alone(), config.features()
    recipe: Recipe = {
        **({"features": Features(features)} if features else {}),
        "fit": CoarseFill(own) if isinstance(own, Fill) else Fitting((cast(Iterative, own),)),
        "residual": Residual(config.fill_residual),
        "blend": Blend(config.fill_share),
        "patches": Patches(config.patch_rounds),
    }
    return {"tune": Tune(recipe, config.time_budget)} if config.tuned else recipe
