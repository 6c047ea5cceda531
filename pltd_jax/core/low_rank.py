"""The learned latent tensor L of Eq. 4, in its four structures.

Each is returned as a few maps and the matrix that mixes them into L, which is never built.
"""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from pltd_jax.errors import require_known
from pltd_jax.ops.initializers import by_fan_in, symmetric_uniform

FACTORS = "low_rank"  # its name among a model's parameters
RANKS_AT_256 = {"block_term": 256, "cp": 150, "tucker": 46, "slice_wise": 12}  # the paper's
SMOOTH_FACTOR_BOUND = 0.035  # a deviation of 0.02: L starts near zero


class Factored(NamedTuple):
    maps: Float[Array, "maps height width"]
    mixing: Float[Array, "maps channels"] | None  # None: the maps are L's own slices


class LowRank(nn.Module):
    shape: tuple[int, int, int]  # of L
    structure: str
    rank: int | None
    terms: int
    smoothness: float | None
    mixing_bound: float | None = None

    @nn.compact
    def __call__(self) -> Factored:
        require_known("low_rank", self.structure, RANKS_AT_256)
        rank = self.rank or max(1, round(RANKS_AT_256[self.structure] * min(self.shape[:2]) / 256))
        count = {"block_term": self.terms, "slice_wise": self.shape[2]}.get(self.structure, 1)
        rows = self._factor("rows", count, self.shape[0], rank)
        columns = self._factor("columns", count, self.shape[1], rank)
        if self.structure == "cp":
            return Factored(
                rows[0].T[:, :, None] * columns[0].T[:, None], self._mixing(rank, by_fan_in(1))
            )
        if self.structure == "tucker":
            core = self.param("core", by_fan_in(1), (rank, rank, rank))
            maps = jnp.einsum("ha,abm,wb->mhw", rows[0], core, columns[0])
            return Factored(maps, self._mixing(rank, by_fan_in(rank)))
        maps = rows @ columns.swapaxes(1, 2)
        if self.structure == "slice_wise":
            return Factored(maps, None)
        bound = 1 if self.smoothness is None else 3**0.5
        return Factored(maps, self._mixing(count, symmetric_uniform(bound)))

    def _factor(
        self, name: str, count: int, size: int, rank: int
    ) -> Float[Array, "count size rank"]:
        if self.smoothness is None:
            return self.param(name, by_fan_in(rank), (count, size, rank))
        spectrum = self.param(name, symmetric_uniform(SMOOTH_FACTOR_BOUND), (size, count * rank))
        factor = smoothed(spectrum, self.smoothness)
        return factor.reshape(size, count, rank).swapaxes(0, 1)

    def _mixing(self, maps: int, initializer: nn.initializers.Initializer) -> Array:
        if self.mixing_bound is not None:
            initializer = symmetric_uniform(self.mixing_bound)
        return self.param("mixing", initializer, (maps, self.shape[2]))


def smoothed(spectrum: Float[Array, "size n"], smoothness: float) -> Float[Array, "size n"]:
    """Columns from their DCT coefficients, weighted so that low frequencies learn fastest."""
    from scipy import fft

    size = len(spectrum)
    bends = 2 - 2 * np.cos(np.pi * np.arange(size) / size)  # of each cosine
    weights = jnp.float32(bends + 0.15**2) ** jnp.float32(-smoothness / 2)
    cosines = fft.idct(np.eye(size, dtype=np.float32), axis=0, norm="ortho")
    return cosines @ (spectrum * (weights / jnp.sqrt(jnp.mean(weights**2)))[:, None])
