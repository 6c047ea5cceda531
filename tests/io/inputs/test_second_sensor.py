"""A reference's own dates, and weights, from arrays, files and DataArrays up to the scene."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr

from pltd_jax import InputError, restore, restore_xarray
from pltd_jax.data.shapes import whole
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.restoring.options import Options
from pltd_jax.restoring.repair import Repair

DATES = np.array(["1970-01-03", "1970-01-13", "1970-02-01"], "datetime64[ns]")
PASSES = np.array(["1970-01-02", "1970-01-20"], "datetime64[ns]")
SERIES = np.add.outer(np.add.outer(np.arange(12.0), np.arange(16)), np.ones((2, 3)))
COARSE = np.add.outer(np.arange(-2.5, 16, 4), np.arange(-2.5, 20, 4))  # the same plane


@pytest.fixture
def scenes(monkeypatch):
    """Those that reach a repair."""
    seen, usual = [], Repair.__init__
    monkeypatch.setattr(Repair, "__init__", lambda *given: seen.append(given[1]) or usual(*given))
    return seen


@pytest.fixture
def opened(tmp_path, monkeypatch, geotiff):
    monkeypatch.chdir(tmp_path)
    coarse = rasterio.Affine(40, 0, 3e5 - 40, 0, -40, 5e6 + 40)
    for name, dates, image, more in (
        ("scenes", DATES, SERIES[..., 0], {}),
        ("coarse", PASSES, COARSE, {"transform": coarse}),
    ):
        Path(name).mkdir()
        for index, date in enumerate(dates.astype("datetime64[D]")):
            geotiff(f"{name}/{date}.tif", image + index, **more)
    return lambda name="scenes", **options: open_scene([Path(name)], Options(**options)).scene


def labelled(values, times, step=1, start=0):
    y, x = (start + step * np.arange(size) for size in values.shape[:2])
    return xr.DataArray(values, {"y": y, "x": x, "time": times}, ("y", "x", "time"))


def test_each_array_has_its_own_dates_in_the_datas_order_of_axes():
    radar, data = SERIES[:, :, 0, :2] * [1, 2], SERIES.transpose(3, 2, 0, 1)
    others = [radar.transpose(2, 0, 1), data[0], data[0]]
    given = {"reference": others, "reference_times": [PASSES, None, ["1970-01-05"]]}
    scene, _ = scene_of(data, times=DATES, time_axis=0, band_axis=1, **given)
    assert [each.times for each in scene.references] == [(1, 19), None, (4,)]
    assert [each.shape[2:] for each in scene.references] == [(2,), (2,), (2, 1)]
    np.testing.assert_array_equal(scene.references[0].data, radar)


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("2 reference times for its 3 frames", {"reference_times": PASSES}),
        ("the data has none", {"reference_times": DATES, "times": None}),
        ("over ten years", {"reference_times": ["2021-01-01"] * 3}),
        ("there is no reference", {"reference_times": DATES, "reference": None}),
        ("give 2 lists", {"reference_times": DATES, "reference": [SERIES, SERIES]}),
        ("the weight -1, but", {"weights": -np.ones((12, 16))}),
        ("the weight nan, but", {"weights": np.full((12, 16, 3), np.nan)}),
        ("array of weights has shape", {"weights": np.ones((12, 15))}),
    ],
)
def test_bad_dates_and_weights_are_refused(cause, options):
    with pytest.raises(InputError, match=cause):
        restore(SERIES, **{"times": DATES, "reference": SERIES, **options})


def test_a_folders_dates_are_found_and_a_flag_replaces_them(opened):
    [reference] = opened(reference="coarse").references
    assert reference.times == (1, 19)
    np.testing.assert_allclose(whole(reference.data)[:, :, 0, 1], SERIES[:, :, 0, 0])
    both = opened(reference=["coarse"] * 2, reference_times=["", "1970-01-04,1970-01-06"])
    assert [each.times for each in both.references] == [(1, 19), (3, 5)]
    assert opened("scenes/1970-01-03.tif", reference="coarse").references[0].times is None


@pytest.mark.parametrize("chunks", [None, 8])
def test_a_coarse_dataarray_keeps_its_dates_and_weights_go_by_name(scenes, chunks):
    data = labelled(SERIES[:, :, 0], DATES)
    coarse = labelled(np.dstack([COARSE, COARSE + 1]), PASSES, 4, -2.5)
    weights = (data.x % 4 / 4).where(data.time != DATES[0], 1)[::-1]
    given = data.chunk(chunks) if chunks else data
    restore_xarray(given, reference=coarse, weights=weights, method="linear").compute()
    [reference] = scenes[0].references
    assert reference.times == (1, 19)
    np.testing.assert_allclose(whole(reference.data)[:, :, 0, 1], SERIES[:, :, 0, 0])
    assert whole(scenes[0].weights)[5, 3, 0].tolist() == [1, 0.75, 0.75]
    assert scenes[0].census.gaps == 12 * 4 * 2


def test_a_weight_of_zero_is_a_gap_and_a_gap_needs_no_weight():
    data, weights = SERIES.copy(), np.ones((12, 16, 3))
    data[4, 5, :, 1], weights[4, 5, 1] = 900, 0
    data[7, 7, :, 2] = weights[7, 7, 2] = np.nan
    result = restore(data, times=DATES, weights=weights, method="linear")
    np.testing.assert_allclose(result.image, SERIES, atol=1e-4)


def test_weights_from_files_are_matched_by_date(opened, geotiff):
    Path("trust").mkdir()
    for date, weight in {"01-01": 0.1, "01-03": 0.5, "01-13": 0.0, "02-01": 1.0}.items():
        geotiff(f"trust/1970-{date}.tif", np.full((12, 16), weight))
    scene = opened(weights="trust")
    assert scene.weights[3, 4].tolist() == [[0.5, 0, 1]] * 2
    assert scene.census.gaps == 12 * 16 * 2


def test_weights_may_be_a_packed_variable_of_the_input(opened):
    data = labelled(SERIES[:, :, 0], DATES)
    packed = {"trust": {"dtype": "u1", "scale_factor": 0.01, "_FillValue": 255}}
    xr.Dataset({"a": data, "trust": 0 * data + 0.25}).to_netcdf("a.nc", encoding=packed)
    np.testing.assert_allclose(opened("a.nc", variable="a", weights_variable="trust").weights, 0.25)
    with pytest.raises(InputError, match="--weights_variable"):
        opened("a.nc", variable="a", weights="a.nc")
