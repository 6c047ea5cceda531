"""What TRLRF and FCTN share: they fit a tensor network, and take video as a tensor of order 4."""

import math
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from pltd_jax.core import Problem, State
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import Survey
from pltd_jax.methods.classical.iteration import Classical
from pltd_jax.ops.tensors import Tensor

# The authors tune their ranks for each image. By default a network has about this many parameters
# for each entry of the data, which a sampling rate of 10 % can determine.
PARAMETERS_PER_ENTRY = 0.04


class Factored(Classical):
    def estimate(self, state: State, problem: Problem) -> Tensor:
        return state.params.image.reshape(*problem.values.shape[:2], -1)[..., _live(problem)]

    def extra(self, observation: Observation, seed: int) -> Bool[np.ndarray, "*rest"]:
        """Which bands of the full tensor the problem holds."""
        if observation.data.ndim < 4:
            return np.ones(observation.shape[2], bool)
        return observation.live_bands.reshape(observation.data.shape[2:])

    def traced_extra(self, problem: Problem, shape: tuple[int, ...], key: object) -> Array:
        return jnp.ones(shape[2:], bool)


def full_shape(survey: Survey) -> tuple[int, ...]:
    return survey.data_shape if len(survey.data_shape) == 4 else survey.shape


def parameter_budget(survey: Survey) -> float:
    return PARAMETERS_PER_ENTRY * math.prod(full_shape(survey))


def full_order(problem: Problem) -> Problem:
    """With colours and frames on axes of their own. Bands that were left out return as gaps."""

    def spread(cube: Array) -> Array:
        plane = cube.shape[:2]
        bands = jnp.zeros((*plane, problem.extra.size), cube.dtype)
        return bands.at[..., _live(problem)].set(cube).reshape(plane + problem.extra.shape)

    return replace(problem, values=spread(problem.values), observed=spread(problem.observed))


def _live(problem: Problem) -> Int[Array, " bands"] | slice:
    bands = problem.values.shape[2]
    return (
        slice(None) if bands == problem.extra.size else jnp.flatnonzero(problem.extra, size=bands)
    )
