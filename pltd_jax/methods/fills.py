"""The methods that the core computes without a fit. A recipe has a stage for each."""

from dataclasses import dataclass

from pltd_jax.data.survey import Survey
from pltd_jax.methods.base import Fill


class Gaussian(Fill):
    """`core.smooth_fill`."""


@dataclass(frozen=True, kw_only=True)
class Kriging(Fill):
    """`core.krige`."""

    revision = 2
    kriged = True

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> "Kriging":
        return cls(kriging=True)
