"""Files as providers name and flag them."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr

from pltd_jax import InputError, observed_from_qa
from pltd_jax.data.times import days_of
from pltd_jax.io.formats.dated_names import dates_of
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.restoring.options import Options


@pytest.fixture(autouse=True)
def folder(fill):
    Path("in").mkdir()


def load(name):
    with rasterio.open(name) as file:
        return np.moveaxis(file.read(), 0, 2).squeeze()


def opened(name="in", **options):
    return open_scene([Path(name)], Options(**options))


@pytest.mark.parametrize(
    ("name", "kind", "clear", "spoilt"),
    [
        ("LC09_L2SP_20220609_02_T1_QA_PIXEL", "landsat", [21824, 21952], [22280, 23888]),
        ("LC08_L1TP_20170609_01_T1_BQA", "landsat", [2720, 3744], [2800, 2976, 6816]),
        ("LE07_L1TP_20170609_01_T1_BQA", "landsat", [672], [752, 928]),
        ("LC08_L1TP_20170609_01_T1_pixel_qa", "landsat", [322, 324, 336], [328, 480, 834]),
        ("LT05_L1TP_20070609_01_T1_pixel_qa", "landsat", [66, 68], [72, 224]),
        ("HLS.L30.T10SEG.2024139T184512.v2.0.Fmask", "landsat", [64, 80, 96], [66, 68, 72]),
        ("MOD09GA.061_state_1km_1_doy2020153_aid0001", "modis", [8, 11, 72], [9, 10, 12, 1032]),
        ("MOD13Q1.061__250m_16_days_pixel_reliability", "modis", [0, 1, 2], [3]),
        ("VNP13A1.002_500_m_16_days_pixel_reliability", "viirs", [0, 3, 8], [7, 9]),
        ("MOD11A1.061_QC_Day_doy2020153_aid0001", "modis", [0, 65], [2, 3]),
        ("VNP09GA.002_SurfReflect_QF1_1", "viirs", [3, 7], [11, 15]),
        ("OR_ABI-L2-CMIPC_DQF", "goes", [0, 1], [2, 3]),
        ("AQUA_MODIS.20200601T103000.L2.OC_l2_flags", "ocean_colour", [0, 4], [1, 512]),
    ],
)
def test_flags_are_read_as_their_name_says(geotiff, name, kind, clear, spoilt):
    codes = np.array([clear + spoilt] * 2, "u2")
    geotiff("a.tif", np.ones(codes.shape, "f4"))
    for given in (kind, None):
        scene = opened("a.tif", qa=geotiff(f"{name}.tif", codes), qa_type=given).scene
        assert codes[0, scene.observed[0]].tolist() == clear


def test_nameless_landsat_flags_are_told_by_their_values():
    for codes in [2720, 2800], [322, 480], [5440, 5896], [64, 66], [0, 8]:
        assert observed_from_qa([codes], "landsat").tolist() == [[True, False]]
    with pytest.raises(InputError, match="landsat_c1_sr and hls"):
        observed_from_qa([[66, 224]], "landsat")
    assert observed_from_qa([[64, 80, 192]], "hls", ["snow", "high_aerosol"]).sum() == 1
    assert observed_from_qa(np.array([[0, -(2**31)]], "i4"), "ocean_colour").all()


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("OR_ABI-L2-CMIPC-M6C13_G16_s20200121030216_e20200121032589.nc", "2020-01-12T10:30:21"),
        ("A20201532020160.L3m_8D_CHL_chlor_a_4km.nc", "2020-06-01"),
        ("V2020153103000.L2_SNPP_OC.nc", "2020-06-01T10:30"),
        ("MOD35_L2.A2020153.1030.061.2020154012345.tif", "2020-06-01T10:30"),
        ("MOD11A1.061_LST_Day_1km_doy2020153000000_aid0001.tif", "2020-06-01"),
        ("20200601_094211_55_24b4_3B_AnalyticMS_SR.tif", "2020-06-01T09:42:11"),
        ("MOD10A1_SC_2020_153.tif", "2020-06-01"),
        ("rain.2020.06.tif", "2020-06-01"),
        ("ndvi_13-06-2020.tif", "2020-06-13"),
        ("ndvi_06132020.tif", "2020-06-13"),
        ("ndvi_1Jun2020.tif", "2020-06-01"),
        ("scan_2020_400.tif", None),
    ],
)
def test_dates_in_names(name, date):
    assert list(dates_of([Path(name)])) == [date and datetime.fromisoformat(date)]


def test_a_date_that_can_be_read_in_two_ways_is_refused(geotiff, plane):
    for stamp in "01-02-2020", "02-01-2020":
        geotiff(f"in/a_{stamp}.tif", plane.astype("u1"))
    with pytest.raises(InputError, match=r"day or the month first.*--times"):
        opened()
    assert opened(times="31,1").scene.times == (31, 1)
    geotiff("in/a_13-01-2020.tif", plane.astype("u1"))
    assert opened().raster.dates == ["2020-01-02", "2020-01-13", "2020-02-01"]
    with pytest.raises(InputError, match="a date or a count of days"):
        Options(times="210314,210401")


@pytest.mark.parametrize(
    "times", ["202012,202101", "2020-12,2021-01", "2020336,2021001", [202012, 202101.0]]
)
def test_months_and_days_of_the_year_are_dates(times):
    assert Options(times=times).dates.days == days_of(["2020-12-01", "2021-01-01"])


@pytest.mark.parametrize("form", ["s{}_red.tif", "S{}_RED", "C:\\data\\in\\s{}_red.tif", "s{}"])
def test_a_table_of_dates_is_matched_by_name(geotiff, plane, form):
    for number in 1, 2, 10:
        geotiff(f"in/s{number}_red.tif", plane.astype("u1"))
    rows = [f"{form.format(number)},1970-01-{number + 1:02}" for number in (10, 7, 1, 2)]
    Path("t.csv").write_text("\n".join(["file,date", *rows]))
    assert opened(times="t.csv").scene.times == (1, 2, 10)
    Path("t.csv").write_text("\n".join(rows[:3]))
    with pytest.raises(InputError, match=r"0 dates for in.s2_red"):
        opened(times="t.csv")


@pytest.mark.parametrize("options", [{"qa_band": 1}, {}])
def test_the_folder_of_one_scene_is_one_image(fill, geotiff, plane, hole, options):
    stem = "LC09_L2SP_044034_20220609_20230414_02_T1"
    geotiff(f"in/{stem}_QA_PIXEL.TIF", np.where(hole, 22280, 21824).astype("u2"), nodata=1)
    for band in 2, 3:
        geotiff(f"in/{stem}_SR_B{band}.TIF", np.where(hole, 9000, plane).astype("u2"), nodata=0)
    assert opened().scene.kept_bands == (1,)
    fill("in", "out", qa_type="landsat", **options)
    assert np.array_equal(load(f"out/{stem}_SR_B3.TIF"), plane)
    assert np.array_equal(load(f"out/{stem}_QA_PIXEL.TIF"), load(f"in/{stem}_QA_PIXEL.TIF"))


def test_bands_are_matched_across_sensors_by_their_light(fill, geotiff, plane, hole):
    l30, s30 = (f"HLS.{each}.v2.0" for each in ("L30.T10SEG.2024139", "S30.T10SEG.2024142"))
    for stem, bands, cloud in (l30, ["B05", "B06"], hole), (s30, ["B8A", "B11"], hole & False):
        geotiff(f"in/{stem}.Fmask.tif", np.where(cloud, 66, 64).astype("u1"), nodata=255)
        for level, band in enumerate(bands):
            values = np.where(cloud, 9000, plane + 500 * level).astype("i2")
            geotiff(f"in/{stem}.{band}.tif", values, nodata=-9999)
    assert opened().raster.data[:1, :1][0, 0, :2].tolist() == [[20, 20], [520, 520]]
    fill("in", "out", qa_type="hls")
    assert np.array_equal(load(f"out/{l30}.B06.tif"), plane + 500)
    assert load(f"out/{l30}.Fmask.tif").dtype == np.uint8
    Path(f"in/{s30}.B8A.tif").rename(f"in/{s30}.B05.tif")
    with pytest.raises(InputError, match=r"nir.*edge1.*same bands"):
        opened()
    with pytest.raises(InputError, match=r"edge1 band where .* nir band"):
        fill([f"in/{stem}.B05.tif" for stem in (l30, s30)], "two")


def test_planets_passes_all_come_back_and_their_masks_are_found(fill, geotiff, plane, hole):
    ids = ["20230601_101530_12_2459", "20230603_094211_55_24b4", "20230603_101802_31_2212"]
    for index, each in enumerate(ids):
        cloud, udm = hole & (index == 1), np.zeros((*hole.shape, 8), "u1")
        udm[..., 0], udm[..., 5], udm[..., 6] = ~cloud, cloud, 99
        geotiff(f"in/{each}_3B_udm2.tif", udm)
        geotiff(f"in/{each}_3B_SR.tif", np.dstack([np.where(cloud, 999, plane)] * 4).astype("u2"))
    assert fill("in", "out", qa_type="planet").gaps == 4 * hole.sum()
    for each in ids:
        assert np.array_equal(load(f"out/{each}_3B_SR.tif")[..., 3], plane)


@pytest.mark.parametrize("stem", ["T33UXU_20220922T100031_", ""])
def test_jpeg_2000_bands_with_a_coarser_scl(geotiff, plane, hole, stem):
    jp2 = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}
    for band in "B08", "B8A", "B11":
        geotiff(f"in/{stem}{band}.jp2", plane.astype("u2"), **jp2)
    coarse = rasterio.Affine(20, 0, 3e5, 0, -20, 5e6)
    scl = np.where(hole, 9, 4).astype("u1")[::2, ::2]
    geotiff(f"in/{stem}SCL.jp2", scl, transform=coarse, **jp2)
    scene = opened(qa_type="sentinel2").scene
    assert scene.shape == (12, 16, 3)
    assert np.array_equal(scene.observed[::2, ::2, 0], scl == 4)


def test_a_variable_of_flags_is_found_by_its_name(plane, hole):
    variables = {"CMI": (("y", "x"), plane), "DQF": (("y", "x"), (2 * hole).astype("i1"))}
    xr.Dataset(variables).to_netcdf("a.nc")
    assert np.array_equal(opened("a.nc", variable="CMI", qa_type="goes").scene.observed, ~hole)


def test_no_dated_file_is_dropped_for_its_name(geotiff, plane):
    for name in "terra_20200601", "aqua_20200601", "terra_20200602", "terra_20200603":
        geotiff(f"in/{name}.tif", plane.astype("u1"))
    assert len(opened().scene.times) == 4
    geotiff("in/terra_20200631.tif", plane.astype("u1"))
    with pytest.raises(InputError, match=r"terra_20200631\.tif is named like"):
        opened()
