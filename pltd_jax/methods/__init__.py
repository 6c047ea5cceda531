"""The table of methods. Each loads on first use, so that flags are checked at once."""

import functools
import pkgutil
from typing import TYPE_CHECKING, Any

from pltd_jax.errors import require_known

if TYPE_CHECKING:
    from pltd_jax.methods.base import Method

PRESETS = ("fast", "paper")

# name: (module:class within this package, when to choose it)
METHODS = {
    "pltd": ("pltd:Pltd", "the default; the most accurate on most data"),
    "gaussian": ("gaussian:Gaussian", "a good fill in seconds, with no backbone"),
    "linear": ("linear:Linear", "interpolates each band alone; the plainest baseline"),
}


@functools.cache
def find_method(name: str) -> "Method[Any]":
    require_known("method", name, METHODS)
    return pkgutil.resolve_name(f"{__name__}.{METHODS[name][0]}")()
