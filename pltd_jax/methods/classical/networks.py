"""Tensor networks with one factor for each axis of the data, and their least-squares updates."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from pltd_jax.ops.tensors import AnyOrder, Scalar, unfold

Bond = tuple[int, int]  # the two factors that share a rank axis
Factor = Float[Array, "side *ranks"]
ROUNDING = 1e-6  # a bound on the rounding error of a float32 Gram matrix, as a share of its trace


@dataclass(frozen=True)
class Network:
    """A factor's first axis is the data's; its bonds follow, in the order of `ranks`."""

    shape: tuple[int, ...]
    ranks: Mapping[Bond, int]

    def bonds_of(self, axis: int) -> list[Bond]:
        return [bond for bond in self.ranks if axis in bond]

    def factor_shapes(self) -> list[tuple[int, ...]]:
        return [
            (side, *(self.ranks[bond] for bond in self.bonds_of(axis)))
            for axis, side in enumerate(self.shape)
        ]

    def floats(self) -> int:
        """Roughly the size of the factors, and of the largest system that `refit` solves."""
        shapes = self.factor_shapes()
        unknowns = max(math.prod(shape[1:]) for shape in shapes)
        return 10 * sum(map(math.prod, shapes)) + 4 * unknowns**2

    def draw(self, sampler: Callable[..., Array], key: PRNGKeyArray) -> list[Factor]:
        """Random factors, from one call of the sampler, since each call is slow to compile."""
        shapes = self.factor_shapes()
        *cuts, size = itertools.accumulate(map(math.prod, shapes))
        return list(map(jnp.reshape, jnp.split(sampler(key, (size,)), cuts), shapes))

    def contract(self, factors: Sequence[Factor]) -> AnyOrder:
        terms = [(factor, self._labels(axis)) for axis, factor in enumerate(factors)]
        return _einsum(terms, list(range(len(self.shape))))

    def refit(
        self,
        factors: Sequence[Factor],
        axis: int,
        tensor: AnyOrder,
        anchor: Factor,
        stiffness: Scalar | float,
    ) -> Factor:
        """Minimises |tensor - network|^2 + stiffness |factor - anchor|^2 over one factor."""
        others = [(factor, other) for other, factor in enumerate(factors) if other != axis]
        terms = [(factor, self._labels(other)) for factor, other in others]
        twins = [(factor, self._labels(other, twin=True)) for factor, other in others]
        projection = _einsum([(tensor, list(range(tensor.ndim))), *terms], self._labels(axis))
        old = unfold(factors[axis], 0)
        gram = _einsum(terms + twins, self._labels(axis)[1:] + self._labels(axis, twin=True)[1:])
        gram = gram.reshape(old.shape[1], old.shape[1])
        descent = unfold(projection + stiffness * (anchor - factors[axis]), 0) - old @ gram
        # Solving for the change lets damping keep the system definite without moving the optimum.
        damped = gram + (stiffness + ROUNDING * jnp.trace(gram)) * jnp.eye(len(gram))
        return (old + jnp.linalg.solve(damped, descent.T).T).reshape(anchor.shape)

    def _labels(self, axis: int, twin: bool = False) -> list[int]:
        """For einsum. A factor's twin shares its data axis, and has bonds of its own."""
        first = len(self.shape) + twin * len(self.ranks)
        return [axis, *(label for label, bond in enumerate(self.ranks, first) if axis in bond)]


def _einsum(terms: Sequence[tuple[Array, list[int]]], output: list[int]) -> Array:
    return jnp.einsum(*(part for term in terms for part in term), output, optimize="dp")
