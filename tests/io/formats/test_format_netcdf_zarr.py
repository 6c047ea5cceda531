"""NetCDF and Zarr."""

import json

import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats import error_map
from pltd_jax.io.formats.packing import Packing
from pltd_jax.io.formats.raster import Raster, Selection

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DATES = np.array(["2020-06-01", "2020-06-03", "2020-06-10"], "datetime64[s]")
PACKED = np.random.default_rng(0).integers(-900, 900, (3, 6, 7), np.int16)
PACKED[1, 2, 3], PACKED[2, 4, 4] = -32768, 5000
SERIES = PACKED.transpose(1, 2, 0)[:, :, None]
TRANSFORM = rasterio.Affine(0.5, 0, 9.75, 0, -0.5, 45.25)


def sea():
    """As stored, with nothing decoded."""
    packing = {"scale_factor": 0.01, "add_offset": 290.0, "_FillValue": np.int16(-32768)}
    limits = {"valid_min": np.int16(-1000), "valid_max": np.int16(1000), "units": "K"}
    dims = "time", "lat", "lon"
    return xr.Dataset(
        {
            "sst": (dims, PACKED, {**packing, **limits}),
            "quality": (dims, (PACKED > 0).astype("int8"), {"flag_values": [0, 1]}),
            "lat_bounds": (("lat", "side"), np.ones((6, 2))),
        },
        {
            "time": ("time", np.int32([0, 2, 9]), {"units": "days since 2020-06-01"}),
            "lat": ("lat", 45 - 0.5 * np.arange(6), {"bounds": "lat_bounds"}),
            "lon": 10 + 0.5 * np.arange(7),
        },
        {"title": "a sea"},
    )


def save(path, dataset, **options):
    (dataset.to_zarr if path.suffix == ".zarr" else dataset.to_netcdf)(path, **options)
    return path


def raw(path, **options):
    return xr.load_dataset(path, decode_cf=False, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.cdf", {"format": "NETCDF3_CLASSIC", "unlimited_dims": ["time"]}),
        ("a.nc", {"encoding": {"sst": {"zlib": True, "chunksizes": (1, 3, 7)}}}),
        ("a.zarr", {"zarr_format": 2, "encoding": {"sst": {"chunks": (2, 3, 7)}}}),
        ("a.zarr", {"zarr_format": 3}),
    ],
)
def test_only_the_gaps_of_a_file_change(pltd, tmp_path, name, options):
    source, output = save(tmp_path / name, sea(), **options), tmp_path / f"out_{name}"
    assert pltd("restore", source, f"--output={output}", "--method=linear").returncode == 0
    before, after = raw(source), raw(output)
    assert np.argwhere(before.sst.values != after.sst.values).tolist() == [[1, 2, 3], [2, 4, 4]]
    assert np.abs(after.sst.values.astype(int)).max() <= 1000
    after.sst.values = before.sst.values
    xr.testing.assert_identical(after, before)
    assert after.encoding.get("unlimited_dims") == before.encoding.get("unlimited_dims")
    assert str(after.sst.encoding).replace("out_", "") == str(before.sst.encoding)


def test_axes_are_found_in_any_order_and_a_flag_is_read_raw(tmp_path):
    dataset = sea().expand_dims("depth").transpose("lon", "depth", "time", "lat", ...)
    raster = formats.read(path := save(tmp_path / "a.nc", dataset))
    window = raster.data[1:5, 2:6]
    assert np.array_equal(window.data, SERIES[1:5, 2:6])
    assert np.argwhere(window.mask).tolist() == [[1, 1, 0, 1], [3, 2, 0, 2]]
    assert np.array_equal(raster.times, DATES)
    assert formats.grid_of(raster)[:2] == ("EPSG:4326", TRANSFORM)
    assert np.array_equal(formats.read_mask(path, Selection("quality")), SERIES > 0)
    with pytest.raises(InputError, match=r"no image 'sss'; it holds sst \(.*quality"):
        formats.read(path, Selection("sss"))


def test_an_unknown_axis_is_named_and_settled(tmp_path):
    path = save(tmp_path / "a.nc", xr.Dataset({"v": (("y", "thing", "x"), PACKED)}))
    with pytest.raises(InputError, match=r"'thing'.*--band_axis \(0 for y, 1 for thing"):
        formats.read(path)
    raster = formats.read(path, Selection(band_axis=1))
    assert np.array_equal(whole(raster.data), PACKED.transpose(0, 2, 1))


