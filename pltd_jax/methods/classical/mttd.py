"""Multiplex transformed tensor decomposition (Feng, Zhu, Long, Liu and Liu, IEEE TIP 32, 2023).

Minimises the tensor nuclear norms of three square unfoldings, subject to the observed entries. The
smooth model adds total variation; the plain one is the default, since its scores are nearer to
those in the PLTD paper. Up to four bands take the authors' settings for colour, and more take those
for multispectral data.

With `transform=learned` it runs twice: with the DCT until it meets the tolerance, and then from the
start with the principal axes of that result's unfoldings.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from pltd_jax.core import Problem
from pltd_jax.core import State as SolverState
from pltd_jax.data.survey import Survey
from pltd_jax.methods.classical.iteration import (
    Admm,
    Step,
    is_colour,
    is_near,
    misfit,
    paste,
)
from pltd_jax.methods.config import Count, Positive, Settings, Weight
from pltd_jax.ops.tensors import (
    Index,
    Scalar,
    Tensor,
    Transform,
    difference,
    difference_adjoint,
    shrink,
    shrink_singular_values,
    shrink_tubal,
    solve_smoothing,
    square_fold,
    square_unfold,
    unfold,
)

ByAxis = Float[Array, "3 height width bands"]
Basis = Float[Array, "slices slices"]  # orthonormal rows
AXES = range(3)


class Variation(NamedTuple):
    sparse: ByAxis  # the weighted gradients, thresholded
    multipliers: ByAxis


class Learning(NamedTuple):
    bases: tuple[Basis, ...]  # the transform of each unfolding
    began: Index  # the step at which this run did; 0 in the first
    first_result: Tensor


class State(NamedTuple):
    image: Tensor
    multipliers: ByAxis
    variation: Variation | None
    learning: Learning | None


@dataclass(frozen=True, kw_only=True)
class Mttd(Admm):
    revision = 2

    steps: Count = 500
    penalty: Positive = 1e-3
    tolerance: Weight = 1e-3  # of the relative change, and of the low-rank model's relative error
    transform: Literal[Transform, "learned"] = "learned"
    slice_weight: Positive  # of the image's own slices; the two other unfoldings weigh 1 each
    smooth: bool = False  # the plain model ignores the fields below
    variation_weight: Weight
    variation_penalty: Positive
    band_variation: Weight  # the weight of differences along the bands; the other two weigh 1

    def changed(self, settings: Settings) -> Self:
        """The smooth model brings its own first penalty."""
        if not self.smooth and self.parse("smooth", settings.get("smooth", False)):
            settings = {"penalty": 1e-4, **settings}
        return super().changed(settings)

    @classmethod
    def configure(cls, survey: Survey, preset: str) -> Self:
        if is_colour(survey):
            return cls(
                slice_weight=1e-2, variation_weight=1.0, variation_penalty=1e-2, band_variation=0.0
            )
        return cls(
            slice_weight=1e-3, variation_weight=10.0, variation_penalty=1e-3, band_variation=0.5
        )

    def floats_per_pixel(self, bands: int) -> int:
        return (48 + 2 * (self.transform == "learned")) * bands

    def rivals(self) -> list[Settings]:
        return [{"smooth": True}]

    def start(self, problem: Problem, key: PRNGKeyArray) -> State:
        zeros = jnp.zeros((3, *problem.values.shape))
        variation, learning = Variation(zeros, zeros) if self.smooth else None, None
        if self.transform == "learned":
            bases = tuple(_dct(square_unfold(problem.values, axis).shape[2]) for axis in AXES)
            learning = Learning(bases, jnp.int32(0), problem.values)
        return State(problem.values, zeros, variation, learning)

    def iterate(self, state: State, problem: Problem, index: Index, key: PRNGKeyArray) -> Step:
        if state.learning is None:
            return self._admm_step(state, problem, index)
        began = state.learning.began
        state, error, converged = self._admm_step(state, problem, index - began)

        def restart(pair: tuple[Bool[Array, ""], State]) -> tuple[Bool[Array, ""], State]:
            image = pair[1].image
            bases = tuple(principal_axes(square_unfold(image, axis)) for axis in AXES)
            learning = Learning(bases, index + 1, image)
            return jnp.bool(False), self.start(problem, key)._replace(learning=learning)

        # A loop of at most one turn: in a batch, `cond` would learn the bases at every step.
        _, state = jax.lax.while_loop(lambda x: x[0], restart, (converged & (began == 0), state))
        return Step(state, error, converged & (began > 0))

    def estimate(self, state: SolverState, problem: Problem) -> Tensor:
        image, learning = state.params.image, state.params.learning
        if learning is None:
            return image
        # A second run that is cut short is far worse than the finished first.
        return jnp.where(state.converged | (learning.began == 0), image, learning.first_result)

    def _admm_step(self, state: State, problem: Problem, index: Index) -> Step:
        # An unfolding's share scales its norm and its penalty alike, so it shows only in means.
        shares = jnp.array([self.slice_weight, 1, 1]) / (self.slice_weight + 2)
        penalty = self.penalty_at(index)
        offsets = state.multipliers / penalty
        low_rank = jnp.stack(
            [
                self._shrink(state.image + offsets[axis], axis, 1 / penalty, state.learning)
                for axis in AXES
            ]
        )
        target = jnp.tensordot(shares, low_rank - offsets, 1)
        if state.variation is None:
            image, variation = paste(target, problem), None
        else:
            image = paste(self._smoothed(target, state.variation, penalty), problem)
            variation = self._next_variation(image, state.variation)
        model, tolerance = jnp.tensordot(shares, low_rank, 1), self.tolerance
        return Step(
            State(
                image, state.multipliers + penalty * (image - low_rank), variation, state.learning
            ),
            misfit(model, problem),
            # The image also stands still at first, while the threshold leaves nothing of it.
            is_near(image, state.image, tolerance) & is_near(model, image, tolerance),
        )

    @property
    def _axis_weights(self) -> tuple[float, float, float]:
        return 1.0, 1.0, self.band_variation

    def _shrink(
        self, image: Tensor, axis: int, threshold: Scalar, learning: Learning | None
    ) -> Tensor:
        square = square_unfold(image, axis)
        if self.transform == "learned":
            assert learning is not None
            basis = learning.bases[axis]
            slices = shrink_singular_values(jnp.einsum("kd,ijd->kij", basis, square), threshold)
            square = jnp.einsum("kij,kd->ijd", slices, basis)
        else:
            square = shrink_tubal(square, threshold, self.transform)
        return square_fold(square, axis, image.shape)

    def _smoothed(self, target: Tensor, variation: Variation, penalty: Scalar) -> Tensor:
        stiffness, weights = self.variation_penalty, self._axis_weights
        wanted = stiffness * variation.sparse + variation.multipliers
        pull = sum(weights[axis] * difference_adjoint(wanted[axis], axis) for axis in AXES)
        smoothing = {axis: weights[axis] ** 2 * stiffness / penalty for axis in AXES}
        return solve_smoothing(target + pull / penalty, smoothing)

    def _next_variation(self, image: Tensor, variation: Variation) -> Variation:
        stiffness, weights = self.variation_penalty, self._axis_weights
        gradients = jnp.stack([weights[axis] * difference(image, axis) for axis in AXES])
        sparse = shrink(
            gradients - variation.multipliers / stiffness, self.variation_weight / stiffness
        )
        return Variation(sparse, variation.multipliers + stiffness * (sparse - gradients))


def principal_axes(square: Float[Array, "rows columns slices"]) -> Basis:
    """All the left singular vectors of the unfolding along the third axis, as rows."""
    tubes = unfold(square, 2)
    return jnp.linalg.eigh(tubes @ tubes.T)[1].T


def _dct(size: int) -> Basis:
    return jnp.asarray(scipy.fft.dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho"))
