"""The parts of the `best` preset that need no fit."""

import numpy as np
import pytest
from scipy import ndimage

from pltd_jax import draw_mask
from pltd_jax.core.errors import Drafts, ErrorModel
from pltd_jax.core.holdout import HeldOut
from pltd_jax.data.noise import band_weights, noise_variances
from pltd_jax.data.observation import Observation
from pltd_jax.recipes.holdout import held_out

SHAPE = 96, 96, 8


def observation(pattern, rate, shape=SHAPE):
    return Observation.of(np.random.default_rng(0).random(shape), draw_mask(pattern, shape, rate))


def depth(gaps):
    return ndimage.distance_transform_edt(gaps[..., 0])[gaps[..., 0]].mean()


@pytest.mark.parametrize(
    ("pattern", "rate"),
    [
        ("random", 0.05),
        ("random", 0.9),
        ("tube", 0.2),
        ("stripes", 0.7),
        ("text", 0.9),
        ("holes", 0.9),
    ],
)
def test_a_trial_lacks_some_observed_entries_and_keeps_the_scaling(pattern, rate):
    seen = observation(pattern, rate)
    held = held_out(seen, seed=0)
    trial = seen.without(held)
    assert not (held & ~seen.observed).any()
    assert 0.05 < held.sum() / seen.observed.sum() <= 0.2
    np.testing.assert_array_equal(trial.values, np.where(held, 0, seen.values))
    assert not trial.data[held].any()
    assert (held == held[..., :1]).all() == (pattern != "random")


def test_held_out_entries_are_shaped_like_the_gaps():
    holes = observation("holes", 0.9, (192, 192, 3))
    assert depth(held_out(holes, 0)) == pytest.approx(depth(holes.gaps), rel=0.3)
    assert depth(held_out(observation("tube", 0.5), 0)) < 1.05
    stripes = held_out(observation("stripes", 0.7), 0)
    assert stripes[1:][stripes[:-1]].mean() > 0.9


def test_what_is_outside_the_scene_is_no_model_for_held_out_entries():
    outside = np.zeros(SHAPE, bool)
    outside[:, :40] = True
    seen = Observation.of(np.ones(SHAPE), draw_mask("tube", SHAPE, 0.9) & ~outside, outside)
    assert depth(held_out(seen, 0)) < 1.05


def test_weights_follow_firm_evidence_and_else_stay_at_their_default():
    truth, *errors = np.random.default_rng(0).normal(size=(4, *SHAPE))
    base, others = truth + errors[0], [truth + 0.01 * errors[1], truth + 5 * errors[2]]
    held, none = (HeldOut.of(truth, np.full(SHAPE, each)) for each in (True, False))
    weights = held.weights(base, others, 0.5).tolist()
    assert weights == pytest.approx([1, 0], abs=0.05)
    blend = base + np.tensordot(weights, others - base, 1)
    assert held.gain(blend, base)[1] > 5 > -5 > held.gain(others[1], base)[1]
    assert none.weights(base, others, 0.5).tolist() == [0.5, 0.5]


def test_errors_are_expected_where_they_are():
    rng = np.random.default_rng(0)
    deviation = np.where(np.arange(96) < 48, 0.1, 0.01)[:, None, None] * np.ones(SHAPE)
    final, error = (deviation * rng.normal(size=(2, *SHAPE))).astype(np.float32)
    held = rng.random(SHAPE) < 0.05
    drafts = Drafts(~held & (rng.random(SHAPE) < 0.3), final, final / 2, final / 3)
    expected = np.sqrt(ErrorModel.of(drafts, HeldOut.of(final + error, held)).squared(drafts))
    assert np.median(expected[:40]) == pytest.approx(0.1, rel=0.2)
    assert np.median(expected[56:]) == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("rate", [0.2, 1.0])
def test_each_bands_noise_is_found_beside_an_edge(rate):
    rng, deviations = np.random.default_rng(0), np.array([0.01, 0.03, 0.08])
    image = np.tri(96)[..., None] + deviations * rng.normal(size=(96, 96, 3))
    seen = Observation.of(image, rng.random(image.shape) < rate)
    assert np.sqrt(noise_variances(seen)) * seen.spans == pytest.approx(deviations, rel=0.2)
    assert (np.diff(band_weights(noise_variances(seen))) < 0).all()
