"""A series on the dates that are asked for: arrays, files and DataArrays."""

import datetime
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rasterio
import xarray as xr

from pltd_jax import InputError, restore, restore_file, restore_xarray
from pltd_jax.data.schedule import schedule_for
from pltd_jax.data.times import written

pytestmark = pytest.mark.filterwarnings("ignore:the output drops")

DAYS = np.array([0, 7, 20, 32])
DATES = np.datetime64("2021-03-01", "ns") + DAYS.astype("m8[D]")
WANTED = ["2021-03-01", "2021-03-11", "2021-03-21", "2021-03-31"]
PLANE = np.add.outer(100 + 4 * np.arange(12), 2 * np.arange(16))


def truth(days):
    """Time x band x y x x, and straight along each, so that a linear fill is exact."""
    return np.add.outer(np.add.outer(3 * np.array(days), [0, 50]), PLANE).astype(np.uint16)


@pytest.fixture
def cube(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = truth(DAYS)
    values[2, :, 4:6, 5:8] = 0
    coords = {"time": DATES, "band": [1, 2], "y": 500 - 10.0 * np.arange(12), "x": np.arange(16.0)}
    array = xr.DataArray(values, coords, name="rho", attrs={"nodata": 0, "units": "K"})
    return array.assign_coords(orbit=("time", [8, 51, 8, 51]))


@pytest.mark.parametrize(
    ("times", "every", "expected"),
    [
        (DATES, "10d", WANTED),
        (DATES + np.timedelta64(10, "h"), "10 days", WANTED),
        (DATES, datetime.timedelta(days=16), ["2021-03-01", "2021-03-17", "2021-04-02"]),
        (DATES, "4W", ["2021-03-01", "2021-03-29"]),
        (DATES - np.timedelta64(3, "D"), "1mo", ["2021-03-01"]),
        ([0.5, 1.6], "12h", ["0.5", "1", "1.5"]),
        ([30, 0], 15, ["0", "15", "30"]),
        (
            xr.date_range("2021-01-20", periods=2, freq="45D", calendar="360_day").values,
            "20d",
            ["2021-01-20", "2021-02-10", "2021-02-30"],
        ),
    ],
)
def test_a_step_counts_from_the_first_date(times, every, expected):
    assert written(schedule_for(times, None, every).times) == expected


def test_a_date_with_no_hour_is_that_days_only_scene():
    times = ["2021-03-01T10:30", "2021-03-09T10:30", "2021-03-09T22:00"]
    assert schedule_for(times, ["2021-03-09", "2021-03-01"], None).frames == [3, 0]
    assert schedule_for([0.4, 8.4], [0], None).frames == [2]


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("2022-03-01 lies far outside .* 2021-03-01 to 2021-04-02", {"at": ["2022-03-01"]}),
        ("10 lies far outside", {"at": [10]}),
        ("there are 0", {"at": []}),
        ("not both", {"at": WANTED, "every": 3}),
        ("not '1m'", {"every": "1m"}),
        ("not '0'", {"every": 0}),
        ("gives 7681 of them", {"every": "0.1h"}),
        ("give its times", {"every": 3, "times": None}),
        ("two different dates", {"every": 3, "times": [1] * 4}),
    ],
)
def test_bad_dates_are_refused(cause, options):
    with pytest.raises(InputError, match=cause):
        restore(truth(DAYS).T, **{"times": DATES, **options})


@pytest.mark.filterwarnings("error")
def test_an_array_has_a_frame_for_each_date_and_leaves_the_outside(cube):
    land, axes = PLANE < 104, {"time_axis": 0, "band_axis": 1}
    options = {"times": DAYS, "nodata": 0, "method": "linear", "uncertainty": True, **axes}
    result = restore(cube.values, outside=land, at=[20, 10, 0], **options)
    expected = np.where(land, truth([20, 7, 0]), truth([20, 10, 0]))
    np.testing.assert_array_equal(result.image, expected, strict=True)
    assert type(result.image) is np.ndarray
    assert result.times.tolist() == [20, 10, 0]
    assert (result.uncertainty[1] > 0).tolist() == [(~land).tolist()] * 2
    assert not result.uncertainty[2].any()


