"""Clouds, dates and references through `restore`. Few shapes, since each one is compiled."""

import jax
import numpy as np
import pytest
from scipy import ndimage

from pltd_jax import restore
from pltd_jax.core import kriging
from pltd_jax.data.scene import Scene
from pltd_jax.restoring.tiles import SMALL_TILE, tiles_with_gaps

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*no observed entry"),
    pytest.mark.usefixtures("small_blocks"),
]


def landscape(seed, shape=(80, 80)):
    """With detail at all scales."""
    noise = np.random.default_rng(seed).normal(size=(3, *shape))
    return sum(s * ndimage.gaussian_filter(n, s) for s, n in zip((0.7, 2, 6), noise, strict=True))


def clear_sky(seed, shape=(80, 80)):
    haze = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2.5)
    return haze < np.quantile(haze, 0.75)


LAND, CLEAR = landscape(0), clear_sky(1)
# Three years of a place that greens each summer. One summer's day is empty, and one day repeats.
DAYS = np.array([10, 100, 190, 280, 370, 460, 555, 650, 740, 830, 920, 920, 1010, 1100])
EMPTY = 6
GREEN = np.sin(np.pi * DAYS / 365.25) ** 2
SERIES = np.dstack(
    [
        LAND[:24, :24] + green * (3 + LAND[-24:, -24:]) + 0.1 * landscape(day, (24, 24))
        for day, green in enumerate(GREEN, 20)
    ]
)
SEEN = np.dstack([clear_sky(day, (24, 24)) & (day != EMPTY) for day in range(len(DAYS))])


def kriged(data=LAND, observed=CLEAR, **options):
    return restore(data, observed, method="kriging", **options)


def rmse(image, truth=LAND, where=~CLEAR):
    return np.sqrt(np.mean(np.square(image - truth)[where]))


@pytest.fixture(scope="module")
def alone():
    return kriged(uncertainty=True)


@pytest.fixture(scope="module")
def series():
    return kriged(SERIES, SEEN, times=DAYS, uncertainty=True)


@pytest.mark.parametrize(
    ("name", "truth", "seen"),
    [
        ("alone", LAND, CLEAR),
        ("series", SERIES, SEEN),
    ],
    ids=["image", "series"],
)
def test_nine_in_ten_true_values_lie_in_their_intervals(name, truth, seen, request):
    result = request.getfixturevalue(name)
    inside = np.abs(result.image - truth) <= 1.645 * result.uncertainty
    assert 0.85 < inside[~seen].mean() < 0.95


def test_the_errors_hold_to_two_percent(alone, series):
    clouds = ~SEEN & (np.arange(len(DAYS)) != EMPTY)
    assert rmse(alone.image) < 1.02 * 0.2955
    assert rmse(series.image, SERIES, clouds) < 1.02 * 0.04768
    assert rmse(series.image[..., EMPTY], SERIES[..., EMPTY], ...) < 1.02 * 0.07467


def test_neither_error_bars_nor_what_lies_under_the_mask_change_the_image(alone):
    plain = kriged(np.where(CLEAR, LAND, 1e9))
    np.testing.assert_array_equal(plain.image, alone.image)
    assert (alone.preset, alone.uncertainty[CLEAR].max(), plain.uncertainty) == ("fast", 0, None)


def test_a_reference_helps_though_it_has_other_units_and_its_own_clouds(alone):
    reference = np.where(clear_sky(2), 900 - 100 * (LAND + 0.2 * landscape(3)), np.nan)
    assert rmse(kriged(reference=reference).image) < 1.02 * 0.1424 < rmse(alone.image) / 2


@pytest.mark.parametrize(
    "reference",
    [np.random.default_rng(4).normal(size=LAND.shape), landscape(5)],
    ids=["noise", "another place"],
)
def test_a_useless_reference_is_set_aside(reference, alone):
    result = kriged(reference=reference)
    assert result.tuning[0]["reference_used"] is False
    np.testing.assert_array_equal(result.image, alone.image)


