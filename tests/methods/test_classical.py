"""Each classical method recovers data that fits its own model, and stops when it has."""

import numpy as np
import pytest

from pltd_jax import InputError, draw_mask, restore, restore_many
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods import find_method

METHODS = ["tnn", "ftnn", "trlrf", "fctn", "mttd", "tctv"]
SHAPE, VIDEO = (24, 21, 6), (12, 11, 3, 6)


def network(subscripts, shape, rank=2):
    rng, terms = np.random.default_rng(0), subscripts.split(",")
    factors = [
        rng.uniform(size=(side, *[rank] * (len(term) - 1)))
        for side, term in zip(shape, terms, strict=True)
    ]
    factors[0][0] = 0  # a black row, so that subtracting the bands' minima keeps the ranks
    return np.einsum(subscripts, *factors)


def low_tubal_rank():
    rng = np.random.default_rng(0)
    left, right = (np.fft.rfft(rng.standard_normal((side, SHAPE[2]))) for side in SHAPE[:2])
    return np.fft.irfft(left[:, None] * right)


def separable():
    """Of rank one in every slice, whatever the transform along the bands."""
    rng = np.random.default_rng(0)
    return np.einsum("i,j,k", *(rng.uniform(0.2, 1, side) for side in SHAPE))


def blocks():
    """Of low rank, and piecewise constant."""
    rows, columns, bands = np.indices(SHAPE)
    return (1.0 + (rows >= 10)) * (1 + (columns // 7) % 2) * (4 + bands)


def error_in_gaps(result, truth, observed):
    assert result.status == "ok"
    return np.sqrt(np.mean((result.image - truth)[~observed] ** 2)) / truth.std()


def defaults(method, shape):
    observation = Observation.of(np.zeros(shape, np.uint8), np.ones(shape, bool))
    return find_method(method)[1].configure(survey(observation), "paper")


@pytest.mark.parametrize(
    ("method", "truth", "settings"),
    [
        ("tnn", low_tubal_rank(), {}),
        ("ftnn", separable(), {"tolerance": 1e-3}),
        ("mttd", blocks(), {"smooth": False}),
        ("mttd", blocks(), {"smooth": True}),
        ("tctv", blocks(), {}),
        ("tctv", blocks(), {"transform": "fft", "along_bands": False}),
        ("trlrf", network("iab,jbc,kca", SHAPE), {"fit_weight": 100}),
        ("fctn", network("iab,jac,kbc", SHAPE), {"ranks": "3x3x3"}),
    ],
)
def test_a_method_recovers_its_own_model_and_stops(method, truth, settings):
    observed = draw_mask("random", SHAPE, 0.6)
    result = restore(truth, observed, method=method, steps=3000, settings=settings)
    assert error_in_gaps(result, truth, observed) < 0.03
    assert 10 < len(result.history) < 3000
    assert result.history[-1] < result.history[0] / 100


@pytest.mark.parametrize(
    ("method", "subscripts", "settings", "parameters"),
    [
        ("trlrf", "iab,jbc,kcd,tda", {"rank": 4, "fit_weight": 100}, sum(VIDEO) * 4**2),
        ("fctn", "iabc,jade,kbdf,tcef", {"ranks": 6 * (2,)}, sum(VIDEO) * 2**3),
    ],
)
def test_video_is_of_order_four_even_without_one_band(method, subscripts, settings, parameters):
    truth, observed = network(subscripts, VIDEO), draw_mask("random", VIDEO, 0.8)
    observed[:, :, 1, 2] = False
    with pytest.warns(UserWarning, match="no observed entry"):
        result = restore(truth, observed, method=method, settings=settings)
    assert result.parameters == parameters
    observed[:, :, 1, 2] = True  # that band is interpolated, not fitted
    assert error_in_gaps(result, truth, observed) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_band_keeps_its_true_zeros_and_a_flat_one_stays_flat(method):
    """In one batch, where the flat image stops first."""
    half_black = np.outer([0, 0, 0, 0, 1, 1, 1], np.ones(5, np.float32))
    observed = np.ones(half_black.shape, bool)
    observed[1, 2] = observed[5, 3] = False
    images = [half_black, np.full_like(half_black, 7)]
    # On so few entries the ring's nuclear norms would outweigh the fit.
    settings = {"fit_weight": 100} if method == "trlrf" else {}
    edge, flat = restore_many(
        images, 2 * [observed], method=method, settings=settings, batch_size=2
    )
    assert edge.image[1, 2] < 0.2
    assert edge.image[5, 3] > 0.5
    np.testing.assert_array_equal(flat.image, 7)


def test_a_looser_tolerance_stops_the_same_fit_sooner():
    truth, observed = low_tubal_rank(), draw_mask("random", SHAPE, 0.6)
    loose, endless = (
        restore(truth, observed, method="tnn", settings={"tolerance": tolerance}).history
        for tolerance in (1e-2, 0)
    )
    assert len(loose) < len(endless) == 500
    np.testing.assert_array_equal(loose, endless[: len(loose)])


def test_smoothness_fills_whole_missing_pixels():
    truth, observed = blocks(), draw_mask("tube", SHAPE, 0.6)
    assert error_in_gaps(restore(truth, observed, method="tctv"), truth, observed) < 0.1


@pytest.mark.parametrize(
    ("method", "shape", "field", "expected"),
    [
        ("ftnn", (8, 8), "levels", 1),
        ("ftnn", (8, 8, 3), "levels", 2),
        ("ftnn", (8, 8, 31), "levels", 4),
        ("tctv", (8, 8, 3), "along_bands", False),
        ("tctv", (8, 8, 31), "along_bands", True),
        ("mttd", (8, 8, 3), "band_variation", 0),
        ("mttd", (8, 8, 31), "band_variation", 0.5),
        ("trlrf", (256, 256, 3), "rank", 4),
        ("trlrf", (256, 256, 31), "rank", 12),
        ("fctn", (256, 256, 31), "ranks", (32, 5, 5)),
        ("fctn", (144, 176, 3, 30), "ranks", (29, 2, 5, 2, 5, 2)),
    ],
)
def test_defaults_follow_the_shape(method, shape, field, expected):
    assert getattr(defaults(method, shape), field) == expected


def test_smooth_mttd_has_its_own_penalty_unless_given_one():
    plain = defaults("mttd", SHAPE)
    assert plain.changed({"smooth": "false"}).penalty == 1e-3
    assert plain.changed({"smooth": "true"}).penalty == 1e-4
    assert plain.changed({"smooth": True, "penalty": 0.5}).penalty == 0.5


def test_fctn_wants_a_rank_for_each_pair_of_axes():
    observed = draw_mask("random", VIDEO, 0.5)
    with pytest.raises(InputError, match="needs 6"):
        restore(np.ones(VIDEO), observed, method="fctn", settings={"ranks": "3x3x3"})
