"""Multiplex transformed tensor decomposition (Feng, Zhu, Long, Liu and Liu, IEEE TIP 32, 2023).

Minimises the tensor nuclear norms of three square unfoldings, subject to the observed entries. The
smooth model adds total variation; the plain one is the default, since its scores are nearer to
those in the PLTD paper. Up to four bands take the authors' settings for colour, and more take those
for multispectral data.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax.config import Count, Positive, Weight
from pltd_jax.fitting.algorithm import Algorithm, Sample, Scalar, Step, Tensor
from pltd_jax.methods.base import Iterative
from pltd_jax.methods.classical.iteration import (
    AdmmConfig,
    Index,
    is_colour,
    is_near,
    misfit,
    paste,
)
from pltd_jax.methods.classical.tensors import (
    Transform,
    difference,
    difference_adjoint,
    shrink,
    shrink_tubal,
    solve_smoothing,
    square_fold,
    square_unfold,
)
from pltd_jax.observation import Observation

ByAxis = Float[Array, "3 height width bands"]
AXES = range(3)


@dataclass(frozen=True, kw_only=True)
class MttdConfig(AdmmConfig):
    steps: Count = 500
    penalty: Positive = 1e-3
    tolerance: Weight = 1e-3  # of the relative change, and of the low-rank model's relative error
    transform: Transform = "dct"
    slice_weight: Positive  # of the image's own slices; the two other unfoldings weigh 1 each
    smooth: bool = False  # the plain model ignores the fields below
    variation_weight: Weight
    variation_penalty: Positive
    band_variation: Weight  # the weight of differences along the bands; the other two weigh 1

    def changed(self, settings: Mapping[str, object]) -> Self:
        """The smooth model brings its own first penalty."""
        if not self.smooth and self.parse("smooth", settings.get("smooth", False)):
            settings = {"penalty": 1e-4, **settings}
        return super().changed(settings)


class Variation(NamedTuple):
    sparse: ByAxis  # the weighted gradients, thresholded
    multipliers: ByAxis


class State(NamedTuple):
    image: Tensor
    multipliers: ByAxis
    variation: Variation | None


class MttdAdmm(Algorithm[MttdConfig]):
    def start(self, sample: Sample, key: PRNGKeyArray) -> State:
        zeros = jnp.zeros((3, *sample.values.shape))
        return State(sample.values, zeros, Variation(zeros, zeros) if self.config.smooth else None)

    def step(self, state: State, sample: Sample, index: Index, key: PRNGKeyArray) -> Step:
        # An unfolding's share scales its norm and its penalty alike, so it shows only in means.
        shares = jnp.array([self.config.slice_weight, 1, 1]) / (self.config.slice_weight + 2)
        penalty = self.config.penalty_at(index)
        offsets = state.multipliers / penalty
        low_rank = jnp.stack(
            [self._shrink(state.image + offsets[axis], axis, 1 / penalty) for axis in AXES]
        )
        target = jnp.tensordot(shares, low_rank - offsets, 1)
        if state.variation is None:
            image, variation = paste(target, sample), None
        else:
            image = paste(self._smoothed(target, state.variation, penalty), sample)
            variation = self._next_variation(image, state.variation)
        model, tolerance = jnp.tensordot(shares, low_rank, 1), self.config.tolerance
        return Step(
            State(image, state.multipliers + penalty * (image - low_rank), variation),
            misfit(model, sample),
            # The image also stands still at first, while the threshold leaves nothing of it.
            is_near(image, state.image, tolerance) & is_near(model, image, tolerance),
        )

    def estimate(self, state: State, sample: Sample) -> Tensor:
        return state.image

    @property
    def _axis_weights(self) -> tuple[float, float, float]:
        return 1.0, 1.0, self.config.band_variation

    def _shrink(self, image: Tensor, axis: int, threshold: Scalar) -> Tensor:
        square = shrink_tubal(square_unfold(image, axis), threshold, self.config.transform)
        return square_fold(square, axis, image.shape)

    def _smoothed(self, target: Tensor, variation: Variation, penalty: Scalar) -> Tensor:
        stiffness, weights = self.config.variation_penalty, self._axis_weights
        wanted = stiffness * variation.sparse + variation.multipliers
        pull = sum(weights[axis] * difference_adjoint(wanted[axis], axis) for axis in AXES)
        smoothing = {axis: weights[axis] ** 2 * stiffness / penalty for axis in AXES}
        return solve_smoothing(target + pull / penalty, smoothing)

    def _next_variation(self, image: Tensor, variation: Variation) -> Variation:
        stiffness, weights = self.config.variation_penalty, self._axis_weights
        gradients = jnp.stack([weights[axis] * difference(image, axis) for axis in AXES])
        sparse = shrink(
            gradients - variation.multipliers / stiffness, self.config.variation_weight / stiffness
        )
        return Variation(sparse, variation.multipliers + stiffness * (sparse - gradients))


class Mttd(Iterative[MttdConfig]):
    config_type = MttdConfig

    def configure(self, observation: Observation, preset: str) -> MttdConfig:
        if is_colour(observation):
            return MttdConfig(
                slice_weight=1e-2, variation_weight=1.0, variation_penalty=1e-2, band_variation=0.0
            )
        return MttdConfig(
            slice_weight=1e-3, variation_weight=10.0, variation_penalty=1e-3, band_variation=0.5
        )

    def algorithm(self) -> type[MttdAdmm]:
        return MttdAdmm

    def floats_per_pixel(self, config: MttdConfig, bands: int) -> int:
        return 48 * bands
