"""The table of methods. Each loads on first use, so that flags are checked at once."""

import pkgutil

from pltd_jax.errors import require_known
from pltd_jax.methods.base import Method
from pltd_jax.methods.own import own_method
from pltd_jax.plugins import is_plugin, load_plugin

PRESETS = ("fast", "best", "paper")

# name: (module:class within this package, when to choose it)
METHODS = {
    "pltd": ("pltd:Pltd", "the most accurate on scattered gaps; elsewhere on top of kriging"),
    "kriging": ("fills:Kriging", "clouds, stripes and series, with no backbone"),
    "gaussian": ("fills:Gaussian", "a good fill in seconds, with no backbone"),
    "linear": ("linear:Linear", "interpolates each band alone; the plainest baseline"),
    "dtr": ("neural.dtr:Dtr", "a U-Net fed with noise; for cubes and video that lack whole pixels"),
    "hlrtf": ("neural.hlrtf:Hlrtf", "low-rank slices and a per-pixel network; scattered gaps"),
    "s2ntnn": ("neural.s2ntnn:S2ntnn", "a nuclear norm in a learned transform; scattered gaps"),
    "tnn": ("classical.tnn:Tnn", "the convex baseline, with nothing to tune; scattered gaps"),
    "ftnn": ("classical.ftnn:Ftnn", "tnn on framelets; for many bands, and slow"),
    "trlrf": ("classical.trlrf:Trlrf", "a tensor ring; for video of low rank"),
    "fctn": ("classical.fctn:Fctn", "a fully connected tensor network; for video"),
    "mttd": ("classical.mttd:Mttd", "low rank along all three axes; for colour and scattered gaps"),
    "tctv": ("classical.tctv:Tctv", "low-rank gradients, with nothing to tune; any pattern"),
}


def find_method(choice: object) -> tuple[str, type[Method]]:
    """Its name and its class: from a name in the table, or from a user's own code."""
    if is_plugin(choice):
        plugin = load_plugin("method", choice, "values, observed")
        return plugin.name, own_method(plugin)
    require_known("method", name := str(choice), METHODS)
    return name, pkgutil.resolve_name(f"{__name__}.{METHODS[name][0]}")
