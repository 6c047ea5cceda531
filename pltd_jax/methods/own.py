"""A user's own method: a function, a Flax module or a solver."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.data.survey import Survey
from pltd_jax.errors import require
from pltd_jax.methods.base import FeatureSettings, Fill, Iterative, Method
from pltd_jax.methods.config import Positive
from pltd_jax.methods.descending import Descending
from pltd_jax.plugins import Plugin


@functools.lru_cache(maxsize=32)
def own_method(plugin: Plugin) -> type[Method]:
    code = plugin.code
    base = OwnSolver if hasattr(code, "step") else OwnNetwork if hasattr(code, "init") else OwnFill
    return type(base.__name__, (base,), {"plugin": plugin, "presets": ("fast",), "inverts": True})


class OwnFill(Fill):
    plugin: ClassVar[Plugin]

    def fill(self, observation: Observation) -> Cube:
        given = observation.values.copy(), observation.observed.copy()
        filled = np.asarray(self.plugin.code(*given))
        require(
            filled.shape == observation.shape and filled.dtype.kind == "f",
            f"method '{self.plugin.name}' returned {filled.dtype} of shape {filled.shape}; "
            f"it must return floats of the values' shape, {observation.shape}.",
        )
        return filled.astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class OwnSolver(FeatureSettings, Iterative):
    """It has tokens if a backbone is named."""

    plugin: ClassVar[Plugin]

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        return cls(steps=300, fill="gaussian", guide_bands=survey.guide_bands)

    def solver(self, platform: str) -> Any:
        return self.plugin.code


@dataclass(frozen=True, kw_only=True)
class OwnNetwork(Descending, OwnSolver):
    learning_rate: Positive | None = 1e-2

    def network(self, platform: str) -> Any:
        return self.plugin.code
