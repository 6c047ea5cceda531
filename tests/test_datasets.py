"""A Dataset with one variable a band, and its quality flags."""

from functools import partial

import numpy as np
import pytest
import xarray as xr

from pltd_jax import InputError, restore_xarray
from pltd_jax.labelled.arrays import as_arrays

restore = partial(restore_xarray, method="linear")
DAYS = np.array([0, 7, 20])
PLANE = np.add.outer(100 + 4 * np.arange(12), 2 * np.arange(16))
DIMS = "time", "y", "x"


def truth(days=DAYS):
    red = np.add.outer(3 * np.array(days), PLANE)
    coords = {"time": np.datetime64("2021-03-01", "ns") + np.array(days, "m8[D]"), "spatial_ref": 0}
    bands = {
        "red": (DIMS, red.astype(np.uint16), {"nodata": 0, "units": "1"}),
        "heat": (DIMS, -red.astype(np.int16), {"nodata": -9999, "units": "K"}),
        "height": (DIMS[1:], np.where(PLANE > 110, PLANE, np.nan)),
    }
    return xr.Dataset(bands, coords | {"y": -np.arange(12.0), "x": np.arange(16.0)}, {"a": 1})


@pytest.fixture(params=[None, 8])
def loaded(request):
    """As odc-stac gives it. The cloud is a pixel wider than its flags."""
    dataset = truth().assign(scl=(DIMS, np.full((3, 12, 16), 4, np.uint8), {"nodata": 0}))
    dataset.scl[1, 6:8, 6:8] = 9
    dataset.red[1, 5:9, 5:9], dataset.heat[1, 5:9, 5:9] = 9000, -900
    dataset.red[2, 3, 3], dataset.heat[0, 4, 4] = 0, -9999
    return dataset.chunk(request.param) if request.param else dataset


def test_each_variable_is_filled_in_its_own_type_and_the_others_stay(loaded):
    result = restore(loaded, qa_type="sentinel2", grow=1)
    assert bool(result.red.chunks) == bool(loaded.red.chunks)
    xr.testing.assert_identical(result.compute(), truth().assign(scl=loaded.scl.compute()))
    assert (result.red.dtype, result.heat.dtype) == (np.uint16, np.int16)


def test_regular_dates_come_with_errors_for_each_variable(loaded):
    options = {"qa_variable": "scl", "qa_values": 9, "grow": 1, "uncertainty": True}
    result = restore(loaded, every="10d", **options).compute()
    xr.testing.assert_identical(result[["red", "heat", "height"]], truth([0, 10, 20]))
    assert result.red_filled.sum(["y", "x"]).values.tolist() == [0, 192, 1]
    assert result.heat_filled.sum(["y", "x"]).values.tolist() == [1, 192, 0]
    assert (result.heat_standard_error[1] > 0).all()
    assert (result.heat_standard_error.units, "scl" in result) == ("K", False)


def test_one_variable_is_chosen_and_a_mask_adds_to_the_flags(loaded):
    clear = loaded.red != 9000
    result = restore(loaded, clear, variable="red", qa_type="sentinel2").compute()
    xr.testing.assert_identical(result.red, truth().red)
    xr.testing.assert_identical(result.heat, loaded.heat.compute())


def test_a_dataset_may_be_the_second_sensor(loaded):
    _, _, options = as_arrays(loaded, None, reference=truth([2, 9]))
    assert options["reference_times"] == [(18689, 18696)]
    np.testing.assert_array_equal(options["reference"][0][0, 0], [[106, 127], [-106, -127]])


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("did you mean 'scl'", {"qa_variable": "sc"}),
        ("with qa_variable", {"qa_type": "landsat"}),
        ("unknown sentinel2 class", {"qa_type": "sentinel2", "qa_classes": ["fog"]}),
        ("grow needs", {"grow": 1}),
        ("unknown variable 'blue'", {"variable": "blue"}),
        ("height has the axes", {"variable": ["red", "height"]}),
    ],
)
def test_bad_names_are_refused_at_once(loaded, cause, options):
    with pytest.raises(InputError, match=cause):
        restore(loaded, **options)
