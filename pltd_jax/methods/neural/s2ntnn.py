"""Self-supervised nonlinear transform-based tensor nuclear norm.

Luo, Zhao, Jiang, Chang, Ng and Li, IEEE Transactions on Image Processing 31, 2022.
"""

import math
from dataclasses import dataclass
from typing import Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from pltd_jax.core import Problem, smooth_fill
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.data.survey import Survey
from pltd_jax.methods.config import Count, Weight
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.linear import Linear, interpolate
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.ops.convolution import Convolution, Maps
from pltd_jax.ops.tensors import Index, Scalar, Tensor

MIRRORED = 20  # entries added at each end of a plane, so that its hull covers it


@dataclass(frozen=True, kw_only=True)
class S2ntnn(Descending):
    revision = 2

    expand: Count  # transformed slices per band
    nuclear_weight: Weight

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        """On cubes, the authors' own settings fall short of the published scores."""
        config = cls.as_demonstrated(survey)
        if survey.shape[2] <= 4:
            return config
        adam = {"learning_rate": 3e-3, "schedule": "trapezoid", "beta2": 0.9}
        return config.changed({**adam, "steps": 3000, "nuclear_weight": 2e-6})

    @classmethod
    def as_demonstrated(cls, survey: Survey) -> Self:
        """The authors expand twice, and advise more for few bands: here, to 60 slices or more."""
        return cls(
            steps=7000,
            learning_rate=1e-3,
            data_term="per_entry",
            expand=max(2, math.ceil(60 / survey.shape[2])),
            nuclear_weight=2e-7,
        )

    def extra(self, observation: Observation, seed: int) -> Cube:
        return coarse_fill(observation)

    def traced_extra(self, problem: Problem, shape: tuple[int, ...], key: PRNGKeyArray) -> Tensor:
        """The smooth fill, since the authors' triangulation cannot be traced."""
        return smooth_fill(problem)

    def network(self, platform: str) -> nn.Module:
        return S2ntnnNetwork(self, Convolution(platform, 0, self.mixed_precision))

    def floats_per_pixel(self, bands: int) -> int:
        return (10 * self.expand + 10) * bands


class S2ntnnNetwork(nn.Module):
    """`problem.extra` is the coarse fill that the trained input starts from."""

    config: S2ntnn
    convolve: Convolution

    def penalty(self, image: Tensor, problem: Problem, index: Index, key: PRNGKeyArray) -> Scalar:
        [slices] = self.variables["intermediates"]["slices"]
        one_a_step = slices[index % len(slices)]
        return self.config.nuclear_weight * jnp.linalg.norm(one_a_step, "nuc")

    @nn.compact
    def __call__(self, problem: Problem) -> Tensor:
        bands, convolve = problem.values.shape[2], self.convolve

        def through(maps: Maps, *widths: int) -> Maps:
            for width in widths:
                maps = nn.leaky_relu(Layer(convolve, width)(maps))
            return maps

        count = self.config.expand * bands
        source = self.param("source", lambda _key: convolve.arranged(problem.extra, 2))
        slices = through(source, count, count)
        self.sow("intermediates", "slices", slices)
        return convolve.channels_last(through(slices, count, bands))


def coarse_fill(observation: Observation) -> Cube:
    """The authors' interpolation in the planes of space and band, where those planes are sampled.

    With few bands, or where whole pixels are missing, each band is interpolated alone.
    """
    values, observed = observation.values, observation.observed
    lines_seen = observed.any(axis=(1, 2)).all() and observed.any(axis=(0, 2)).all()
    if values.shape[2] <= 4 or not lines_seen or (observed == observed[..., :1]).all():
        return Linear().fill(observation)

    def filled(plane: np.ndarray, known: np.ndarray) -> np.ndarray:
        plane, known = (np.pad(array, MIRRORED, "symmetric") for array in (plane, known))
        return interpolate(plane[..., None], known)[MIRRORED:-MIRRORED, MIRRORED:-MIRRORED, 0]

    by_row = np.stack(list(map(filled, values, observed)))
    by_column = np.stack(list(map(filled, values.swapaxes(0, 1), observed.swapaxes(0, 1))), axis=1)
    return (by_row + by_column) / 2
