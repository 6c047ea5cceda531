"""Functions that compute alike whatever JAX's global settings are."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def single_precision() -> Iterator[None]:
    """Full float32: no less on an accelerator, and no more where NumPy's tables are float64."""
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield
