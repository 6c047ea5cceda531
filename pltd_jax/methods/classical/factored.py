"""What TRLRF and FCTN share: they fit a tensor network, and take video as a tensor of order 4."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from feature_export.cache import FeatureCache
from pltd_jax.fitting.algorithm import Sample, Tensor
from pltd_jax.methods.base import Iterative, IterativeT, Job
from pltd_jax.methods.classical.tensors import AnyOrder
from pltd_jax.observation import Observation

# The authors tune their ranks for each image. By default a network has about this many parameters
# for each entry of the data, which a sampling rate of 10 % can determine.
PARAMETERS_PER_ENTRY = 0.04


class Factored(Iterative[IterativeT]):
    def extra(self, job: Job[IterativeT], cache: FeatureCache) -> Bool[np.ndarray, "*rest"]:
        """Which bands of the full tensor the sample holds."""
        shape = full_shape(job.observation)
        if len(shape) == 3:
            return np.ones(shape[2], bool)
        return job.observation.live_bands.reshape(shape[2:])


def full_shape(observation: Observation) -> tuple[int, ...]:
    return observation.data.shape if observation.data.ndim == 4 else observation.shape


def parameter_budget(observation: Observation) -> float:
    return PARAMETERS_PER_ENTRY * math.prod(full_shape(observation))


def full_order(sample: Sample) -> Sample:
    """With colours and frames on axes of their own. Bands that were left out return as gaps."""

    def spread(cube: Array) -> Array:
        plane = cube.shape[:2]
        bands = jnp.zeros((*plane, sample.extra.size), cube.dtype)
        return bands.at[..., _live(sample)].set(cube).reshape(plane + sample.extra.shape)

    return sample._replace(values=spread(sample.values), observed=spread(sample.observed))


def as_cube(tensor: AnyOrder, sample: Sample) -> Tensor:
    return tensor.reshape(*tensor.shape[:2], -1)[..., _live(sample)]


def _live(sample: Sample) -> Int[Array, " bands"] | slice:
    bands = sample.values.shape[2]
    return slice(None) if bands == sample.extra.size else jnp.flatnonzero(sample.extra, size=bands)
