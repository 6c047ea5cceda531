"""Image operations on the first two axes, with shapes that do not depend on the values."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

Planes = Float[Array, "height width *rest"]
Masks = Bool[Array, "height width *rest"]
Size = Int[Array, " 2"]  # the rows and columns before the padding


def along_both(
    down: Float[Array, "rows height"], across: Float[Array, "columns width"], planes: Planes
) -> Float[Array, "rows columns *rest"]:
    return jnp.einsum("ih,jw,hw...->ij...", down, across, planes)


def blurred(planes: Planes, radius: float) -> Planes:
    """By a Gaussian whose weights sum to 1 at the edges too."""

    def bell(count: int) -> Float[Array, "count count"]:
        apart = (jnp.arange(count)[:, None] - jnp.arange(count)) / radius
        weights = jnp.where(jnp.abs(apart) < 4, jnp.exp(-(apart**2) / 2), 0)
        return weights / weights.sum(axis=1, keepdims=True)

    return along_both(bell(planes.shape[0]), bell(planes.shape[1]), planes.astype(jnp.float32))


def shifted(planes: Shaped[Array, "*shape"], by: int, axis: int) -> Shaped[Array, "*shape"]:
    """Each entry's neighbour so far on, or the one at the edge."""
    count = planes.shape[axis]
    return jnp.take(planes, np.clip(np.arange(count) + by, 0, count - 1), axis, mode="clip")


def distances(marked: Masks, limit: int) -> Planes:
    """To the nearest marked pixel of the same plane: exact up to the limit, and no more than it."""
    rows = jax.lax.broadcasted_iota(jnp.float32, marked.shape, 0)
    above = jax.lax.cummax(jnp.where(marked, rows, -jnp.inf))
    below = jax.lax.cummin(jnp.where(marked, rows, jnp.inf), reverse=True)
    squares, width = jnp.minimum(rows - above, below - rows) ** 2, marked.shape[1]
    reach = min(limit, width - 1)
    margins = [(0, 0), (reach, reach), *[(0, 0)] * (marked.ndim - 2)]
    wider = jnp.pad(squares, margins, constant_values=jnp.inf)

    def nearer(start: Array, least: Planes) -> Planes:
        beside = jax.lax.dynamic_slice_in_dim(wider, start, width, 1)
        return jnp.minimum(least, beside + (start - reach) ** 2)

    return jnp.minimum(jnp.sqrt(jax.lax.fori_loop(0, 2 * reach + 1, nearer, squares)), limit)


def within(size: Size, shape: tuple[int, ...]) -> Masks:
    """True but for the padding. It broadcasts to the shape."""
    inside = (jnp.arange(shape[0]) < size[0])[:, None] & (jnp.arange(shape[1]) < size[1])
    return inside.reshape(*shape[:2], *[1] * (len(shape) - 2))


def mirrored(planes: Shaped[Array, "*shape"], size: Size) -> Shaped[Array, "*shape"]:
    """With a mirror image in place of the padding."""
    for axis in 0, 1:
        turn = jnp.arange(planes.shape[axis]) % (2 * size[axis])
        planes = jnp.take(planes, jnp.minimum(turn, 2 * size[axis] - 1 - turn), axis, mode="clip")
    return planes


def sampled(mask: Bool[Array, "*shape"], count: int) -> tuple[Int[Array, " n"], Bool[Array, " n"]]:
    """Flat indices of so many marked entries, evenly spread, and which of them are no repeats."""
    running, ranks = jnp.cumsum(mask.ravel()), jnp.arange(count)
    jitter = ranks * 0.618034 % 1  # even steps could keep to one column
    spread = ((ranks + jitter) * (running[-1] / count)).astype(int)
    ranks = jnp.where(running[-1] > count, jnp.minimum(spread, running[-1] - 1), ranks)
    places = jnp.searchsorted(running, ranks + 1, method="scan_unrolled")
    return jnp.minimum(places, mask.size - 1), ranks < running[-1]
