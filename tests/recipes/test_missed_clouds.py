"""A series learns nothing from missed clouds, and knows what its empty dates are worth."""

import numpy as np
import pytest
from scipy import ndimage

from pltd_jax import core, restore
from pltd_jax.core.series.dates import across_dates
from pltd_jax.core.series.sensors import Sensor

DAYS = 5.0 * np.arange(8)
HAZE, MOWN = np.s_[8:18, 16:26, :, 3], np.s_[20:, :12, :, 5:]

pytestmark = pytest.mark.usefixtures("near_patches", "small_blocks")


def texture(seed, radius=1.5):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(32, 32)), radius)
    return (field / field.std())[:, :, None, None]


@pytest.fixture(scope="module")
def ground():
    """Two bands that grow, and a field that is mown and stays so."""
    noise = np.random.default_rng(0).normal(0, 0.004, (32, 32, 2, 8))
    clean = 0.3 + 0.04 * texture(1) + 0.001 * DAYS * (1 + 0.3 * texture(2)) * [[1], [2]] + noise
    clean[MOWN] -= 0.15
    return clean.astype(np.float32)


@pytest.fixture(scope="module")
def hazy(ground):
    given = ground.copy()
    given[HAZE] += 0.3
    given[8:18, 6:16, :, 3] = given[..., 1] = np.nan
    return given


def restored(given, **options):
    with pytest.warns(UserWarning) as remarks:
        result = restore(given, times=DAYS, settings={"patch_rounds": 0}, **options)
    return result, " ".join(str(each.message) for each in remarks)


def rmse(estimate, truth):
    return float(np.sqrt(np.mean((np.asarray(estimate) - truth) ** 2)))


def test_haze_is_marked_and_kept_and_does_not_spread(ground, hazy):
    (result, remarks), (trusting, _) = restored(hazy), restored(hazy, suspect="trust")
    assert result.suspect[HAZE].all()
    assert not result.suspect[MOWN].any()
    assert result.suspect.sum() == result.suspect[..., 3].sum() < hazy[..., 3].size / 3
    assert f"{result.suspect.sum():,} observed entries" in remarks
    np.testing.assert_array_equal(result.image[np.isfinite(hazy)], hazy[np.isfinite(hazy)])
    beside = np.s_[8:18, 6:16, :, 3]
    assert rmse(result.image[beside], ground[beside]) < 0.02
    assert not trusting.suspect.any()
    assert rmse(trusting.image[beside], ground[beside]) > 0.04


def test_suspect_entries_alone_are_replaced_on_request(ground, hazy):
    result, _ = restored(hazy, suspect="fill")
    assert rmse(result.image[HAZE], ground[HAZE]) < 0.02
    kept = np.isfinite(hazy) & ~result.suspect
    np.testing.assert_array_equal(result.image[kept], hazy[kept])


def test_light_entries_are_not_learned_from(ground, hazy):
    weights = np.ones(hazy.shape)
    weights[HAZE] = 0.1
    result, _ = restored(hazy, weights=weights, suspect="trust")
    np.testing.assert_array_equal(result.suspect, weights < 1)
    assert rmse(result.image[8:18, 6:16, :, 3], ground[8:18, 6:16, :, 3]) < 0.02


def test_an_empty_date_has_an_error_of_its_own(ground, hazy):
    result, _ = restored(hazy, uncertainty=True)
    missed = np.abs(result.image - ground)[..., 1]
    assert (missed < 1.645 * result.uncertainty[..., 1]).mean() > 0.8
    assert result.error.on_empty_dates == pytest.approx(rmse(result.uncertainty[..., 1], 0))
    assert result.error.under_clouds not in (None, result.error.on_empty_dates)


def test_a_sliver_is_no_worse_than_an_empty_date(ground):
    def error(clear_pixels):
        observed = np.ones(ground.shape, bool)
        observed[..., 2] = False
        observed[0, :clear_pixels, :, 2] = True
        wild = np.where(observed, ground, 0.6)  # as a fill from three pixels may be
        found = across_dates(core.Problem(ground, observed, times=DAYS), wild)
        return rmse(found.values[..., 2], ground[..., 2])

    assert error(3) < max(2 * error(0), 0.015)


def test_a_coarse_sensor_gives_the_change_that_one_clear_date_cannot():
    first = 305 + 2 * texture(1, 3) + 0.5 * texture(2)
    truth = np.concatenate([first, first + 8], axis=3).astype(np.float32)
    coarse = ndimage.uniform_filter(truth, (8, 8, 1, 1)) - 1
    observed, days = np.broadcast_to([True, False], truth.shape), np.float32([0, 32])
    noise = np.random.default_rng(0).normal(size=truth.shape).astype(np.float32)
    guided, useless = (
        across_dates(
            core.Problem(truth, observed, times=days), truth * observed, (Sensor(each, days),)
        )
        for each in (coarse, noise)
    )
    assert rmse(guided.values, truth) < 0.1
    np.testing.assert_allclose(useless.values[..., 1], first[..., 0], atol=0.01)
    assert useless.variances[..., 1].min() > 5**2  # nothing could be tested


def test_radar_on_its_own_dates_shows_a_harvest_that_clouds_hide():
    days, passes = np.float32([0, 10, 20, 30, 50, 70, 80, 90]), np.arange(1, 92, 3, dtype="f4")
    cut = 35 + 30 * (texture(3, 5) > 0)

    def crop(when):
        return (when < cut).astype(np.float32)

    truth = 0.2 + 0.6 * crop(days)
    radar = -20 + 6 * crop(passes) + np.random.default_rng(0).normal(0, 1, (32, 32, 1, len(passes)))
    observed = np.broadcast_to(days != 50, truth.shape)
    problem = core.Problem(truth, observed, times=days)
    alone, guided = (
        rmse(across_dates(problem, truth * observed, sensors).values[..., 4], truth[..., 4])
        for sensors in ((), (Sensor(radar.astype(np.float32), passes),))
    )
    assert guided < 0.7 * alone