def test_what_is_outside_is_neither_filled_nor_learned_from():
    outside = np.zeros(LAND.shape, bool)
    outside[30:38, 30:38] = True
    first, second = (
        kriged(np.where(outside, value, LAND), outside=outside).image for value in (np.nan, 1e6)
    )
    np.testing.assert_array_equal(first[~outside], second[~outside])
    assert np.isnan(first[outside]).all()
    assert (second[outside] == 1e6).all()


def test_other_dates_show_what_a_cloud_hides(series):
    clouds = ~SEEN & (np.arange(len(DAYS)) != EMPTY)
    each_alone = restore(SERIES, SEEN, method="linear", times=DAYS).image
    assert rmse(series.image, SERIES, clouds) < 0.4 * rmse(each_alone, SERIES, clouds)


def test_an_empty_date_follows_the_season(series):
    between = SERIES[..., [EMPTY - 1, EMPTY + 1]].mean(axis=2)
    missed, by_index = (
        rmse(each, SERIES[..., EMPTY], ...) for each in (series.image[..., EMPTY], between)
    )
    assert missed < by_index / 3


def test_neither_the_order_of_the_dates_nor_error_bars_change_a_series(series):
    order = np.roll(np.arange(len(DAYS)), 5)
    again = kriged(SERIES[..., order], SEEN[..., order], times=DAYS[order])
    np.testing.assert_allclose(again.image, series.image[..., order], atol=1e-9)


def test_a_program_that_has_turned_on_float64_gets_the_same(series):
    with jax.enable_x64(True):
        np.testing.assert_array_equal(kriged(SERIES, SEEN, times=DAYS).image, series.image)


def test_a_fit_that_learns_nothing_is_left_out(alone, lighten):
    lighten(patch_rounds=0)
    settings = {"latent": "low_rank", "fill_residual": False}
    result = restore(LAND, CLEAR, steps=2, learning_rate=1e-12, settings=settings)
    assert (len(result.history), result.tuning[0]["fit_share"]) == (2, 0)
    np.testing.assert_array_equal(result.image, alone.image)


def test_tiles_share_one_trial_leave_no_seam_and_resume(alone, pltd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", np.where(CLEAR, LAND, np.nan))
    command, calls = ("restore", "in.npy", "--method=kriging", "--tile_size=48"), []

    def counted(method):
        def call(*arguments, **named):
            calls.append(method.__name__)
            if len(calls) == 9:
                raise KeyboardInterrupt
            return method(*arguments, **named)

        return call

    for name in ("learn", "apply"):
        monkeypatch.setattr(kriging, name, counted(getattr(kriging, name)))
    assert pltd(*command, "--output=whole.npy").returncode == 0
    assert calls == ["learn", *["apply"] * 4]
    assert [pltd(*command, "--output=cut.npy").returncode for _ in range(2)] == [130, 0]
    assert calls[9:] == ["learn", "apply", "apply"]
    np.testing.assert_array_equal(np.load("cut.npy"), tiled := np.load("whole.npy"))
    assert rmse(tiled) < 1.05 * rmse(alone.image)
    steps = [np.abs(np.diff(tiled - alone.image, axis=axis)).max() for axis in (0, 1)]
    assert max(steps) < rmse(alone.image) / 2


def test_a_few_dead_pixels_get_small_tiles_and_a_cloud_does_not():
    image = np.ones((2000, 2000), np.float32)
    image[*np.random.default_rng(0).integers(2000, size=(2, 50))] = np.nan

    def sides():
        return {
            max(image[each.context].shape) for each in tiles_with_gaps(Scene(image), None, True)
        }

    assert max(sides()) <= SMALL_TILE
    image[300:500, 300:500] = np.nan
    assert min(sides()) > 4 * SMALL_TILE
