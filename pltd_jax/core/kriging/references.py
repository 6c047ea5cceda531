"""What another image of the place can tell. In these functions NaN marks the gaps."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import sampled
from pltd_jax.ops.regression import bells
from pltd_jax.ops.tensors import Tensor

BANDS = 3  # of the image that get look-alikes, evenly spaced; the others follow from them
COMPONENTS = 6  # of the reference, that are compared
LEAST_EXAMPLES, MOST_EXAMPLES = 600, 20_000
RIDGE = 1e-4

LAGS = 1, 4, 16  # pixels; a coarse reference agrees only in broad shapes
BLOCK = 4  # lags; the products within a block are not independent evidence
FIRM = 4  # standard errors
STRONG = 0.3  # a correlation that gets the benefit of the doubt
LEAST_BLOCKS = 100  # with fewer, even a good reference might not be firm


def look_alikes(image: Tensor, reference: Tensor) -> Tensor:
    """The reference as it would look on the image's date, which linear weights cannot tell."""
    bands = np.unique(((np.arange(BANDS) + 0.5) * image.shape[2] / BANDS).astype(int))
    values, looks = (
        image[..., bands].reshape(-1, len(bands)),
        reference.reshape(-1, reference.shape[2]),
    )
    clear = jnp.isfinite(looks).all(axis=1)
    looks = jnp.where(clear[:, None], looks, jnp.nan)
    looks = jnp.nan_to_num(
        (looks - jnp.nanmean(looks, axis=0)) / jnp.nanstd(looks, axis=0), posinf=0, neginf=0
    )
    looks = looks @ jnp.linalg.eigh(looks.T @ looks)[1][:, -COMPONENTS:]
    examples, real = sampled(clear & jnp.isfinite(values).all(axis=1), MOST_EXAMPLES)
    features, share = bells(looks[examples], real, width=0.5), real / jnp.maximum(real.sum(), 1)
    design, wanted = features(looks[examples]), jnp.nan_to_num(values[examples])
    gram, mean = design.T * share @ design + RIDGE * jnp.eye(design.shape[1]), share @ wanted
    means = mean + features(looks) @ jnp.linalg.solve(gram, design.T * share @ (wanted - mean))
    known = clear[:, None] & (real.sum() >= LEAST_EXAMPLES)
    return jnp.where(known, means, jnp.nan).reshape(*image.shape[:2], -1)


@jit(light_below=4e6)
def is_related(image: Tensor, reference: Tensor) -> Bool[Array, ""]:
    """False if there is evidence enough, and no two bands' differences correlate at any lag.

    A reference that does not show the image's place would only add noise.
    """
    related = jnp.bool(False)
    for lag in LAGS:
        own, other = _steps(image, lag), _steps(reference, lag)
        sums = jnp.einsum("bpc,bpd->cd", own, other)
        powers = jnp.outer(*(jnp.linalg.norm(each, axis=(0, 1)) for each in (own, other)))

        def add(total: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            products = pair[0].T @ pair[1]
            return total + products**2, products.any()

        squares, varied = jax.lax.scan(add, 0 * sums, (own, other))
        related |= (jnp.abs(sums) > jnp.minimum(FIRM * jnp.sqrt(squares), STRONG * powers)).any()
        related |= (lag == 1) & (varied.sum() < LEAST_BLOCKS)
    return related


def _steps(image: Tensor, lag: int) -> Float[Array, "blocks pixels bands"]:
    """Differences along the diagonal, on a scale of their own."""
    image = image.reshape(*image.shape[:2], -1)
    steps, side = jnp.nan_to_num(image[lag:, lag:] - image[:-lag, :-lag]), BLOCK * lag
    steps /= jnp.abs(steps).max(initial=1e-30)
    down, across, bands = steps.shape[0] // side, steps.shape[1] // side, steps.shape[2]
    steps = steps[: down * side, : across * side].reshape(down, side, across, side, bands)
    return steps.swapaxes(1, 2).reshape(down * across, side**2, bands)
