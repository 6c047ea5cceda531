"""Dates, references and orders of axes, as `restore` takes them."""

import datetime
import itertools
import warnings

import cftime
import numpy as np
import pandas as pd
import pytest

from pltd_jax import InputError, restore, restore_many
from pltd_jax.data.gaps import mask_for
from pltd_jax.data.times import days_of
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.io.inputs.axes import doubt_about

SERIES = np.random.default_rng(0).random((6, 7, 2, 4))
CLEAR = np.random.default_rng(1).random((6, 7, 4)) < 0.8
ISO = ["1970-01-11", "1970-01-02", "1970-01-02", "1971-01-01"]
DAYS = 10, 1, 1, 365


@pytest.mark.parametrize(
    "times",
    [
        ISO,
        DAYS,
        [19700111, 19700102, 19700102, 19710101],
        *(np.array(ISO, f"datetime64[{unit}]") for unit in ("D", "s", "ns")),
        np.array(DAYS, "timedelta64[D]").astype("timedelta64[h]"),
        [datetime.timedelta(days) for days in DAYS],
        [datetime.date.fromisoformat(text) for text in ISO],
        [datetime.datetime.fromisoformat(f"{text}T02:00+02:00") for text in ISO],
        [f"{text}T00:00Z" for text in ISO],
        pd.DatetimeIndex(ISO),
        pd.Series(pd.DatetimeIndex(ISO, tz="UTC").tz_convert("Asia/Tokyo")),
        pd.PeriodIndex(ISO, freq="D"),
        cftime.num2date(DAYS, "days since 1970-01-01", "360_day"),
    ],
)
def test_times_of_any_kind_become_days(times):
    assert scene_of(SERIES, times=times)[0].times == DAYS


def test_months_and_hours_count():
    assert days_of(np.array(["1970-02", "1970-03"], "datetime64[M]")) == (31, 59)
    assert days_of(["1970-02", "1970-01-01T18:00"]) == (31, 0.75)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (SERIES, {"times": range(5)}, "5 times for the 4 frames"),
        (SERIES, {"times": range(6)}, "time_axis=0"),
        (SERIES, {"times": np.array([*ISO[:3], "NaT"], "datetime64[D]")}, "time 4 of 4 is missing"),
        (SERIES, {"times": [0, np.nan, 2, 3]}, "time 2 of 4 is missing"),
        (SERIES, {"times": [*pd.DatetimeIndex(ISO[:3]), pd.NaT]}, "time 4 of 4 is missing"),
        (SERIES, {"times": ["01/02/2020"] * 4}, "'01/02/2020' is not a date"),
        (SERIES, {"times": "2020-01-01"}, "flat list"),
        (SERIES[..., 0, 0], {"times": range(7)}, "one plane"),
        (SERIES[..., 0], {"times": range(2), "band_axis": 2}, "give time_axis"),
        (SERIES, {"band_axis": 4}, "band_axis=4 does not fit"),
        (SERIES, {"band_axis": 3, "time_axis": -1}, "name each once"),
        (SERIES[..., 0], {"band_axis": 0, "time_axis": 1}, "leave two"),
        (np.ones((5, 2, 16, 16)), {"time_axis": 0}, "band_axis=1 too"),
        (SERIES, {"reference": [SERIES, SERIES[1:]]}, "reference 2 is 5 x 7 pixels"),
        (SERIES, {"reference": SERIES * 0, "nodata": 0}, "reference 1 has no observed entry"),
        (SERIES, {"reference": "other.tif"}, "reference 1: the data has type"),
        (SERIES, {"observed": CLEAR[..., :2]}, r"must be \(6, 7\), \(6, 7, 4\) or"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, cause):
    with pytest.raises(InputError, match=cause):
        restore(data, method="linear", **options)


def test_references_keep_their_own_bands_and_gaps():
    masked = np.ma.masked_array(SERIES[:, :, 0], ~CLEAR)
    marked = np.where(CLEAR[..., 0], 1, -9)
    first, second = scene_of(SERIES, reference=[masked, marked], nodata=-9)[0].references
    assert (first.shape, first.census.gaps) == ((6, 7, 4), (~CLEAR).sum())
    assert (second.shape, second.census.gaps) == ((6, 7), (~CLEAR[..., 0]).sum())


