"""Kriging in small blocks, with a covariance between pixels that the other dates supply.

Two pixels of one date go together if they are near, and if they look alike on the dates and in the
references that resemble it. So a field that was harvested, or a river that rose, is filled from its
own clear part. Held-out entries teach how much each of these things counts.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from pltd_jax.data.shapes import Cube, CubeMask
from pltd_jax.methods.kriging.channels import Channels

Pixels = Int[np.ndarray, "pixels 2"]
Plane = Bool[np.ndarray, "height width"]

SIDE = 16  # pixels, of a block
NEIGHBOURS = 256  # observed pixels that a block is conditioned on
REACH = 40  # pixels, within which they are sought first
BATCH, STEPS, TAUGHT = 12, 60, 96  # blocks a step; steps; held-out pixels a block
CLUES = (-0.3, -0.5, 0, 1, 1, 0, 3.5, 0)  # what each counts before any is learned


class Weights(NamedTuple):
    """The learned part. A channel's say is a softmax over the clues in `_clues`."""

    likeness: Float[Array, " clues"]  # for telling which pixels are alike
    template: Float[Array, " clues"]  # for the pattern that the date is expected to show
    template_share: Float[Array, ""]
    log_terms: Float[Array, " 13"]
    stretch: Float[Array, "2 2"]  # of distances


class Block(NamedTuple):
    """The neighbours come first, and then the pixels to fill. Both are padded."""

    places: Float[Array, "pixels 2"]
    real: Float[Array, " pixels"]
    values: Float[Array, "pixels channels"]  # with their gaps filled
    observed: Float[Array, "pixels channels"]
    targets: Int[Array, " bands"]  # the channels of the date
    lags: Float[Array, "channels 3"]  # from that date, in time and season; and 1 for a reference


class Blocks:
    """The blocks of a filled stack that hold `wanted` pixels."""

    def __init__(self, channels: Channels, filled: Cube, wanted: CubeMask, size: int) -> None:
        self._channels, self._size, self._rng = channels, size, np.random.default_rng(0)
        self.scales = channels.deviations().astype(np.float32)
        self._values, self._lags = filled / self.scales, channels.lags()
        own = channels.frames[channels.frames >= 0]
        self._bands = np.bincount(own).max()
        self.places: list[tuple[Int[np.ndarray, " bands"], Plane, Pixels]] = []
        for frame in np.unique(own):
            targets = np.flatnonzero(channels.frames == frame)
            seen = channels.observed[..., targets]
            clear = np.logical_and.reduce(seen, axis=2)
            pixels = np.logical_or.reduce(wanted[..., targets], axis=2) & ~seen.any(axis=2)
            if clear.any():
                self.places += [(targets, clear, block) for block in _in_blocks(pixels)]

    def batch(self, indices: Int[np.ndarray, " blocks"]) -> Block:
        parts: Any = map(np.stack, zip(*map(self._block, indices), strict=True))
        return Block(*parts)

    def _block(self, index: int) -> tuple[np.ndarray, ...]:
        targets, clear, pixels = self.places[index]
        if len(pixels) > self._size:
            pixels = self._rng.permutation(pixels)[: self._size]
        parts = (_neighbours(clear, pixels, self._rng), NEIGHBOURS), (pixels, self._size)
        places = np.concatenate([np.resize(part, (size, 2)) for part, size in parts])
        real = np.concatenate([np.arange(size) < len(part) for part, size in parts])
        lags, seasons = (each[targets[0]] for each in self._lags)
        clues = np.stack([np.log1p(lags), seasons, self._channels.frames < 0], axis=1)
        values, observed = self._values[*places.T], self._channels.observed[*places.T]
        return places, real, values, observed, np.resize(targets, self._bands), clues


@jax.enable_x64(False)
def learned(channels: Channels, filled: Cube, truth: Cube, held: CubeMask) -> Weights | None:
    """From a stack that was filled without its `held` entries. None if no whole pixel was held."""
    blocks, rng = Blocks(channels, filled, held, TAUGHT), np.random.default_rng(0)
    if not blocks.places:
        return None
    start: Any = (np.array(part, np.float32) for part in (CLUES, CLUES, 0.3, [0] * 13, np.eye(2)))
    weights: Any = Weights(*start)
    state, truth = _optimizer().init(weights), truth / blocks.scales[: truth.shape[2]]
    for _ in range(STEPS):
        batch: Any = blocks.batch(rng.integers(len(blocks.places), size=BATCH))
        rows, columns = np.moveaxis(batch.places[:, NEIGHBOURS:, None], 3, 0)
        entries = rows, columns, batch.targets[:, None]
        counted = held[entries] & batch.real[:, NEIGHBOURS:, None]
        weights, state = _step(weights, state, batch, truth[entries], counted)
    return weights


@jax.enable_x64(False)
def refilled(channels: Channels, filled: Cube, wanted: CubeMask, weights: Weights) -> Cube:
    """`filled`, with new values at the wanted pixels that lack every band of their date."""
    blocks, result = Blocks(channels, filled, wanted, SIDE**2), filled.copy()
    for first in range(0, len(blocks.places), BATCH):
        places = blocks.places[first : first + BATCH]
        batch = blocks.batch(np.resize(first + np.arange(len(places)), BATCH))
        for (targets, _, pixels), values in zip(
            places, np.asarray(_predicted(weights, batch)), strict=False
        ):
            values = values[: len(pixels), : len(targets)] * blocks.scales[targets]
            result[pixels[:, :1], pixels[:, 1:], targets] = values
    return np.where(np.isfinite(result), result, filled)


def _in_blocks(wanted: Plane) -> Iterator[Pixels]:
    for top, left in itertools.product(*(range(0, size, SIDE) for size in wanted.shape)):
        if (block := wanted[top : top + SIDE, left : left + SIDE]).any():
            yield np.add(np.argwhere(block), (top, left))


