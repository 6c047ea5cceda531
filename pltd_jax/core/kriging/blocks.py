"""Kriging of one small block, with a covariance between pixels that the other dates supply.

Two pixels of one date go together if they are near, and if they look alike on the dates and in the
references that resemble it. So a field that was harvested, or a river that rose, is filled from its
own clear part.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from pltd_jax.ops.regression import solved

NEIGHBOURS = 256  # observed pixels that a block is conditioned on
CLUES = (-0.3, -0.5, 0, 1, 1, 0, 3.5, 0)  # what each counts before any is learned


class Weights(NamedTuple):
    """The learned part. A channel's say is a softmax over the clues in `_clues`."""

    likeness: Float[Array, " clues"]  # for telling which pixels are alike
    template: Float[Array, " clues"]  # for the pattern that the date is expected to show
    template_share: Float[Array, ""]
    log_terms: Float[Array, " 13"]
    stretch: Float[Array, "2 2"]  # of distances


class Block(NamedTuple):
    """The neighbours come first, and then the pixels to fill. Both are padded."""

    places: Float[Array, "pixels 2"]
    real: Float[Array, " pixels"]
    values: Float[Array, "pixels channels"]  # with their gaps filled
    observed: Float[Array, "pixels channels"]
    live: Float[Array, " channels"]  # 1 if it is observed anywhere
    targets: Int[Array, " bands"]  # the channels of the date
    lags: Float[Array, "channels 3"]  # from that date, in time and season; and 1 for a reference


def first_weights() -> Weights:
    parts = CLUES, CLUES, 0.3, [0] * 13, np.eye(2)
    return Weights(*(jnp.array(part, jnp.float32) for part in parts))


def predict(weights: Weights, block: Block) -> Float[Array, "pixels bands"]:
    known, wanted = np.s_[:NEIGHBOURS], np.s_[NEIGHBOURS:]
    real = block.real[known].astype(jnp.float32)
    share = real / jnp.maximum(real.sum(), 1)
    means = share @ block.values[known]
    deviations = jnp.sqrt(share @ jnp.square(block.values[known] - means) + 1e-4)
    scores = (block.values - means) / deviations

    clues, is_other = (
        _clues(block, scores, deviations),
        block.live.at[block.targets].set(0),
    )
    says = jnp.exp(clues @ weights.template) * is_other[:, None]
    template = scores @ (says / (says.sum(axis=0) + 0.1))
    says = jnp.exp(clues @ weights.likeness).mean(axis=1) * is_other
    looks = scores * jnp.sqrt(says / (says.sum() + 0.1) + 1e-12)

    covariance, nugget = _covariance(weights, block.places @ weights.stretch, looks, template)
    covariance *= real
    gram = covariance[known] * real[:, None] + jnp.diag(nugget + 1 - real)
    expected = weights.template_share * template
    surprise = (scores[known, block.targets] - expected[known]) * real[:, None]
    scores = expected[wanted] + covariance[wanted] @ solved(gram, surprise)
    return means[block.targets] + deviations[block.targets] * scores


def _clues(
    block: Block, scores: Float[Array, "pixels channels"], deviations: Float[Array, " channels"]
) -> Float[Array, "channels bands clues"]:
    """What tells how much a channel knows of each band of the date."""
    shares = [
        block.real[part] / jnp.maximum(block.real[part].sum(), 1)
        for part in (np.s_[:NEIGHBOURS], np.s_[NEIGHBOURS:])
    ]
    seen = jnp.split(block.observed.astype(jnp.float32), [NEIGHBOURS])
    clear = [jnp.log(share @ part + 0.02) for share, part in zip(shares, seen, strict=True)]
    known = scores[:NEIGHBOURS]
    correlation = (known.T * shares[0]) @ known[:, block.targets]
    of_channel = [clue[:, None] for clue in (*block.lags.T, *clear)]
    clues = *of_channel, correlation, correlation**2, jnp.log(deviations)[:, None]
    return jnp.stack(jnp.broadcast_arrays(*clues), axis=2)


def _covariance(
    weights: Weights,
    places: Float[Array, "pixels 2"],
    looks: Float[Array, "pixels channels"],
    template: Float[Array, "pixels bands"],
) -> tuple[Float[Array, "pixels neighbours"], Float[Array, ""]]:
    """Three ranges in space, times three kinds of likeness; and the nugget."""
    terms, known = jnp.exp(weights.log_terms), np.s_[:NEIGHBOURS]
    apart = jnp.sqrt(sum(jnp.square(axis[:, None] - axis[known]) for axis in places.T) + 1e-4)
    linear, norms = looks @ looks[known].T, jnp.square(looks).sum(axis=1)
    alike = 1 / (1 + terms[0] * jnp.maximum(norms[:, None] + norms[known] - 2 * linear, 0))
    near = jnp.exp(-apart * terms[1] / 2) * (terms[2] + 0.3 * terms[3] * linear + terms[4] * alike)
    far = jnp.exp(-apart * terms[5] / 20) * (terms[6] + terms[7] * linear + terms[8] * alike)
    anywhere = 10 + 3 * terms[9] * linear + terms[10] * alike
    gain = terms[11] * template @ template[known].T / template.shape[1]
    return 0.1 * (near + far + anywhere) + gain, 0.02 * terms[12] + 1e-3
