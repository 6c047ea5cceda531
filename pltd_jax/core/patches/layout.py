"""Where the patches of a pass lie."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from pltd_jax.ops.planes import Size
from pltd_jax.ops.tensors import Index

BLOCK = 4  # patches along a side of a block
BLOCKS_ON_A_CPU, BLOCKS_ON_AN_ACCELERATOR = 1, 32  # at once


class Blocks(NamedTuple):
    """The patches of a block share one search, and the blocks of a turn run side by side."""

    corners: Int[Array, "turns blocks patches 2"]
    wanted: Bool[Array, "turns blocks patches"]
    turns: Index  # no later one is wanted


def blocks_over(wanted: Bool[Array, "height width"], size: Size, side: int, shift: Index) -> Blocks:
    """Patches that overlap by about half. Each `shift` lays them out differently."""
    stride = (side + 1) // 2
    needy = jax.lax.reduce_window(wanted, False, jnp.logical_or, (side, side), (1, 1), "valid")

    def along(axis: int, offset: Index) -> tuple[Array, Array]:
        """The corners in rows of a block each, and which of them are not repeats."""
        count = BLOCK * math.ceil((wanted.shape[axis] // stride + 2) / BLOCK)
        starts = stride * (jnp.arange(count) - (offset % stride > 0)) + offset % stride
        starts = starts.clip(0, size[axis] - side)
        new = (jnp.diff(starts, prepend=-1) > 0) & (size[axis] >= side)
        return jnp.maximum(starts, 0).reshape(-1, 1, BLOCK, 1), new.reshape(-1, 1, BLOCK, 1)

    rows, new_rows = along(0, shift)
    columns, new_columns = (a.transpose(1, 0, 3, 2) for a in along(1, shift + shift // stride))
    corners = jnp.stack(jnp.broadcast_arrays(rows, columns), axis=4).reshape(-1, BLOCK**2, 2)
    wanted = (needy[rows, columns] & new_rows & new_columns).reshape(-1, BLOCK**2)
    at_once = BLOCKS_ON_A_CPU if jax.default_backend() == "cpu" else BLOCKS_ON_AN_ACCELERATOR
    busy, count = wanted.any(axis=1), at_once * math.ceil(len(wanted) / at_once)
    order = jnp.flatnonzero(busy, size=count).reshape(-1, at_once)
    real = jnp.arange(count).reshape(-1, at_once, 1) < busy.sum()
    return Blocks(corners[order], wanted[order] & real, -(-busy.sum() // at_once))