@pytest.mark.parametrize("chunks", [None, 8])
def test_a_dataarray_gets_the_dates_as_its_coordinate(cube, chunks):
    given = cube.chunk(chunks) if chunks else cube
    result = restore_xarray(given, every="10d", method="linear", uncertainty=True).compute()
    np.testing.assert_array_equal(result, truth([0, 10, 20, 30]), strict=True)
    np.testing.assert_array_equal(result.time, np.array(WANTED, "M8"))
    assert result.filled.sum(["band", "y", "x"]).values.tolist() == [0, 384, 12, 384]
    assert (result.standard_error[1] > 0).all()
    assert (result.attrs, "orbit" in result.coords) == (cube.attrs, False)


@pytest.mark.parametrize(("source", "output"), [("nc", "nc"), ("zarr", "zarr"), ("nc", "zarr")])
def test_netcdf_and_zarr_get_the_dates(cube, source, output):
    dataset = cube.to_dataset().assign(scl=cube[:, 0].drop_vars("band")).assign_attrs(title="t")
    dataset.to_netcdf("a.nc") if source == "nc" else dataset.to_zarr("a.zarr", zarr_format=2)
    options = {"variable": "rho", "method": "linear", "uncertainty": True}
    done = restore_file(f"a.{source}", f"b.{output}", at=",".join(WANTED[:3]), **options)
    result, errors = map(xr.load_dataset, (done.output, done.uncertainty))
    np.testing.assert_array_equal(result.rho, truth([0, 10, 20]))
    for each in result, errors:
        np.testing.assert_array_equal(each.time, np.array(WANTED[:3], "M8"))
    assert (result.title, result.rho.units, [*result]) == ("t", "K", ["rho"])
    assert not errors.rho[0].any()
    assert errors.rho[1].all()
    assert "the output drops: other variables." in done.remarks


def test_a_folder_gets_a_file_for_each_date_and_a_preview_of_them(cube, pltd):
    Path("scenes").mkdir()
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0), "nodata": 0}
    for date, bands in zip(DATES.astype("M8[D]"), cube.values, strict=True):
        with rasterio.open(
            f"scenes/{date}.tif", "w", "GTiff", 16, 12, 3, dtype="uint16", **place
        ) as f:
            f.write(np.concatenate([bands, np.full((1, 12, 16), date.item().day, "u2")]))
    Path("dates.txt").write_text("date\n" + "\n".join(WANTED))
    flags = "restore", "scenes", "--keep_bands=3", "--method=linear"
    done = pltd(*flags, "--at=dates.txt", "--output=out", "--filled", "--preview")
    assert "4 dates, 2021-03-01 to 2021-03-31; the input has 2 of them" in done.stderr
    names = [f"frame_{number}_{date}.tif" for number, date in enumerate(WANTED, 1)]
    assert sorted(file.name for file in Path("out_filled").iterdir()) == names
    with rasterio.open(f"out/{names[1]}") as file:
        np.testing.assert_array_equal(file.read(), [*truth([10])[0], np.full((12, 16), 8)])
        assert (file.crs, file.transform, file.nodata) == tuple(place.values())

    picture = imagecodecs.imread("out.preview.png").any(axis=2)
    assert picture.shape == (2 * 12 + 8, 4 * 16 + 3 * 8)
    assert picture[5, 6::24].tolist() == [True, False, False, False]
    assert picture[25, 6::24].all()

    assert pltd(*flags, "--every=10d", "--output=out.nc").returncode == 0
    np.testing.assert_array_equal(xr.load_dataset("out.nc").image[:, :2], truth([0, 10, 20, 30]))
    assert "is an input" in pltd(*flags, "--at=dates.txt", "--output=dates.txt").stderr


@pytest.mark.parametrize("suffix", ["npy", "tif"])
def test_a_cube_whose_bands_are_dates_gets_other_bands(cube, suffix):
    np.save("a.npy", cube.values[:, 0])
    options = {"time_axis": 0, "times": DATES, "nodata": 0, "method": "linear"}
    done = restore_file("a.npy", f"b.{suffix}", at=WANTED[1:], **options)
    result = np.load(done.output) if suffix == "npy" else rasterio.open(done.output).read()
    np.testing.assert_array_equal(result, truth([10, 20, 30])[:, 0])
