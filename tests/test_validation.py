"""Hiding clear entries, scoring their fills, and the files that say so."""

import csv
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import pltd_jax
from pltd_jax import InputError
from pltd_jax.data.scene import Scene
from pltd_jax.recipes.choices import Choices
from pltd_jax.validation.baseline import interpolated
from pltd_jax.validation.hiding import on_whole_dates, under_clouds
from pltd_jax.validation.plan import Plan
from pltd_jax.validation.sample import sample_of

validate = partial(pltd_jax.validate, method="linear")
DAYS = np.array([0, 10, 20, 30, 40])
DATES = np.datetime64("2021-03-01") + DAYS
# Flat in space, and a parabola in time: a line between a date's neighbours is 1 or 3 too high.
TRUTH = np.zeros((16, 16, 1, 1)) + np.outer([1, 3], (DAYS / 10) ** 2) + 5
CLOUDY = TRUTH.copy()
CLOUDY[2:12, 3:12, :, 0] = np.nan


def scores(rows, method, hidden, band=None, date=None):
    keys = {"method": method, "hidden": hidden, "band": band, "date": date}
    [row] = (row for row in rows if keys.items() <= row.items())
    return row


def test_the_rows_have_the_errors_by_band_and_by_date():
    found = validate(CLOUDY, times=DATES)
    row = scores(found.rows, "interpolation", "dates", 2, "2021-03-21")
    assert list(row.values())[4:] == [3, 3, None, 256]
    assert scores(found.rows, "linear", "dates", None, "2021-03-31")["rmse"] == pytest.approx(
        5**0.5
    )
    assert scores(found.rows, "linear", "dates")["count"] == 3 * 2 * 256
    assert scores(found.rows, "linear", "dates", 1)["bias"] == pytest.approx(1)
    row = scores(found.rows, "linear", "clouds")
    assert row["rmse"] < 1e-4 < scores(found.rows, "interpolation", "clouds")["rmse"]
    assert 0 <= row["coverage"] <= 1
    assert re.search(r"dates +linear +2.236 +\+2 ", str(found))


def test_no_fit_sees_what_it_is_scored_on():
    noise = np.random.default_rng(0).normal(size=CLOUDY.shape)
    plan = Plan(Scene(CLOUDY + noise, times=tuple(DAYS)), None, Choices("linear"), ["gaussian"])
    assert len(plan._repairs) == 10
    for repair, (_, _, hidden) in plan._repairs.items():
        seen = repair.jobs[0].load()
        assert hidden.any()
        assert not (seen.known[hidden].any() or seen.data[hidden].any())


def test_clouds_are_the_datas_own_and_neighbouring_dates_are_not_hidden_together():
    known, days = np.isfinite(CLOUDY), np.array([0.0, 30, 10, 20, 40])
    even, odd = (fold.sum(axis=(0, 1, 2)) for fold in under_clouds(known, ~known, days, 0))
    assert (even[1:].tolist(), odd.tolist()) == ([0, 0, 180, 180], [0, 180, 180, 0, 0])
    folds = on_whole_dates(known, days)
    assert [days[fold.any(axis=(0, 1, 2))].tolist() for fold in folds] == [[30], [10], [20]]


def test_clouds_fall_on_the_cloudy_dates_if_those_have_room():
    known = np.ones((48, 48, 1, 5), bool)
    known[:10, :20, :, [1, 3]] = False
    [fold] = under_clouds(known, ~known, DAYS, 0)
    assert fold.any(axis=(0, 1, 2)).tolist() == [False, True, False, True, False]


def test_scattered_gaps_that_cover_most_leave_something_to_learn_from():
    known = np.random.default_rng(0).random((64, 64, 1, 1)) < 0.1
    [fold] = under_clouds(known, ~known, DAYS[:1], 0)
    assert fold.sum() / known.sum() == pytest.approx(0.7, abs=0.02)