def _neighbours(clear: Plane, pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Nearly all the clear pixels beside these, and ever fewer of those further off."""
    first, last = pixels.min(axis=0), pixels.max(axis=0)
    for reach in REACH * 2 ** np.arange(16):
        corner, end = np.maximum(first - reach, 0), last + reach + 1
        found = np.argwhere(clear[corner[0] : end[0], corner[1] : end[1]]) + corner
        if len(found) >= 2 * NEIGHBOURS or reach > max(clear.shape):
            break
    distances = np.hypot(*np.maximum(0, np.maximum(first - found, found - last)).T)
    order = (distances + 2) ** 3 * (rng.random(len(found)) + 0.02)
    return found[np.argpartition(order, min(NEIGHBOURS, len(found) - 1))[:NEIGHBOURS]]


def _optimizer() -> optax.GradientTransformation:
    rate = optax.cosine_decay_schedule(0.15, STEPS)
    return optax.chain(optax.zero_nans(), optax.clip_by_global_norm(0.3), optax.adam(rate))


@jax.jit
def _step(
    weights: Any, state: Any, batch: Block, truth: Array, counted: Array
) -> tuple[Weights, Any]:
    def loss(weights: Weights) -> Array:
        squares = (jnp.square(_predicted(weights, batch) - truth) * counted).sum(axis=(1, 2))
        counts = counted.sum(axis=(1, 2))
        # By the logarithm, one hazy date cannot outweigh all the others.
        return jnp.log(squares / jnp.maximum(counts, 1) + 1e-3) @ counts / counts.sum()

    with jax.default_matmul_precision("highest"):
        updates, state = _optimizer().update(jax.grad(loss)(weights), state)
    updates = updates._replace(stretch=0.3 * updates.stretch)
    return jax.tree.map(jnp.add, weights, updates), state


@jax.jit
@jax.default_matmul_precision("highest")
def _predicted(weights: Weights, batch: Block) -> Float[Array, "blocks pixels bands"]:
    return jax.vmap(_predict, (None, 0))(weights, batch)


def _predict(weights: Weights, block: Block) -> Float[Array, "pixels bands"]:
    known, wanted = np.s_[:NEIGHBOURS], np.s_[NEIGHBOURS:]
    real = block.real[known].astype(jnp.float32)
    share = real / real.sum()
    means = share @ block.values[known]
    deviations = jnp.sqrt(share @ jnp.square(block.values[known] - means) + 1e-4)
    scores = (block.values - means) / deviations

    clues, is_other = (
        _clues(block, scores, deviations),
        jnp.ones(len(means)).at[block.targets].set(0),
    )
    says = jnp.exp(clues @ weights.template) * is_other[:, None]
    template = scores @ (says / (says.sum(axis=0) + 0.1))
    says = jnp.exp(clues @ weights.likeness).mean(axis=1) * is_other
    looks = scores * jnp.sqrt(says / (says.sum() + 0.1) + 1e-12)

    covariance, nugget = _covariance(weights, block.places @ weights.stretch, looks, template)
    covariance *= real
    gram = covariance[known] * real[:, None] + jnp.diag(nugget + 1 - real)
    expected = weights.template_share * template
    surprise = (scores[known, block.targets] - expected[known]) * real[:, None]
    solved = jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(gram), True), surprise)
    scores = expected[wanted] + covariance[wanted] @ solved
    return means[block.targets] + deviations[block.targets] * scores


def _clues(
    block: Block, scores: Float[Array, "pixels channels"], deviations: Float[Array, " channels"]
) -> Float[Array, "channels bands clues"]:
    """What tells how much a channel knows of each band of the date."""
    shares = [
        block.real[part] / block.real[part].sum()
        for part in (np.s_[:NEIGHBOURS], np.s_[NEIGHBOURS:])
    ]
    seen = jnp.split(block.observed.astype(jnp.float32), [NEIGHBOURS])
    clear = [jnp.log(share @ part + 0.02) for share, part in zip(shares, seen, strict=True)]
    known = scores[:NEIGHBOURS]
    correlation = (known.T * shares[0]) @ known[:, block.targets]
    of_channel = [clue[:, None] for clue in (*block.lags.T, *clear)]
    clues = *of_channel, correlation, correlation**2, jnp.log(deviations)[:, None]
    return jnp.stack(jnp.broadcast_arrays(*clues), axis=2)


def _covariance(
    weights: Weights,
    places: Float[Array, "pixels 2"],
    looks: Float[Array, "pixels channels"],
    template: Float[Array, "pixels bands"],
) -> tuple[Float[Array, "pixels neighbours"], Float[Array, ""]]:
    """Three ranges in space, times three kinds of likeness; and the nugget."""
    terms, known = jnp.exp(weights.log_terms), np.s_[:NEIGHBOURS]
    apart = jnp.sqrt(sum(jnp.square(axis[:, None] - axis[known]) for axis in places.T) + 1e-4)
    linear, norms = looks @ looks[known].T, jnp.square(looks).sum(axis=1)
    alike = 1 / (1 + terms[0] * jnp.maximum(norms[:, None] + norms[known] - 2 * linear, 0))
    near = jnp.exp(-apart * terms[1] / 2) * (terms[2] + 0.3 * terms[3] * linear + terms[4] * alike)
    far = jnp.exp(-apart * terms[5] / 20) * (terms[6] + terms[7] * linear + terms[8] * alike)
    anywhere = 10 + 3 * terms[9] * linear + terms[10] * alike
    gain = terms[11] * template @ template[known].T / template.shape[1]
    return 0.1 * (near + far + anywhere) + gain, 0.02 * terms[12] + 1e-3
