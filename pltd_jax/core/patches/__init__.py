"""Refines an estimate by what its own similar patches say."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from pltd_jax.core.patches import styles
from pltd_jax.core.patches.conditioning import Canvas, conditioned
from pltd_jax.core.patches.layout import blocks_over
from pltd_jax.core.patches.styles import Patching, Style
from pltd_jax.core.problem import Problem
from pltd_jax.core.smooth import step_scatter
from pltd_jax.errors import require
from pltd_jax.ops.compiling import jit
from pltd_jax.ops.planes import Size, mirrored, within
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Index, Tensor
from pltd_jax.presets import (
    COMPONENTS,
    USUAL_ROUNDS,
    bands_per_pass,
    enough_entries,
    ideal_side,
    patch_rounds,
)

Noise = Float[Array, " bands"]

START_SHARE = 0.1  # after many rounds, for the detail that they have smoothed away
COLOURS = 4  # the principal components of the bands that are compared
SIDES = 4, 6, 9  # that are compiled for a mask that is not known
MOST_ENTRIES = 192  # likewise, that a patch uses


@single_precision()
@jit("patching", "style")
def refine(
    problem: Problem,
    estimate: Tensor,
    key: PRNGKeyArray,
    *,
    rounds: Index | int | None = None,
    first_round: Index | int = 0,
    patching: Patching | None = None,
    style: Style | None = None,
    noise: Noise | None = None,
) -> Tensor:
    """Any estimate, improved by rounds of patches. The key and the round's number lay them out.

    Without a `patching`, a few are compiled and the mask picks one. With the `noise` variance of
    each band, the observed entries are estimated too; without it they are kept.
    """
    flat, shape = problem.merged(), problem.values.shape
    require(
        estimate.shape == shape, f"estimate has shape {estimate.shape}, but values has {shape}."
    )
    start, bands = estimate.astype(jnp.float32).reshape(flat.shape), flat.shape[2]
    rounds = patch_rounds(bands) if rounds is None else rounds
    choices = _choices(flat) if patching is None else [(patching, jnp.bool(True))]
    first = first_round + jax.random.randint(key, (), 0, 2**16)

    for each, chosen in choices:

        def step(
            done: Index, state: tuple[Tensor, Tensor], each: Patching = each
        ) -> tuple[Tensor, Tensor]:
            """Rounds beyond the usual ones err differently rather than less: average them."""
            last = _pass(
                flat, state[0], first + done, each, style or styles.style_for(bands), noise
            )
            return last, state[1] + (last - state[1]) / jnp.maximum(1, done + 1 - USUAL_ROUNDS)

        _, pooled = jax.lax.fori_loop(0, rounds * chosen, step, (start, start))
        start = pooled + START_SHARE * (rounds > USUAL_ROUNDS) * (start - pooled)
    return (start if noise is not None else jnp.where(flat.observed, flat.values, start)).reshape(
        shape
    )


def _choices(problem: Problem) -> list[tuple[Patching, Bool[Array, ""]]]:
    """Patchings, each with whether it is the one that suits the mask."""
    (height, width, all_bands), seen = problem.shape, problem.observed
    bands, rate = bands_per_pass(all_bands, False), seen.sum() / (seen | problem.gaps).sum()
    whole = (seen == seen[..., :1]).all()
    ideal = ideal_side(bands, rate, False, jnp)
    nearest = jnp.abs(jnp.log(jnp.array(SIDES) / ideal)).argmin()

    def patching(side: int, most: float, components: bool = False) -> Patching:
        return Patching(min(side, height, width), False, 8 * math.ceil(most / 8), components)

    mosts = MOST_ENTRIES, *[2.2 * enough_entries(bands)] * (len(SIDES) - 1)
    across = round(min(8, (1.2 * MOST_ENTRIES / bands_per_pass(all_bands, True)) ** 0.5))
    return [
        *((patching(SIDES[i], most), ~whole & (nearest == i)) for i, most in enumerate(mosts)),
        (patching(across, 1.2 * MOST_ENTRIES, True), whole),
    ]


def _pass(
    problem: Problem,
    estimate: Tensor,
    shift: Index,
    patching: Patching,
    style: Style,
    noise: Noise | None,
) -> Tensor:
    size, all_bands = problem.size, estimate.shape[2]
    wanted = problem.gaps if noise is None else problem.gaps | problem.observed
    blocks = blocks_over(wanted.any(axis=2), size, patching.side, shift)
    axes, whole = _principal_axes(estimate, size), mirrored(estimate, size)
    bands = bands_per_pass(all_bands, patching.components)
    variances = jnp.zeros(all_bands) if noise is None else noise

    def passed(start: Tensor, values: Tensor, observed: Array, variances: Noise) -> Tensor:
        colours, spectra = whole @ axes[:, -COLOURS:], _slack_covariance(start, size)
        canvas = Canvas(start, colours, values, observed, size, variances, spectra)
        return conditioned(canvas, blocks, patching, style)

    if bands == all_bands:
        result = passed(whole, problem.values, problem.observed, variances)
    elif patching.components:
        basis, observed = axes[:, -COMPONENTS:], problem.observed[..., :COMPONENTS]
        better = passed(whole @ basis, problem.values @ basis, observed, variances @ basis**2)
        result = whole + (better - whole @ basis) @ basis.T
    else:  # in runs of bands, the last of which overlaps the one before
        parts = whole, problem.values, problem.observed, variances

        def add_run(run: Index, result: Tensor) -> Tensor:
            some = (jax.lax.dynamic_slice_in_dim(part, run * bands, bands, -1) for part in parts)
            return jax.lax.dynamic_update_slice_in_dim(result, passed(*some), run * bands, 2)

        result = jax.lax.fori_loop(0, math.ceil(all_bands / bands), add_run, whole)
    return result if noise is not None else jnp.where(problem.observed, problem.values, result)


def _principal_axes(image: Tensor, size: Size) -> Float[Array, "bands bands"]:
    """As columns; the pixels vary most along the last."""
    inside = within(size, image.shape)
    centred = ((image - image.mean(axis=(0, 1), where=inside)) * inside).reshape(-1, image.shape[2])
    return jnp.linalg.eigh(centred.T @ centred)[1]


def _slack_covariance(image: Tensor, size: Size) -> Float[Array, "bands bands"]:
    """That of the image's differences, flattened somewhat, with a mean diagonal of 1."""
    variances, components = jnp.linalg.eigh(step_scatter(image, size))
    variances = jnp.maximum(variances, 1e-12) ** 0.7
    return (components * (variances / variances.mean() + 0.002)) @ components.T
