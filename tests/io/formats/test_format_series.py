"""Dated files as one series."""

from datetime import datetime

import numpy as np
import pytest
import rasterio

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.dated_names import date_in

CUBE = np.random.default_rng(0).integers(10, 9000, (6, 7, 2, 3), np.uint16)
TRANSFORM = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
DAYS = ["2020-06-01", "2020-06-17", "2020-08-04"]
NAMES = ["S2A_20200601.tif", "S2A_20200617.tif", "LC08_20200804.tif"]


def save(path, image, scale=1.0, **profile):
    bands = np.moveaxis(np.atleast_3d(image), 2, 0)
    sizes = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    profile = {"crs": "EPSG:32610", "transform": TRANSFORM, "nodata": 0, **sizes, **profile}
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", driver="GTiff", dtype=image.dtype, **profile) as file:
        file.write(bands)
        file.scales = [scale] * len(bands)
        file.update_tags(own=path.name)
    return path


@pytest.fixture
def files(tmp_path):
    return [save(tmp_path / "in" / name, CUBE[..., index]) for index, name in enumerate(NAMES)]


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("ndvi_2020-06-01.tif", "2020-06-01"),
        ("2020_06_01_ndvi.tif", "2020-06-01"),
        ("LC08_L2SP_201012_20200601_20200824_02_T1_SR_B4.TIF", "2020-06-01"),
        ("LC80440342020153LGN00_B4.TIF", "2020-06-01"),
        ("T32TQM_20200601T103021_B04_10m.jp2", "2020-06-01T10:30:21"),
        ("20200601090000-JPL-L4_GHRSST.nc", "2020-06-01T09:00"),
        ("MOD13Q1.A2020153.h18v04.061.2020340132512.tif", "2020-06-01"),
        ("MOD13Q1.061__250m_NDVI_doy2020153_aid0001.tif", "2020-06-01"),
        ("HLS.S30.T10SEG.2020153T185919.v2.0.B04.tif", "2020-06-01T18:59:19"),
        ("frame_00000001.tif", None),
        ("tile_20201341.tif", None),
    ],
)
def test_dates_are_found_in_names(name, date):
    assert date_in(name) == (date and datetime.fromisoformat(date))


def test_a_dated_folder_is_a_series_and_each_file_keeps_its_own(files, tmp_path):
    save(tmp_path / "in" / "mask_20200601.tif", CUBE[..., 0, 0])
    raster, output = formats.read(tmp_path / "in"), tmp_path / "out"
    assert np.array_equal(raster.data[1:4, 2:5], CUBE[1:4, 2:5])
    assert (raster.dates, raster.nodata) == (DAYS, 0)
    assert formats.grid_of(raster)[:2] == ("EPSG:32610", TRANSFORM)
    assert formats.check_writable(output, raster) == [
        "the output drops: other files (mask_20200601.tif)."
    ]
    formats.write(output, CUBE + 1, raster)
    for index, name in enumerate(NAMES):
        with rasterio.open(output / name) as file:
            assert file.tags()["own"] == name
            assert np.array_equal(file.read(2), CUBE[:, :, 1, index] + 1)


def test_a_list_keeps_its_order_and_needs_no_dates(files, tmp_path):
    raster = formats.read_series(files[::-1])
    assert np.array_equal(whole(raster.data), CUBE[..., ::-1])
    assert raster.dates == DAYS[::-1]
    plain = [save(tmp_path / name / "a.tif", CUBE[..., 0, 0]) for name in "xy"]
    raster = formats.read_series(plain)
    assert (raster.data.shape, raster.times) == ((6, 7, 1, 2), None)
    with pytest.raises(InputError, match=r"several inputs are called a\.tif"):
        formats.check_writable(tmp_path / "out", raster)


def test_a_file_for_each_band_and_date_with_its_own_nodata(tmp_path):
    def name(day, band):
        return f"LC08_L2SP_044034_{day.replace('-', '')}_20200824_02_T1_{band}.TIF"

    for index, day in enumerate(DAYS):
        red = CUBE[:, :, 0, index].copy()
        red[0, 0] = 0
        save(tmp_path / "in" / name(day, "SR_B10"), CUBE[:, :, 1, index], 0.5)
        save(tmp_path / "in" / name(day, "SR_B4"), red, 0.25)
        save(tmp_path / "in" / name(day, "QA_PIXEL"), np.zeros_like(red), nodata=1)
    raster = formats.read(tmp_path / "in")
    assert raster.metadata["band names"] == ["QA_PIXEL", "SR_B4", "SR_B10"]
    assert raster.metadata["scales"] == [1, 0.25, 0.5]
    values = whole(raster.data)
    assert np.argwhere(values.mask).tolist() == [[0, 0, 1, index] for index in range(3)]
    values[0, 0, 1, 0] = 0  # a filled value that this file would take for a gap
    formats.write(tmp_path / "out", values, raster)
    back = whole(formats.read(tmp_path / "out").data)
    assert back.data[0, 0, 1].tolist() == [1, 0, 0]
    assert np.array_equal(back[1:, :, 1:], CUBE[1:])
    (tmp_path / "in" / name(DAYS[1], "SR_B4")).unlink()
    with pytest.raises(InputError, match=r"20200617.*every date needs the same bands"):
        formats.read(tmp_path / "in")


@pytest.mark.parametrize(
    ("image", "profile", "cause"),
    [
        (CUBE[..., 0, 0], {}, "is 6x7 uint16"),
        (CUBE[..., 0].astype("int16"), {}, "is 6x7x2 int16"),
        (CUBE[..., 0], {"crs": "EPSG:32611"}, "is on another grid"),
        (CUBE[..., 0], {"transform": rasterio.Affine(30, 0, 0, 0, -30, 0)}, "is on another grid"),
        (CUBE[..., 0], {"scale": 0.1}, "has scales"),
    ],
)
def test_a_file_that_does_not_fit_is_named(files, image, profile, cause):
    save(files[1], image, **profile)
    with pytest.raises(InputError, match=f"{NAMES[1]} {cause}"):
        formats.read(files[1].parent)


def test_an_envi_header_gives_a_grid(tmp_path):
    profile = {"height": 2, "width": 2, "count": 1, "dtype": "uint8", "crs": "EPSG:32610"}
    rasterio.open(tmp_path / "a.img", "w", "ENVI", transform=TRANSFORM, **profile).close()
    assert formats.grid_of(formats.read(tmp_path / "a.img"))[:2] == ("EPSG:32610", TRANSFORM)