def test_variables_of_a_group_are_bands_and_go_back_in_their_own_types(tmp_path):
    dims, path = ("time", "y", "x"), tmp_path / "a.nc"
    red, small = np.abs(PACKED).astype("uint16"), np.full((7, 6, 3), -56, "int8")
    calendar = {"units": "days since 2001-02-28", "calendar": "360_day"}
    save(path, xr.Dataset(coords={"time": ("time", [0, 1, 2], calendar)}))
    unsigned = {"_Unsigned": "true", "_FillValue": np.int8(-1)}
    group = xr.Dataset({"red": (dims, red), "nir": (dims[::-1], small, unsigned)})
    save(path, group, group="s2", mode="a")
    with pytest.raises(InputError, match="several images, s2/red"):
        formats.read(path)
    raster = formats.read(path, Selection("s2/red,s2/nir"))
    assert [time.day for time in raster.times] == [28, 29, 30]
    values = whole(raster.data)
    assert values.shape == (6, 7, 2, 3)
    assert (values[:, :, 1] == 200).all()
    values[0, 0, 1, 0] = 300
    formats.write(tmp_path / "b.nc", values, raster)
    formats.write(tmp_path / "b.zarr", values, raster)
    back = raw(tmp_path / "b.nc", group="s2")
    assert np.array_equal(back.red, red)
    assert back.nir.values[0, 0].tolist() == [-2, -56, -56]
    assert xr.load_dataset(tmp_path / "b.zarr").nir.values[0, 0].tolist() == [300, 200, 200]


def test_a_filled_value_takes_the_nearest_that_is_no_gap():
    packing = Packing.of(np.dtype("uint8"), {"_FillValue": 0, "missing_value": [1, 255]})
    values = np.ma.masked_array([-4.0, 1.0, 7.0, 999.0, 0.0], [0, 0, 0, 0, 1])
    assert packing.storable(values).data.tolist() == [2, 2, 7, 254, 0]


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_an_error_map_is_in_physical_units_on_the_same_coordinates(tmp_path, suffix):
    raster, path = formats.read(save(tmp_path / "a.nc", sea())), tmp_path / f"errors{suffix}"
    like = error_map.raster_for(path, np.full(SERIES.shape, 50, np.float32), raster)
    formats.write(path, like.data, like)
    errors = xr.load_dataset(path).sst
    assert (errors.dims, errors.units) == (("time", "lat", "lon"), "K")
    assert np.allclose(errors, 0.5)
    assert np.array_equal(errors.time, DATES)


def test_a_series_goes_through_every_kind_of_file(tmp_path):
    raster = formats.read(save(tmp_path / "a.nc", sea()))
    assert formats.check_writable(tmp_path / "b.zarr", raster) == [
        "the output drops: other variables."
    ]
    formats.write(tmp_path / "b.tif", raster.data, raster)
    with rasterio.open(tmp_path / "b.tif") as file:
        assert np.array_equal(file.read(), PACKED)
        assert (file.descriptions[2], file.offsets[2]) == ("2020-06-10", 290)
    for name in ("b.zarr", "c.nc", "folder", "d.nc"):
        formats.write(tmp_path / name, raster.data, raster)
        raster = formats.read(tmp_path / name, Selection(as_series=True))
        assert np.array_equal(np.ma.getdata(whole(raster.data)), SERIES)
        assert np.array_equal(raster.times, DATES)
        assert formats.grid_of(raster)[:2] == ("EPSG:4326", TRANSFORM)
    assert xr.load_dataset(tmp_path / "d.nc").image[0, 0, 0] == 290 + 0.01 * PACKED[0, 0, 0]


def test_daily_files_are_a_series(tmp_path):
    (tmp_path / "in").mkdir()
    for index, date in enumerate(DATES.astype("datetime64[D]")):
        save(tmp_path / "in" / f"sst_{date}.nc", sea().isel(time=[index]))
    raster = formats.read(tmp_path / "in")
    values = whole(raster.data)
    values[2, 3, 0, 1] = 2000
    formats.write(tmp_path / "out", values, raster)
    assert raw(tmp_path / "out" / "sst_2020-06-03.nc").sst[0, 2, 3] == 1000


def test_observed_values_are_not_rounded_again(tmp_path):
    values = np.random.default_rng(0).random((5, 5), np.float32)
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(name, 5) for name in "yx"]
        file.createVariable("groomed", "f4", dims, significant_digits=2)[:] = values
        file.createVariable("noted", "f4", dims)[:] = values
        file["noted"].least_significant_digit = 1
    formats.write(tmp_path / "b.nc", values, formats.read(path, Selection("noted")))
    with netCDF4.Dataset(tmp_path / "b.nc") as file:
        assert np.array_equal(file["noted"][:], values)
        assert file["noted"].ncattrs() == ["least_significant_digit"]
    with pytest.raises(InputError, match="BitGroom would round"):
        formats.check_writable(tmp_path / "b.nc", formats.read(path, Selection("groomed")))


def test_a_truncated_classic_file_is_refused(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        dims = [file.createDimension(name, 30) for name in "yx"]
        file.createVariable("v", "f4", dims)[:] = 1
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="truncated"):
        formats.read(path)


def test_a_store_that_names_a_pickle_or_is_no_store_is_refused(tmp_path):
    path = save(tmp_path / "a.zarr", sea()[["sst"]], zarr_format=2)
    header = path / "lat" / ".zarray"
    texts = {"dtype": "|O", "fill_value": "", "filters": [{"id": "vlen-utf8"}]}
    header.write_text(
        json.dumps({**json.loads(header.read_text()), **texts, "compressor": {"id": "pickle"}})
    )
    with pytest.raises(InputError, match="lat is pickled"):
        formats.read(path)
    (path / ".zgroup").unlink()
    with pytest.raises(InputError, match="is no Zarr store"):
        formats.check_writable(path, Raster(SERIES))
