"""Hides observed entries in the shapes of the real gaps, and weighs estimates on them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from pltd_jax.core.problem import Problem
from pltd_jax.data.gap_shapes import is_joined
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import Planes, sampled
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Index, Scalar

Mask = Bool[Array, "height width bands dates"]

ENOUGH_PIECES = 6000  # of scattered gaps
TOO_FEW_ENTRIES = 200
SHIFTS = 30
LONGEST_PIECE = 32  # pixels; one vast gap would be one sample
LOTS = 4096  # that the pieces are dealt into

MOST_COMPARED = 200_000  # entries
DOUBT = 0.25  # how far a weight is expected to lie from its default
BLOCK = 8  # pixels; the errors within a block are not independent evidence


@single_precision()
@jit(light_below=2e7)
def hold_out(problem: Problem, key: PRNGKeyArray) -> Bool[Array, "*shape"]:
    """Pieces of shifted copies of the gaps: single entries, pixels, stripes or clouds."""
    series = problem.as_series()
    observed, live = series.observed, series.observed.any(axis=(0, 1))
    gaps, free = series.gaps & live, observed & ~_extremes(series)
    # Where little is missing, hiding more costs the trial little.
    allowance = (0.1 + 0.1 * observed.sum() / (observed | gaps).sum()) * observed.sum()
    periods = jnp.append(series.size, gaps.shape[3])

    def add_copy(state: tuple[Index, Mask]) -> tuple[Index, Mask]:
        """A cloud of one date may fall on any other."""
        copy, shifts = gaps, jax.random.randint(jax.random.fold_in(key, state[0]), (3,), 0, periods)
        for axis, shift, period in zip((0, 1, 3), shifts, periods, strict=True):
            copy = copy.take((jnp.arange(copy.shape[axis]) + shift) % period, axis, mode="clip")
        return state[0] + 1, state[1] | (copy & free)

    def wants_more(state: tuple[Index, Mask]) -> Bool[Array, ""]:
        return (state[0] < SHIFTS) & (state[1].sum() < 0.9 * allowance)

    _, copies = jax.lax.while_loop(wants_more, add_copy, (jnp.int32(0), jnp.zeros_like(free)))
    too_few = copies.sum() < jnp.minimum(TOO_FEW_ENTRIES, allowance / 2)  # then single pixels do
    copies = jnp.where(too_few, free, copies)
    joined = [is_joined(gaps, observed, axis) for axis in range(3)]
    sides = [jnp.where(joined[axis] & ~too_few, LONGEST_PIECE, 1) for axis in (0, 1)]
    sides += [jnp.where(joined[2] | too_few, gaps.shape[2], 1), jnp.int32(1)]
    allowance = jnp.minimum(allowance, ENOUGH_PIECES * jnp.prod(jnp.array(sides, jnp.float32)))
    lots = _lots(gaps.shape, sides, key)
    sizes = jnp.zeros(LOTS, int).at[lots].add(copies.astype(int))
    taken = (sizes.cumsum() - sizes / 2 <= allowance) | (sizes.cumsum() == sizes)
    return (copies & taken[lots]).reshape(problem.values.shape)


def _lots(shape: tuple[int, ...], sides: list[Index], key: PRNGKeyArray) -> Int[Array, "*shape"]:
    """A random number for each cell of a grid with these sides."""
    mixed = jax.random.bits(key, (), jnp.uint32)
    for axis, side in enumerate(sides):
        cell = jnp.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1)) // side
        mixed = (mixed + cell.astype(jnp.uint32)) * jnp.uint32(0x9E3779B1)
        mixed ^= mixed >> 15
    return ((mixed * jnp.uint32(0x85EBCA6B) >> 16) % LOTS).astype(int)


def _extremes(series: Problem) -> Mask:
    """For each band of each date, the pixels of its least and largest value: they fix its scale."""
    values = jnp.where(series.observed, series.values, jnp.nan).reshape(-1, *series.shape[2:])
    places = jnp.arange(len(values))[:, None, None]
    marks = (places == jnp.nanargmin(values, axis=0)) | (places == jnp.nanargmax(values, axis=0))
    return marks.any(axis=1, keepdims=True).reshape(*series.shape[:2], 1, -1)


class HeldOut(NamedTuple):
    """Observed values that a trial has not seen."""

    places: Int[Array, " entries"]  # flat
    real: Bool[Array, " entries"]  # the rest pad the arrays
    blocks: Int[Array, " entries"]
    values: Float[Array, " entries"]

    @staticmethod
    @single_precision()
    @jit(light_below=2e7)
    def of(values: Planes, held: Bool[Array, "height width *rest"]) -> "HeldOut":
        places, real = sampled(held, min(MOST_COMPARED, held.size))
        rows, columns = jnp.unravel_index(places, held.shape)[:2]
        blocks = (rows // BLOCK * (held.shape[1] // BLOCK + 1) + columns // BLOCK) % len(places)
        return HeldOut(places, real, blocks, jnp.where(real, values.ravel()[places], 0))

    def at(self, estimate: Planes) -> Float[Array, " entries"]:
        return jnp.where(self.real, estimate.ravel()[self.places], 0)

    @single_precision()
    @jit(light_below=2e7)
    def gain(self, estimate: Planes, rival: Planes) -> tuple[Scalar, Scalar]:
        """The share of the rival's squared error that is gone, and that gain in standard errors."""
        own, other = (jnp.square(self.values - self.at(each)) for each in (estimate, rival))
        gains = self._by_block(other - own) / (other.sum() + 1e-30)
        return gains.sum(), gains.sum() / (jnp.linalg.norm(gains) + 1e-30)

    @single_precision()
    @jit(light_below=2e7)
    def weights(
        self, base: Planes, others: list[Planes], default: float
    ) -> Float[Array, " others"]:
        """How far to move from `base` to each: from the default as far as the evidence is firm."""
        moves, wanted = (
            jnp.stack([self.at(each - base) for each in others]),
            self.values - self.at(base),
        )
        unit = jnp.abs(moves).max() + 1e-30
        moves, wanted, weights = moves / unit, wanted / unit, jnp.full(len(others), default)
        for _ in range(2):  # the noise is what the weights leave unexplained
            scatter = jnp.square(jax.vmap(self._by_block)(moves * (wanted - weights @ moves))).sum()
            pull = (scatter / (jnp.square(moves).sum() + 1e-20) + 1e-12) / DOUBT**2
            gram, goal = (
                moves @ moves.T + pull * jnp.eye(len(moves)),
                moves @ wanted + pull * default,
            )

            def descend(turn: Index, now: Any, gram: Array = gram, goal: Array = goal) -> Any:
                one = turn % len(now)
                return now.at[one].set(
                    jnp.maximum(0, now[one] + (goal[one] - gram[one] @ now) / gram[one, one])
                )

            weights = jax.lax.fori_loop(0, 300, descend, weights)
        return weights.round(2)

    def _by_block(self, terms: Float[Array, " entries"]) -> Float[Array, " entries"]:
        return jnp.zeros_like(terms).at[self.blocks].add(terms)
