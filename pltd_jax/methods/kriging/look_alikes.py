"""A reference as it would look on the image's date, which kriging's linear weights cannot tell."""

import numpy as np

from pltd_jax.data.observation import Observation

BANDS = 3  # of the image, evenly spaced; the others follow from them
COMPONENTS = 6  # of the reference, that are compared
NEIGHBOURS, MOST_EXAMPLES = 30, 30_000


def look_alikes(seen: Observation, reference: Observation) -> Observation | None:
    """At each pixel, the image's mean over the other pixels most like it in the reference."""
    from scipy.spatial import KDTree

    count = seen.shape[2]
    bands = np.unique(((np.arange(BANDS) + 0.5) * count / BANDS).astype(int))
    clear = np.logical_and.reduce(reference.observed, axis=2)
    examples = np.flatnonzero(seen.observed[clear][:, bands].all(axis=1))
    if len(examples) < 20 * NEIGHBOURS:
        return None
    examples = examples[:: -(-len(examples) // MOST_EXAMPLES)]
    looks = reference.values[clear] - reference.values[clear].mean(axis=0)
    looks /= looks.std(axis=0) + 1e-6
    looks = looks @ np.linalg.eigh(looks.T @ looks)[1][:, -COMPONENTS:]
    nearest = examples[KDTree(looks[examples]).query(looks, NEIGHBOURS, eps=1, workers=-1)[1]]
    others = nearest != np.arange(len(looks))[:, None]  # a pixel's own value would be no forecast
    values = (seen.values[clear] * seen.spans)[:, bands].astype(np.float32)
    means = np.zeros((*clear.shape, len(bands)), np.float32)
    means[clear] = values[nearest].mean(axis=1, where=others[..., None])
    return Observation.of(means, np.broadcast_to(clear[..., None], means.shape))
