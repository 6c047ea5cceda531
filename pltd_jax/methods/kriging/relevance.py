"""Whether a reference shows the image's place at all. One that does not would only add noise."""

from collections.abc import Iterator

import numpy as np

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube

LAGS = 1, 4, 16  # pixels; a coarse reference agrees only in broad shapes
BLOCK = 4  # lags; the products within a block are not independent evidence
FIRM = 4  # standard errors
STRONG = 0.3  # a correlation that gets the benefit of the doubt
LEAST_BLOCKS = 100  # with fewer, even a good reference might not be firm


def is_unrelated(seen: Observation, reference: Observation) -> bool:
    """True if there is evidence enough, and no two bands' differences correlate at any lag."""
    evidence = 0  # blocks in which both vary
    for lag in LAGS:
        sums, squares, powers = np.zeros((3, seen.shape[2], reference.shape[2]))
        for own, other in zip(_steps(seen, lag), _steps(reference, lag), strict=True):
            products = own.mT @ other
            sums += products.sum(axis=0)
            squares += np.square(products, dtype=float).sum(axis=0)
            powers += np.sqrt(np.outer(*(np.square(x).sum(axis=(0, 1)) for x in (own, other))))
            evidence += (lag == 1) * int(products.any(axis=(1, 2)).sum())
        if (np.abs(sums) > np.minimum(FIRM * np.sqrt(squares), STRONG * powers)).any():
            return False
    return evidence >= LEAST_BLOCKS


def _steps(seen: Observation, lag: int) -> Iterator[Cube]:
    """Differences along the diagonal, by rows of blocks: blocks x pixels x bands."""
    ahead, behind, side = np.s_[lag:, lag:], np.s_[:-lag, :-lag], BLOCK * lag
    steps = seen.values[ahead] - seen.values[behind]
    steps *= seen.observed[ahead] & seen.observed[behind]
    across = steps.shape[1] // side
    for top in range(0, len(steps) - side + 1, side):
        row = steps[top : top + side, : across * side].swapaxes(0, 1)
        yield row.reshape(across, side**2, seen.shape[2])
