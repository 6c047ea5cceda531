"""A fill is a value that its band could hold."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from scipy import ndimage

from pltd_jax import InputError, restore, restore_file, restore_xarray
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import whole
from pltd_jax.restoring.mosaic import Mosaic
from pltd_jax.restoring.store import RestoredTile
from pltd_jax.restoring.tiles import tiles_with_gaps

YX = "y", "x"


def field(seed, smoothness=3):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(48, 48)), smoothness)
    return (smooth - smooth.mean()) / smooth.std()


CLOUDS = np.pad(field(7)[2:-2, 2:-2] > 0.7, 2)
RAIN, ICE = 300 * np.maximum(field(1) - 0.8, 0) ** 2, np.clip(50 + 90 * field(2), 0, 100)


def overshooting(values, *_):
    """A method that doubles the contrast of the gaps, and so passes both ends of the range."""
    return np.broadcast_to(0.5 + np.sign(field(3))[..., None] * 0.6, values.shape)


def fills_for(image, estimate, **said):
    """What becomes of an estimate that is the same in all gaps."""
    scene = Scene(image, ~np.broadcast_to(CLOUDS.T, image.T.shape).T, **said)
    tiles = list(tiles_with_gaps(scene, 32))
    return whole(
        Mosaic(
            scene,
            tiles,
            lambda at: RestoredTile(np.full(image[tiles[at].context].shape, estimate), [], 0, 0),
        )
    )[CLOUDS]


def read(name):
    with rasterio.open(name) as dataset:
        return np.moveaxis(dataset.read(), 0, 2).squeeze()


def stored(name):
    return xr.load_dataset(name, decode_cf=False)


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4"])
def test_each_band_keeps_to_the_bounds_at_which_it_piles_up(dtype):
    sea, anomaly = np.maximum(-180, 300 * field(4)), 100 * field(5)
    image = np.dstack([RAIN, ICE, sea, anomaly]).round().astype(dtype)
    np.testing.assert_array_equal(np.unique(fills_for(image, -900), axis=0), [[0, 0, -180, -900]])
    [high] = np.unique(fills_for(image, 2000), axis=0)
    np.testing.assert_allclose(high, [2000, 100, 2000, 2000], rtol=0.005)


@pytest.mark.parametrize("dtype", ["u2", "i2", "f4"])
def test_ordinary_data_is_not_pushed_to_zero(dtype):
    image = (185 + 400 * (field(1) - field(1)[~CLOUDS].min())).astype(dtype)
    assert 92 <= fills_for(image, -500).min() < 185
    np.testing.assert_allclose(fills_for(image, 180), 180, atol=0.01)


def test_a_stray_nodata_hides_no_bound():
    rain = RAIN.copy()
    rain[0, 0] = -9999
    assert (fills_for(rain, -5) == 0).all()


@pytest.mark.parametrize("output", ["out.nc", "out.zarr"])
def test_fills_keep_to_a_declared_range_and_to_percentages(tmp_path, output):
    warmth, humidity = (np.where(CLOUDS, np.nan, field(seed)) for seed in (1, 2))
    warmth, humidity = 299.9 + 10 * (warmth - np.nanmax(warmth)), 10 * humidity
    variables = {
        "warmth": (YX, warmth, {"valid_max": 300.0}),
        "humidity": (YX, 99.9 + humidity - np.nanmax(humidity), {"units": "%"}),
    }
    xr.Dataset(variables).to_netcdf(tmp_path / "in.nc")
    options = {"variable": list(variables), "method": overshooting}
    restore_file(tmp_path / "in.nc", tmp_path / output, **options)
    result = xr.load_dataset(tmp_path / output)
    assert 299.9 < result.warmth.max() <= 300
    assert 99.9 < result.humidity.max() <= 100


@pytest.mark.parametrize("chunks", [None, 24])
def test_packed_rain_stays_dry_in_a_data_array(tmp_path, chunks):
    packing = {"dtype": "i2", "scale_factor": 0.25, "add_offset": 800.0, "_FillValue": -32768}
    rain = xr.DataArray(np.where(CLOUDS, np.nan, RAIN), dims=YX, name="rain")
    rain.to_netcdf(tmp_path / "in.nc", encoding={"rain": packing})
    with xr.open_dataarray(tmp_path / "in.nc", chunks=chunks) as array:
        assert restore_xarray(array, method=overshooting).min(skipna=False) == 0


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize(
    "codes", [(11, 42, 82), (10, 20, 30), (0, 100), (1, 2, 3, 4, 5, 7), (1, 2, 3, 4, 5, 6)]
)
def test_classes_that_nothing_declares_are_not_blended(fill, geotiff, codes, dtype):
    cover = np.array(codes, dtype)[np.argmax([field(at, 4) for at in range(len(codes))], axis=0)]
    image = np.dstack([cover, (120 + 20 * field(9)).astype(dtype)])
    fill(geotiff("in.tif", np.where(CLOUDS[..., None], 255, image), nodata=255), "out.tif")
    result = read("out.tif")[CLOUDS]
    assert set(result[:, 0]) <= set(codes)
    assert np.mean(result[:, 0] == cover[CLOUDS]) > 0.7
    assert len(set(result[:, 1])) > 30


def test_classes_are_carried_to_a_lost_date():
    cover = np.array([11, 42, 82])[np.argmax([field(at, 4) for at in range(3)], axis=0)]
    series = np.dstack([cover, np.zeros_like(cover), cover])
    with pytest.warns(UserWarning, match="no observed"):
        result = restore(series, nodata=0, times=[0, 5, 30], method="linear")
    np.testing.assert_array_equal(result.image[..., 1], cover)


def test_ordered_codes_are_chosen_by_the_estimate():
    steps = np.add.outer(np.arange(48), np.arange(48)) // 8 * 17
    image = restore(steps.astype("u1"), ~CLOUDS, method="linear").image
    assert np.isin(image, steps).all()
    amounts = restore(steps + 0.5, ~CLOUDS, method="linear").image - 0.5
    assert np.abs(image - amounts).max() <= 9


def test_numbers_whose_unit_is_ids_are_not_blended(fill):
    regions = np.arange(48 * 48).reshape(48, 48) // 4 * 3.0
    xr.Dataset({"v": (YX, np.where(CLOUDS, np.nan, regions), {"units": "ids"})}).to_netcdf("in.nc")
    fill("in.nc", "out.nc")
    assert np.isin(stored("out.nc").v, regions).all()


SNOW = {
    "flags": {"flag_values": np.uint8([237, 250]), "flag_meanings": "lake cloud", "units": "%"},
    "no unit": {"flag_values": np.uint8([237, 250]), "flag_meanings": "lake cloud"},
    "a range": {"flag_values": np.uint8([237]), "valid_range": np.uint8([0, 100])},
    "scaled": {"flag_values": np.uint8([237]), "scale_factor": np.float32(0.01), "units": "1"},
    "a key": {
        "Key": "0-100=NDSI snow, 237=inland water, 250=cloud",
        "valid_range": np.uint8([0, 100]),
    },
}


@pytest.fixture
def snow(plane, hole):
    """With a lake that borders the hole."""
    return np.where(np.roll(hole, 2, axis=0), 237, plane // 2).astype("u1")


@pytest.mark.parametrize("said", SNOW.values(), ids=SNOW)
def test_flags_among_amounts_are_neither_blended_nor_filled(fill, geotiff, snow, hole, said):
    clouded = np.where(hole, 250, snow)
    xr.Dataset({"v": (YX, clouded, said)}).to_netcdf("in.nc")
    tags = {key: ", ".join(map(str, np.ravel(value))) for key, value in said.items()}
    fill("in.nc", "out.nc", nodata=250)
    fill(geotiff("in.tif", clouded, tags), "out.tif", nodata=250)
    array = xr.load_dataarray("in.nc")
    labelled = restore_xarray(array, ~hole, method="linear") / said.get("scale_factor", 1)
    for result in stored("out.nc").v.values, read("out.tif"), labelled.values.round():
        np.testing.assert_array_equal(result[~hole], snow[~hole])
        np.testing.assert_allclose(result[hole], snow[hole], atol=3)


@pytest.mark.parametrize("said", [SNOW["a key"], SNOW["a range"] | SNOW["flags"]])
def test_a_flag_for_clouds_beyond_the_valid_range_is_a_gap(fill, snow, hole, said):
    xr.Dataset({"v": (YX, np.where(hole, 250, snow), said)}).to_netcdf("in.nc")
    fill("in.nc", "out.nc")
    np.testing.assert_allclose(stored("out.nc").v, snow, atol=3)


def test_a_variable_of_nothing_but_flags_is_refused(fill, snow, hole):
    said = {"flag_values": np.uint8([1, 2]), "_FillValue": np.uint8(0)}
    kinds = np.where(hole, 0, 1 + snow % 2).astype("u1")
    xr.Dataset({"v": (YX, kinds, said)}).to_netcdf("in.nc")
    with pytest.raises(InputError, match="classes"):
        fill("in.nc", "out.nc", variable="v")


@pytest.mark.parametrize("dates", [0, 3])
def test_an_empty_variable_stays_empty(fill, plane, hole, dates):
    holed = xr.DataArray(np.where(hole, np.nan, plane), dims=YX)
    dataset = xr.Dataset({"psl": 1e5 + holed, "rh": np.nan * holed, "tas": 200 + holed})
    (dataset.expand_dims(time=np.arange(dates)) if dates else dataset).to_netcdf("in.nc")
    fill("in.nc", "out.nc", variable=["psl", "rh", "tas"])
    with pytest.warns(UserWarning, match="rh is observed, so it stays empty"):
        labelled = restore_xarray(xr.load_dataset("in.nc").to_dataarray("band"), method="linear")
    for result in xr.load_dataset("out.nc"), labelled.to_dataset("band"):
        assert result.rh.isnull().all()
        np.testing.assert_allclose(result.tas - plane, 200, atol=0.01)


def test_an_expected_psnr_is_stated_against_the_datas_peak():
    image = np.clip(5000 + 3000 * field(1), 0, 10_000).astype("u2")
    expected = restore(image, ~CLOUDS, method="linear", uncertainty=True).error
    assert expected.psnr == pytest.approx(20 * np.log10(10_000 / expected.rmse))
    assert "peak of 10000" in str(expected)