def test_the_line_in_time_is_that_of_numpy():
    rng, days = np.random.default_rng(0), np.array([9.0, 0, 4, 30, 11])
    values, known = rng.random((3, 4, 1, 5)), rng.random((3, 4, 1, 5)) < 0.5
    known[0, 0], order = False, np.argsort(days)
    lines = interpolated(values, known, days)
    for at in np.ndindex(3, 4, 1):
        own = order[known[at][order]]
        line = np.interp(days, days[own], values[at][own]) if own.size else values[known].mean()
        np.testing.assert_allclose(lines[at], line, rtol=1e-5)


def test_entries_of_low_weight_are_no_truth():
    weights = np.ones((16, 16, 5))
    weights[:8, :, 2] = 0.2
    found = validate(CLOUDY, times=DAYS, weights=weights)
    assert scores(found.rows, "linear", "dates", 1, 20)["count"] == 128
    assert found.remarks == (
        "256 clear entries are suspect or of low weight, so they are not scored.",
    )


def test_what_cannot_be_tested_is_said_or_refused():
    found = validate(TRUTH, times=DAYS)
    assert {row["hidden"] for row in found.rows} == {"dates"}
    assert found.remarks[0].startswith("there is no test on clouds")
    with pytest.raises(InputError, match="too little clear data to validate on"):
        validate(np.where(DAYS == 10, TRUTH, np.nan), times=DAYS)
    with pytest.raises(InputError, match="unknown method 'liner'"):
        validate(CLOUDY, times=DAYS, methods=["liner"])


def test_a_single_image_is_tested_under_its_own_gaps(tmp_path):
    image = np.ones((40, 40, 2))
    image[10:30, 10:30] = np.nan
    found = validate(image)
    assert [(row["hidden"], row["band"], row["date"], row["rmse"]) for row in found.rows] == [
        ("clouds", band, None, 0) for band in (None, 1, 2)
    ]
    assert found.write(tmp_path).read_text().count("<img") == 4


def test_a_large_scene_is_tested_on_pieces_that_agree_with_their_references():
    image = np.add.outer(np.arange(600.0), np.arange(40) / 100)
    scene = Scene(image, image % 50 > 5, references=(Scene(-image),), weights=image + 1)
    sample, [remark] = sample_of(scene)
    data, known, *_ = sample.patch(np.s_[:, :])
    assert remark.endswith("3 pieces of 128 x 40 pixels.")
    assert (known == (data % 50 > 5)).all()
    assert (sample.references[0].data[known] == -data[known]).all()
    assert (sample.weights[known] == data[known] + 1).all()


@pytest.fixture
def dataset():
    dims, names = ("y", "x", "time"), ["r<b>", "nir"]
    bands = {name: (dims, np.nan_to_num(CLOUDY[:, :, n], nan=99)) for n, name in enumerate(names)}
    flags = np.where(np.isnan(CLOUDY[:, :, 0]), 9, 4)
    return xr.Dataset(bands | {"scl": (dims, flags)}, {"time": DATES})


def test_the_command_writes_the_rows_and_a_page_that_needs_nothing(dataset, pltd, tmp_path):
    dataset.to_netcdf(source := tmp_path / "a&b.nc")
    flags = "--variable=r<b>,nir", "--qa_type=sentinel2", "--method=linear", "--every=3d"
    done = pltd("validate", source, *flags, f"--output={tmp_path}/check")
    assert done.stdout.endswith("check/report.html\n")
    table = [*csv.DictReader(Path(tmp_path, "check/errors.csv").read_text().splitlines())]
    assert scores(table, "interpolation", "dates", "2", "2021-03-21")["rmse"] == "3"
    rows = validate(dataset, qa_type="sentinel2").rows
    assert [float(row["bias"]) for row in table] == pytest.approx([row["bias"] for row in rows])
    page = Path(tmp_path, "check/report.html").read_text()
    assert "a&amp;b.nc" in page
    assert "1 r&lt;b&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_the_command_harms_no_input(dataset, pltd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset.to_zarr("a.zarr", zarr_format=2)
    Path("errors.csv").write_text("\n".join(map(str, DATES)))
    causes = {"a.zarr/in": "lies inside the input", ".": "is an input", "errors.csv": "is a file"}
    for output, cause in causes.items():
        done = pltd("validate", "a.zarr", "--times=errors.csv", f"--output={output}")
        assert (done.returncode, cause in done.stderr) == (2, True)
