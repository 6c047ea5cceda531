"""Self-supervised nonlinear transform-based tensor nuclear norm.

Luo, Zhao, Jiang, Chang, Ng and Li, IEEE Transactions on Image Processing 31, 2022.
"""

import math
from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from feature_export.cache import FeatureCache
from pltd_jax.config import Count, DescentConfig, Weight
from pltd_jax.fitting.algorithm import Sample, Scalar, Tensor
from pltd_jax.fitting.convolution import Maps
from pltd_jax.fitting.descent import Descent, Network
from pltd_jax.methods.base import Iterative, Job
from pltd_jax.methods.linear import Linear, interpolate
from pltd_jax.methods.neural.layers import Layer
from pltd_jax.observation import Observation
from pltd_jax.shapes import Cube

MIRRORED = 20  # entries added at each end of a plane, so that its hull covers it


@dataclass(frozen=True, kw_only=True)
class S2ntnnConfig(DescentConfig):
    expand: Count  # transformed slices per band
    nuclear_weight: Weight


class S2ntnnNetwork(Network):
    """`sample.extra` is the coarse fill that the trained input starts from."""

    config: S2ntnnConfig

    def __call__(self, sample: Sample) -> Tensor:
        return self._transform_and_back(sample)[1]

    def objective(
        self, sample: Sample, index: Int[Array, ""], key: PRNGKeyArray
    ) -> tuple[Scalar, Scalar]:
        slices, image = self._transform_and_back(sample)
        loss, misfit = self.data_term(image, sample)
        nuclear_norm = jnp.linalg.norm(slices[index % len(slices)], "nuc")  # one slice a step
        return loss + self.config.nuclear_weight * nuclear_norm, misfit

    @nn.compact
    def _transform_and_back(self, sample: Sample) -> tuple[Maps, Tensor]:
        bands, convolve = sample.values.shape[2], self.convolution(channel_axis=0)

        def through(maps: Maps, *widths: int) -> Maps:
            for width in widths:
                maps = nn.leaky_relu(Layer(convolve, width)(maps))
            return maps

        count = self.config.expand * bands
        source = self.param("source", lambda _key: convolve.arranged(sample.extra, 2))
        slices = through(source, count, count)
        return slices, convolve.channels_last(through(slices, count, bands))


class S2ntnnDescent(Descent):
    network = S2ntnnNetwork


class S2ntnn(Iterative[S2ntnnConfig]):
    config_type = S2ntnnConfig

    def configure(self, observation: Observation, preset: str) -> S2ntnnConfig:
        """The authors expand twice, and advise more for few bands: here, to 60 slices or more."""
        return S2ntnnConfig(
            steps=7000,
            learning_rate=1e-3,
            data_term="per_entry",
            expand=max(2, math.ceil(60 / observation.shape[2])),
            nuclear_weight=2e-7,
        )

    def extra(self, job: Job[S2ntnnConfig], cache: FeatureCache) -> Cube:
        return coarse_fill(job.observation)

    def algorithm(self) -> type[Descent]:
        return S2ntnnDescent

    def floats_per_pixel(self, config: S2ntnnConfig, bands: int) -> int:
        return (10 * config.expand + 10) * bands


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
