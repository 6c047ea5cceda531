"""What the classical iterations share: the penalty's schedule, the loss and the stopping tests."""

from dataclasses import dataclass
from typing import Annotated

import jax.numpy as jnp
import pydantic
from jaxtyping import Array, Bool, Int

from pltd_jax.config import IterativeConfig, Positive, Weight
from pltd_jax.fitting.algorithm import Sample, Scalar
from pltd_jax.methods.classical.tensors import AnyOrder
from pltd_jax.observation import Observation

Growth = Annotated[float, pydantic.Field(ge=1, allow_inf_nan=False)]
Index = Int[Array, ""]


@dataclass(frozen=True, kw_only=True)
class AdmmConfig(IterativeConfig):
    penalty: Positive  # of the augmented Lagrangian, at the first step
    growth: Growth = 1.1  # of the penalty, at each step
    largest_penalty: Positive = 1e10
    tolerance: Weight  # of the method's stopping test

    def penalty_at(self, index: Index) -> Scalar:
        return jnp.minimum(self.penalty * self.growth**index, self.largest_penalty)


def paste(estimate: AnyOrder, sample: Sample) -> AnyOrder:
    return jnp.where(sample.observed, sample.values, estimate)


def misfit(estimate: AnyOrder, sample: Sample) -> Scalar:
    """The mean squared error per observed entry."""
    return jnp.mean((estimate - sample.values) ** 2, where=sample.observed)


def all_within(tolerance: float, *errors: AnyOrder) -> Bool[Array, ""]:
    return jnp.stack([jnp.abs(error).max() for error in errors]).max() <= tolerance


def is_near(new: AnyOrder, old: AnyOrder, tolerance: Scalar | float) -> Bool[Array, ""]:
    """Whether the change is at most this share of the old norm."""
    return jnp.sum((new - old) ** 2) <= tolerance**2 * jnp.sum(old**2)


def is_colour(observation: Observation) -> bool:
    """Whether the authors' settings for colour apply, rather than those for spectral data."""
    return observation.shape[2] <= 4
