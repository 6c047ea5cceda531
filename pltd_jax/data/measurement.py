"""What an instrument gave, where the image itself is not observed."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Inexact

from pltd_jax.plugins import Plugin


@dataclass(frozen=True, eq=False)
class Measurement:
    operator: Plugin  # a function of the image over its peak, and perhaps of a key
    values: Inexact[np.ndarray, "*measured"]  # zero in the gaps
    observed: Bool[np.ndarray, "*measured"]
    peak: float
    noise: float  # the values' standard deviation
    seed: int  # of the operator's key
    digest: str  # of its origin, since computed values may differ between machines
