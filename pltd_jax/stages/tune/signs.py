"""Signs of an error's size that need no truth."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pltd_jax.data.shapes import Cube, CubeMask

FLOOR = 1e-8  # squares below this, on the scale of 0 to 1, count as none
# In pixels, each with the weight of the next wider mean, which stands in where nothing is clear.
TEXTURE_RADII = ((16, 0.03), (5, 0.1), (1.5, 0.2))
KRIGING_SLOPES = (1, 0.6, 0.6, 0.6)  # what the signs are expected to count


class Stages(NamedTuple):
    """One restoration as it took shape. Where its stages disagree, it is unsure."""

    observed: CubeMask
    smooth: Cube
    fitted: Cube
    final: Cube
    spread: Cube | None = None  # kriging's own variance


def signs_of(stages: Stages) -> Iterator[Cube]:
    if stages.spread is None:
        return _of_scattered_gaps(stages)
    return _of_kriging(stages.spread, stages.observed, stages.final)


def _of_kriging(spread: Cube, observed: CubeMask, final: Cube) -> Iterator[Cube]:
    """Logarithms of kriging's variance, and of how much more texture there is ever nearer.

    A fill is smooth deep in a cloud just where it errs most, so only clear pixels show texture.
    """
    from scipy import ndimage

    def near(cube: Cube, radius: float) -> Cube:
        return ndimage.gaussian_filter(cube, radius, axes=(0, 1), truncate=3)

    clear = observed.astype(np.float32)
    yield np.log(near(spread * (1 - clear), 2) / (near(1 - clear, 2) + 1e-6) + FLOOR)
    weight = np.minimum(1, 2 * near(clear, 1.5)) ** 2 + 1e-6
    texture = weight * sum(ndimage.correlate1d(final, [-1, 0, 1], axis) ** 2 for axis in (0, 1))
    wider = texture.sum(axis=(0, 1)) / weight.sum(axis=(0, 1)) + FLOOR
    for radius, trust in TEXTURE_RADII:
        nearer = (near(texture, radius) + trust * wider) / (near(weight, radius) + trust)
        yield np.log(nearer / wider)
        wider = nearer


def _of_scattered_gaps(stages: Stages) -> Iterator[Cube]:
    """Logarithms of the local detail, of the stages' disagreement, and of the lack of data."""
    from scipy import ndimage

    observed, smooth, fitted, final, _ = stages

    def near(squares: Cube, radius: float) -> Cube:
        return np.log(ndimage.gaussian_filter(squares, radius, axes=(0, 1)) + FLOOR)

    def all_bands(cube: Cube) -> Cube:
        return cube.mean(axis=2, keepdims=True)

    def energy(taps: list[float]) -> Cube:
        return np.add(*(ndimage.correlate1d(final, taps, axis) ** 2 for axis in (0, 1)))

    detail, grain = energy([-0.5, 0, 0.5]), energy([1, -2, 1])
    distances = [ndimage.distance_transform_edt(~band) for band in np.moveaxis(observed, 2, 0)]
    signs = (
        near(detail, 0.7),
        near(all_bands(detail), 3),
        near(grain, 1.5),
        near(grain, 6),
        np.log(grain.mean(axis=(0, 1)) + FLOOR),
        near((final - fitted) ** 2, 1.5),
        near((final - smooth) ** 2, 0.7),
        np.log(np.maximum(np.stack(distances, axis=2), 1), dtype=np.float32),
        np.log1p(observed.sum(axis=2, keepdims=True) - observed, dtype=np.float32),
        np.log(
            ndimage.gaussian_filter(all_bands(observed), 1.5, axes=(0, 1)) + 0.1 * observed.mean()
        ),
    )
    return (np.broadcast_to(sign, final.shape) for sign in signs)