@pytest.mark.parametrize(("bands", "time"), list(itertools.permutations(range(4), 2)))
def test_any_order_of_axes_gives_the_same_values(bands, time):
    def moved(array):
        return np.moveaxis(array, (2, 3), (bands, time))

    clear, other = moved(CLEAR[:, :, None]).squeeze(bands), moved(SERIES[..., :1]).squeeze(time)
    options = {"times": ISO, "band_axis": bands, "time_axis": time}
    scene, _ = scene_of(moved(SERIES), reference=other, **options)
    np.testing.assert_array_equal(scene.references[0].data, SERIES[..., 0])
    expected = restore(SERIES, CLEAR, times=ISO, method="linear").image
    result = restore(moved(SERIES), clear, method="linear", **options)
    np.testing.assert_array_equal(result.image, moved(expected))


def test_standard_errors_go_back_in_the_given_order(monkeypatch):
    monkeypatch.setattr("pltd_jax.restoring.repair.Repair.error_mosaic", lambda _: SERIES[:, :, 1])
    whole = np.moveaxis(SERIES[:, :, 0], 2, 0)  # nothing to fit
    errors = restore(whole, time_axis=0, method="linear", uncertainty=True).uncertainty
    np.testing.assert_array_equal(errors, np.moveaxis(SERIES[:, :, 1], 2, 0))


def test_a_cube_with_a_time_axis_is_a_series():
    scene, _ = scene_of(np.ones((3, 6, 7)), time_axis=0)
    assert (scene.shape, scene.times) == ((6, 7, 3), (0, 1, 2))
    assert scene_of(np.ones((3, 6, 7)), band_axis=0)[0].times is None


def test_each_of_many_images_has_its_own_times_and_axes():
    cube = np.where(CLEAR, SERIES[:, :, 0], np.nan)
    options = {"times": [ISO, ISO], "reference": [None, None], "time_axis": [None, 0]}
    last, first = restore_many([cube, np.moveaxis(cube, 2, 0)], method="linear", **options)
    np.testing.assert_array_equal(np.moveaxis(first.image, 0, 2), last.image)
    with pytest.raises(InputError, match="give 2 lists of times"):
        restore_many([cube, cube], times=ISO)


@pytest.mark.parametrize(
    "shape",
    [(6, 250, 250), (48, 100, 100), (10, 201, 301), (580, 31, 43), (20, 4, 64, 64), (9, 48, 64, 3)],
)
def test_a_shape_with_bands_or_time_first_is_doubted(shape):
    assert "time_axis=0" in doubt_about(shape)


@pytest.mark.parametrize(
    "shape",
    [
        *[(31, 31, 1, 660), (31, 43, 580), (140, 80, 103), (144, 176, 3, 10), (20, 30, 3)],
        *[(145, 145, 200), (1476, 256, 145), (512, 217, 204), (64, 64, 64), (100, 100, 6, 48)],
    ],
)
def test_an_ordinary_shape_is_not(shape):
    assert doubt_about(shape) is None


def test_the_doubt_is_a_warning_that_an_argument_settles():
    cube = np.ones((3, 16, 16))
    with pytest.warns(UserWarning, match="band_axis=0"):
        restore(cube, method="linear")
    with warnings.catch_warnings(action="error"):
        for settled in {"band_axis": 0}, {"band_axis": 2}, {"times": range(16)}:
            scene_of(cube, **settled)


@pytest.mark.parametrize("frames", [2, 3, 4])
def test_one_mask_a_date_serves_all_bands(frames):
    shape, clear = (6, 7, 2, frames), CLEAR[..., :frames]
    for mask in clear, clear[:, :, None]:
        np.testing.assert_array_equal(mask_for(shape, mask), np.stack([clear, clear], 2))
    assert (mask_for(shape, CLEAR[..., [0, 0, 0]]) == CLEAR[..., :1, None]).all()
    assert (mask_for(shape, CLEAR[..., :2, None]) == CLEAR[..., :2, None]).all()
