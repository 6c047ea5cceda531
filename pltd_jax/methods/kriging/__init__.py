"""Kriging with a covariance that is learned from the data: in space, between bands and in time."""

from dataclasses import dataclass

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.methods.base import Fill


@dataclass(frozen=True, kw_only=True)
class Kriging(Fill):
    @classmethod
    def configure(cls, observation: Observation, preset: str) -> "Kriging":
        return cls(checked=True)

    def fill(self, observation: Observation) -> Cube:
        """Without the part that held-out entries teach, which `stages/kriging.py` adds."""
        from pltd_jax.methods.kriging.stationary import stationary_fill

        return stationary_fill(observation, {}, 0, 0).mean[..., : observation.shape[2]]
