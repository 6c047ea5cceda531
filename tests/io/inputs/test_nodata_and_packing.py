"""Fill values, limits and packings mean what their formats say."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from scipy.io import netcdf_file

from pltd_jax import restore_xarray

YX = "y", "x"


def stored(name):
    with netCDF4.Dataset(name) as dataset:
        dataset.set_auto_maskandscale(False)
        return dataset["v"][...]


def zarr_array(version, dtype, **options):
    names = {"dimension_names": YX} if version == 3 else {"attributes": {"_ARRAY_DIMENSIONS": YX}}
    group = zarr.open_group("in.zarr", mode="w", zarr_format=version)
    return group.create_array("v", shape=(12, 16), chunks=(2, 2), dtype=dtype, **names, **options)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_zeros_are_data_under_zarrs_default_fill_value(fill, plane, hole, version, dtype):
    truth = plane * ~np.roll(hole, 6, axis=0)
    zarr_array(version, dtype)[:] = np.where(hole, -1, truth)
    fill("in.zarr", "out.zarr", nodata=-1)
    np.testing.assert_allclose(zarr.open_group("out.zarr")["v"][:], truth, atol=0.01)


@pytest.mark.parametrize("version", [2, 3])
def test_zarrs_unwritten_chunks_are_gaps(fill, plane, hole, version):
    zarr_array(version, "i2", fill_value=-9999)[:] = np.where(hole, -9999, plane)
    fill("in.zarr", "out.zarr")
    np.testing.assert_array_equal(zarr.open_group("out.zarr")["v"][:], plane)


@pytest.mark.parametrize(("version", "dtype"), [(2, "u2"), (3, "u2"), (3, "f4")])
def test_a_zero_that_xarray_declared_marks_gaps(fill, plane, hole, version, dtype):
    dataset = xr.Dataset({"v": (YX, (plane * ~hole).astype(dtype), {"_FillValue": 0})})
    dataset.to_zarr("in.zarr", zarr_format=version, consolidated=version == 2)
    fill("in.zarr", "out.zarr")
    np.testing.assert_allclose(zarr.open_group("out.zarr")["v"][:], plane, atol=0.01)


@pytest.mark.parametrize("dtype", ["i2", "u2", "i4", "u4", "f4"])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_what_netcdf_never_wrote_is_a_gap(fill, plane, hole, dtype, scale):
    with netCDF4.Dataset("in.nc", "w") as dataset:
        for dim, size in zip(YX, plane.shape, strict=True):
            dataset.createDimension(dim, size)
        variable = dataset.createVariable("v", dtype, YX)
        variable[:] = np.ma.masked_array(plane, hole)
        variable.setncatts({"scale_factor": scale} if scale != 1 else {})
    fill("in.nc", "out.nc")
    np.testing.assert_allclose(stored("out.nc"), plane, atol=0.01)
    labelled = restore_xarray(xr.load_dataarray("in.nc"), method="linear")
    np.testing.assert_allclose(labelled, plane * scale, atol=0.01)


@pytest.mark.parametrize(
    ("scale", "limits"),
    [
        (0.01, {"valid_range": np.int32([0, 100])}),
        (0.01, {"valid_range": np.float32([0, 100])}),
        (0.01, {"valid_min": np.int64(0), "valid_max": np.int64(100)}),
        (0.01, {"valid_range": np.int32([0, 10_000])}),
        (1e-4, {"valid_min": -0.2, "valid_max": 1}),
        (1e-4, {"valid_min": np.int16(-2000), "valid_max": 1.0}),
    ],
)
def test_limits_of_any_type_mark_only_what_is_beyond_them(fill, plane, hole, scale, limits):
    truth = (50 * (plane - 20)).astype("i2")
    said = {"scale_factor": scale, **limits}
    xr.Dataset({"v": (YX, np.where(hole, 20_000, truth), said)}).to_netcdf("in.nc")
    fill("in.nc", "out.nc")
    np.testing.assert_array_equal(stored("out.nc"), truth)
    labelled = restore_xarray(xr.load_dataarray("in.nc"), method="linear")
    np.testing.assert_allclose(labelled / scale, truth, atol=0.5)


def test_a_files_values_show_that_limits_in_floats_are_stored_ones(fill, plane, hole):
    said = {"scale_factor": 1e-4, "valid_range": np.float32([-2000, 10_000])}
    data = np.where(hole, 20_000, plane).astype("i2")
    xr.Dataset({"v": (YX, data, said)}).to_netcdf("in.nc")
    fill("in.nc", "out.nc")
    np.testing.assert_array_equal(stored("out.nc"), plane)


@pytest.mark.parametrize("output", ["out.nc", "out.zarr", "out.tif"])
@pytest.mark.parametrize(
    ("dtype", "marker"),
    [("i2", np.float64("nan")), ("i2", np.float32(-999)), ("f4", np.float64(-999.9))],
)
def test_a_fill_value_of_another_type_is_honoured(fill, plane, hole, dtype, marker, output):
    is_held = not np.isnan(marker)
    with netcdf_file("in.nc", "w") as file:
        for dim, size in zip(YX, plane.shape, strict=True):
            file.createDimension(dim, size)
        variable = file.createVariable("v", dtype, YX)
        variable[:] = np.where(hole, marker if is_held else 0, plane)
        variable._FillValue = np.array([marker])
    fill("in.nc", output, nodata=None if is_held else 0)
    fill(output, "again.npy")
    np.testing.assert_allclose(np.load("again.npy"), plane, atol=0.01)


@pytest.fixture
def months(fill, plane, hole):
    """Two files, whose packings cannot hold each other's values."""
    truth = np.stack([270 + plane / 10, 305 + plane / 10])
    for month, offset in enumerate([280.0, 315.0007]):
        data = np.where(hole & (month == 1), np.nan, truth[month])[None]
        said = {"valid_range": np.int16([-20_000, 20_000])}
        time = {"time": [np.datetime64(f"2019-0{month + 1}-01", "ns")]}
        packing = {"dtype": "i2", "scale_factor": 0.002, "add_offset": offset, "_FillValue": -32767}
        dataset = xr.Dataset({"v": (("time", *YX), data, said)}, time)
        dataset.to_netcdf(f"month{month}.nc", encoding={"v": packing})
    return truth


@pytest.mark.parametrize("prepared", [xr.DataArray.compute, xr.DataArray.copy])
def test_joined_files_that_are_packed_apart_are_restored_and_saved(months, prepared):
    with xr.open_mfdataset(["month0.nc", "month1.nc"]) as dataset:
        restore_xarray(prepared(dataset.v), method="linear").to_netcdf("out.nc")
    with netCDF4.Dataset("out.nc") as dataset:
        np.testing.assert_allclose(dataset["v"][:].filled(np.nan), months, atol=0.01)
