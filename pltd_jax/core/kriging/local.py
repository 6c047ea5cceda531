"""Lays out the blocks of local kriging, and learns on held-out pixels how to weigh them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from pltd_jax.core.kriging.blocks import NEIGHBOURS, Block, Weights, first_weights, predict
from pltd_jax.core.kriging.channels import Channels
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import sampled
from pltd_jax.ops.tensors import Index, Scalar, Tensor

Frames = Bool[Array, "frames height width"]
Marks = Bool[Array, "height width own"]  # of the problem's own channels

SIDE = 16  # pixels, of a block
REACH = 32  # pixels, within which every clear one may be a neighbour; beyond it, a sample may
BATCH, STEPS, TAUGHT = 8, 40, 96  # blocks a step; steps; held-out pixels a block


class Blocks(NamedTuple):
    """Those of a filled stack that hold wanted pixels, which lack every band of their date."""

    channels: Channels
    filled: Tensor  # in deviations
    units: Float[Array, " own"]  # those deviations
    live: Float[Array, " channels"]
    clear: Frames  # with a margin of REACH
    wanted: Frames
    far: Int[Array, "frames neighbours 2"]  # clear pixels, and repeats that lie very far off
    lags: Float[Array, "frames channels 3"]
    corners: Int[Array, "blocks 3"]  # frame, row and column
    busy: Index  # how many of those are wanted

    @staticmethod
    @jit(light_below=4e6)
    def of(channels: Channels, filled: Tensor, wanted: Marks) -> "Blocks":
        height, width = wanted.shape[:2]
        seen, marks = (channels.by_frame(mask) for mask in (channels.observed, wanted))
        alive = seen.any(axis=(1, 2), keepdims=True)
        clear = (seen | ~alive).all(axis=3) & seen.any(axis=3)
        pixels = marks.any(axis=3) & ~seen.any(axis=3) & clear.any(axis=(1, 2), keepdims=True)
        pixels = jnp.pad(pixels, [(0, 0), (0, -height % SIDE), (0, -width % SIDE)])
        busy = pixels.reshape(len(pixels), -1, SIDE, pixels.shape[2] // SIDE, SIDE).any(axis=(2, 4))
        flat, real = jax.vmap(lambda plane: sampled(plane, NEIGHBOURS))(clear)
        far = jnp.where(real[..., None], jnp.stack(jnp.divmod(flat, width), axis=2), -1)
        lags, seasons = (each[: channels.dates] for each in channels.lags())
        return Blocks(
            channels,
            filled / (units := channels.deviations()),
            units[: channels.own],
            channels.live.astype(jnp.float32),
            jnp.pad(clear, [(0, 0), *[(REACH, REACH + SIDE)] * 2]),
            pixels,
            far,
            jnp.stack(jnp.broadcast_arrays(jnp.log1p(lags), seasons, channels.frames < 0), axis=2),
            jnp.argwhere(busy, size=busy.size) * np.array([1, SIDE, SIDE]),
            busy.sum(),
        )

    def block(self, index: Index, size: int, key: PRNGKeyArray) -> Block:
        """Nearly all the clear pixels beside the wanted ones, and ever fewer further off."""
        frame, corner = self.corners[index, 0], self.corners[index, 1:]

        def square(frames: Frames, side: int) -> tuple[Int[Array, "pixels 2"], Array]:
            marks = jax.lax.dynamic_slice(frames, (frame, *corner), (1, side, side)).ravel()
            return corner + np.indices((side, side)).reshape(2, -1).T - (side - SIDE) // 2, marks

        (pixels, wanted), (near, clear) = (
            square(self.wanted, SIDE),
            square(self.clear, SIDE + 2 * REACH),
        )
        far = self.far[frame]
        beyond = ((far < near[0]) | (far > near[-1])).any(axis=1) & (far[:, 0] >= 0)
        found, clear = jnp.concatenate([near, far]), jnp.concatenate([clear, beyond])
        first = pixels.min(axis=0, where=wanted[:, None], initial=2**20)
        last = pixels.max(axis=0, where=wanted[:, None], initial=0)
        apart = jnp.linalg.norm(jnp.maximum(0.0, jnp.maximum(first - found, found - last)), axis=1)
        chance = jax.random.uniform(key, clear.shape) + 0.02
        nearest = jax.lax.top_k(jnp.where(clear, 1 / ((apart + 2) ** 3 * chance), 0), NEIGHBOURS)[1]
        some = jax.lax.top_k(wanted * chance[: SIDE**2], size)[1]
        places = jnp.concatenate([found[nearest], pixels[some]])
        real = jnp.concatenate([clear[nearest], wanted[some]])
        places = jnp.where(real[:, None], places, 0)
        values, observed = (cube[*places.T] for cube in (self.filled, self.channels.observed))
        targets = frame + self.channels.dates * jnp.arange(self.channels.own // self.channels.dates)
        return Block(places, real, values, observed, self.live, targets, self.lags[frame])


@jit()
def learned(blocks: Blocks, truth: Tensor, held: Marks, key: PRNGKeyArray) -> Weights:
    """From the blocks of the `held` entries, in a stack that was filled without them."""
    truth = truth / blocks.units
    rate = optax.cosine_decay_schedule(0.15, STEPS)
    optimizer = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(0.3), optax.adam(rate))

    def loss(weights: Weights, key: PRNGKeyArray) -> tuple[Scalar, Index]:
        block = blocks.block(jax.random.randint(key, (), 0, blocks.busy), TAUGHT, key)
        entries = *block.places[NEIGHBOURS:].T[..., None], block.targets
        counted = held[entries] & block.real[NEIGHBOURS:, None]
        squares = (jnp.square(predict(weights, block) - truth[entries]) * counted).sum()
        # By the logarithm, one hazy date cannot outweigh all the others.
        return jnp.log(
            squares / jnp.maximum(counted.sum(), 1) + 1e-3
        ) * counted.sum(), counted.sum()

    def step(number: Index, state: tuple[Any, Any]) -> tuple[Weights, Any]:
        keys = jax.random.split(jax.random.fold_in(key, number), BATCH)
        slopes, counts = jax.lax.map(lambda key: jax.grad(loss, has_aux=True)(state[0], key), keys)
        slope = jax.tree.map(lambda each: each.sum(axis=0) / counts.sum(), slopes)
        updates: Any
        updates, moments = optimizer.update(slope, state[1])
        updates = updates._replace(stretch=0.3 * updates.stretch)
        return jax.tree.map(jnp.add, state[0], updates), moments

    start: Any = first_weights()
    weights: Weights = jax.lax.fori_loop(
        0, STEPS * (blocks.busy > 0), step, (start, optimizer.init(start))
    )[0]
    return weights


@jit()
def refilled(blocks: Blocks, filled: Tensor, weights: Weights, key: PRNGKeyArray) -> Tensor:
    """`filled`, with new values at the blocks' wanted pixels."""

    def fill(index: Index, result: Tensor) -> Tensor:
        block = blocks.block(index, SIDE**2, jax.random.fold_in(key, index))
        places = jnp.where(block.real[:, None], block.places, max(result.shape))[NEIGHBOURS:]
        return result.at[*places.T[..., None], block.targets].set(
            predict(weights, block), mode="drop"
        )

    result = jax.lax.fori_loop(0, blocks.busy, fill, jnp.full(filled.shape, jnp.nan))
    return jnp.where(jnp.isfinite(result), result * blocks.units, filled)
