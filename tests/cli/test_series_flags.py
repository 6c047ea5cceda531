"""Dates, references, QA and the layer of filled entries, from files."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rasterio
import xarray as xr
from rasterio.transform import from_origin
from rasterio.warp import transform

from pltd_jax import InputError, restore, restore_file
from pltd_jax.data.shapes import whole
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.restoring.options import Options

LINEAR = "--method=linear"
CLEAR, CLOUD, FILL = 21824, 22280, 1
WEST, NORTH, UTM = 500_000, 4_000_000, "EPSG:32633"
DATES, DAYS = ["1970-01-03", "1970-01-13", "1970-02-01"], (2, 12, 31)
ROWS, COLUMNS = np.mgrid[:12, :16]
RAMP = (1000 + 10 * ROWS + 2 * COLUMNS).astype(np.uint16)
CLOUDS = np.dstack([(ROWS // 2 == 2) & (2 + date == COLUMNS // 2) for date in range(3)])


def save(name, image, pixel=10, west=WEST, north=NORTH, crs=UTM, **profile):
    bands = np.moveaxis(np.atleast_3d(image), 2, 0)
    profile |= dict(zip(("count", "height", "width"), bands.shape, strict=True))
    profile |= {"crs": crs, "transform": from_origin(west, north, pixel, pixel)}
    Path(name).parent.mkdir(exist_ok=True)
    with rasterio.open(name, "w", "GTiff", dtype=bands.dtype, **profile) as file:
        file.write(bands)


def load(name):
    with rasterio.open(name) as file:
        return np.moveaxis(file.read(), 0, 2)


def scene(name, **options):
    return open_scene([Path(name)], Options(method="linear", **options)).scene


def gaps(scene):
    return scene.patch((slice(0, 12), slice(0, 16))).gaps


def cloudy(date):
    """Two bands, and QA_PIXEL."""
    band = np.where(CLOUDS[..., date], 9000, RAMP)
    return np.dstack([band, band + 5, np.where(CLOUDS[..., date], CLOUD, CLEAR)]).astype(np.uint16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("one.tif", cloudy(0))
    for index, date in enumerate(DATES):
        save(f"dates/a_{date}.tif", cloudy(index))


def test_a_qa_band_marks_the_gaps_and_is_copied(pltd):
    flags = "--qa_band=3", "--qa_type=landsat", "--filled"
    assert pltd("restore", "one.tif", "--output=out.tif", LINEAR, *flags).returncode == 0
    np.testing.assert_array_equal(load("out.tif"), np.dstack([RAMP, RAMP + 5, cloudy(0)[..., 2]]))
    with rasterio.open("out.filled.tif") as marks, rasterio.open("one.tif") as given:
        assert (marks.crs, marks.transform, marks.dtypes[0]) == (UTM, given.transform, "uint8")
    np.testing.assert_array_equal(load("out.filled.tif"), CLOUDS[..., :1] * [1, 1, 0])


def test_files_are_a_series_with_the_dates_of_their_names(pltd):
    files = sorted(Path("dates").iterdir())
    flags = "--series", "--qa_band=3", "--qa_type=landsat", "--filled", LINEAR
    assert pltd("restore", *files, "--output=out", *flags).stdout == "out\n"
    assert pltd("export", *files, *flags).returncode == 0
    for index, marks in enumerate(sorted(Path("out_filled").iterdir())):
        assert DATES[index] in marks.name
        np.testing.assert_array_equal(load(marks)[..., 0], CLOUDS[..., index])
        np.testing.assert_array_equal(load(f"out/{files[index].name}")[..., 0], RAMP)
    assert scene("dates").times == DAYS
    assert scene("dates", times="5,1.5,9").times == (5, 1.5, 9)


def test_restore_file_does_what_the_command_does():
    options = {"qa_band": 3, "qa_type": "landsat", "method": "linear", "filled": True}
    files = sorted(Path("dates").iterdir())
    written = restore_file(files, "out", **options)
    assert (written.status, written.gaps, written.uncertainty) == ("ok", 2 * CLOUDS.sum(), None)
    assert (written.output, written.filled) == (Path("out"), Path("out_filled"))
    np.testing.assert_array_equal(load(written.output / files[1].name)[..., 0], RAMP)
    with pytest.warns(UserWarning, match="drops: CRS"):
        restore_file("one.tif", "out.npy", **options)
    assert np.load("out.filled.npy").sum() == 8
    assert not list(Path().glob(".*"))
    with pytest.raises(InputError, match="did you mean 'qa_band'"):
        restore_file("one.tif", "out.tif", qa_bands=3)
    with pytest.raises(InputError, match="never overwritten"):
        restore_file(files, "dates", **options)


def test_a_coarser_qa_is_aligned_and_matched_by_date():
    scl = np.where(CLOUDS, 9, 4).astype(np.uint8)[::2, ::2]
    for index, date in [*enumerate(DATES), (2, "1970-01-01")]:
        save(f"scl/{date}T103000.tif", scl[..., index], pixel=20)
    found = scene("dates", qa="scl", qa_type="sentinel2")
    assert (gaps(found) == CLOUDS[:, :, None]).all()
    assert gaps(scene("dates", qa="scl", qa_type="sentinel2", grow=1)).sum() == 16 * 3 * 3
    Path(f"scl/{DATES[1]}T103000.tif").unlink()
    with pytest.raises(InputError, match=f"0 frames for {DATES[1]}"):
        scene("dates", qa="scl", qa_type="sentinel2")


def test_fill_is_a_gap_inside_the_scene_and_the_collar_outside_it():
    rows, columns = np.mgrid[:40, :40]
    collar = abs(rows - 19.5) + abs(columns - 19.5) > 20
    qa = np.where(collar | (rows == 17), FILL, CLEAR).astype(np.uint16)
    save("slc.tif", np.dstack([(qa == CLEAR) * np.uint16(500), qa]))
    found = scene("slc.tif", qa_band=2, qa_type="landsat", grow=2)
    filled = found.patch((slice(0, 40), slice(0, 40))).gaps[..., 0]
    assert filled[17, 6:34].all()
    assert not filled[rows != 17].any()


def test_a_mask_for_each_date_grows():
    np.save("clouds.npy", CLOUDS)
    np.save("clear.npy", ~CLOUDS)
    for mask in {"missing": "clouds.npy"}, {"observed": "clear.npy"}:
        assert (gaps(scene("dates", **mask)) == CLOUDS[:, :, None]).all()
        assert gaps(scene("dates", grow=1, **mask))[3:7, 3:7, :, 0].sum() == 16 * 3


@pytest.fixture
def sea():
    """Land is the first two columns."""
    land, dims = COLUMNS < 2, ("time", "lat", "lon")
    values = np.where(land, np.nan, np.stack([RAMP] * 3) / 100)
    packed = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32768}
    level = np.moveaxis(np.where(CLOUDS, 1, 5), 2, 0).astype(np.int8)
    variables = {"sst": (dims, values), "level": (dims, level), "mask": (dims[1:], 1 + land)}
    coordinates = {"time": np.array(DATES, "M8[s]"), "lat": np.arange(12), "lon": np.arange(16)}
    xr.Dataset(variables, coordinates).to_netcdf("sea.nc", encoding={"sst": packed})
    return land


def test_land_is_remarked_on_and_can_be_left_alone(pltd, sea):
    common = "restore", "sea.nc", "--variable=sst", "--output=out.nc", "--collar=fill", LINEAR
    assert "24 pixels are observed at no date" in pltd(*common).stderr
    qa = "--qa_variable=level", "--qa_values=0,1", "--filled"
    for way in ["--never_observed=keep"], ["--outside_variable=mask", "--outside_values=2"]:
        assert "no date" not in pltd(*common, *qa, *way).stderr
        assert (xr.load_dataset("out.nc").sst.isnull().values == sea).all()
        marks = xr.load_dataset("out.filled.nc").sst
        assert marks.dtype == np.uint8
        np.testing.assert_array_equal(marks.transpose("lat", "lon", "time"), CLOUDS)
    assert "no image 'levl'" in pltd(*common, "--qa_variable=levl", "--qa_bits=0").stderr


def test_a_reference_has_its_own_nodata_and_its_clouds_masked():
    save("holes.tif", np.where(CLOUDS[..., 2], 7, RAMP), nodata=7)
    files = [f"dates/a_{DATES[1]}.tif", "holes.tif"]
    alike, holes = scene("one.tif", qa_band=3, qa_type="landsat", reference=files).references
    assert alike.shape == (12, 16, 2)
    assert (gaps(alike) == CLOUDS[..., 1:2]).all()
    np.testing.assert_array_equal(gaps(holes), CLOUDS[..., 2])


def test_a_reference_on_another_grid_is_resampled():
    rows, columns = np.mgrid[:10, :12] * 2 - 3.5  # in the scene's pixels
    save("coarse.tif", 1000 + 10 * rows + 2 * columns, 20, WEST - 40, NORTH + 40)
    [[west], [north]] = transform(UTM, "EPSG:4326", [WEST - 50], [NORTH + 50])
    lat, lon = np.mgrid[:30, :40] * 1e-4 + 5e-5
    x, y = transform("EPSG:4326", UTM, (west + lon).ravel(), (north - lat).ravel())
    ramp = 1000 + (NORTH - 5 - np.array(y)) + (np.array(x) - WEST - 5) / 5
    save("degrees.tif", ramp.reshape(lat.shape), 1e-4, west, north, "EPSG:4326")
    save("half.tif", RAMP[:, 8:], west=WEST + 80)
    *others, half = scene("one.tif", reference=["coarse.tif", "degrees.tif", "half.tif"]).references
    for reference in others:
        np.testing.assert_allclose(whole(reference.data), RAMP, atol=1)
        np.testing.assert_allclose(reference.data[3:5, 6:9], RAMP[3:5, 6:9], atol=1)
    np.testing.assert_allclose(whole(half.data), np.where(COLUMNS < 8, np.nan, RAMP), atol=1e-3)


@pytest.mark.parametrize("order", [(3, 2, 0, 1), (3, 0, 1, 2), (2, 0, 1, 3)])
def test_a_bare_array_has_its_axes_named(pltd, order):
    series = np.stack([cloudy(date)[..., :2] for date in range(3)], 3)
    np.save("in.npy", series.transpose(order))
    np.save("clouds.npy", CLOUDS[:, :, None].transpose(order).squeeze(order.index(2)))
    axes = f"--band_axis={order.index(2)}", f"--time_axis={order.index(3)}"
    pltd("restore", "in.npy", "--missing=clouds.npy", "--output=out.npy", LINEAR, *axes)
    expected = restore(series, ~CLOUDS, method="linear").image
    np.testing.assert_array_equal(np.load("out.npy"), expected.transpose(order))


def test_a_pictures_layer_is_a_picture(pltd):
    imagecodecs.imwrite("in.png", np.where(CLOUDS[..., 0], 0, RAMP))
    pltd("restore", "in.png", "--nodata=0", "--filled", "--output=out.png", LINEAR)
    np.testing.assert_array_equal(imagecodecs.imread("out.filled.png"), CLOUDS[..., 0])


@pytest.mark.parametrize(
    "text",
    [
        "1970-01-03\n1970-01-13\n1970-02-01",
        "\ufeffMy dates\r\n\r\nid;date\r\n1;03.01.1970\r\n2;13.01.1970\r\n3;01.02.1970\r\n",
        "1/3/1970\n1/13/1970 00:00\n2/1/1970  # the last\n",
        '"a.tif","19700103"\n"b.tif","19700113"\n"c.tif","19700201"\n',
        "Jan 3, 1970\n13 January 1970\n1970/02/01\n",
        "day\n2\n12\n31.0\n",
    ],
)
def test_dates_are_read_as_people_write_them(text):
    Path("times.csv").write_bytes(text.encode())
    assert Options(times="times.csv").dates.days == DAYS


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dates --times=01/02/2020,03/04/2020,05/06/2020", "day or the month first"),
        ("dates --times=13/02/2020,03/14/2020,05/06/2020", "day or the month first"),
        ("dates --times=2020-01-01,2020-02-30,2020-03-01", "'2020-02-30' is not a date"),
        ("dates --times=2020-01-01,2020-02-01", "2 times for 3 frames"),
        ("dates --times=absent.txt", "cannot read the times"),
        ("dates --time_axis=0", "NPY, NPZ or MAT"),
        ("one.tif --times=1,2,3 --keep_bands=3", "no band to keep"),
        ("one.tif --qa_band=3", "say what the QA holds"),
        ("one.tif --qa_type=landsat", "say where the QA is"),
        ("one.tif --qa_band=4 --qa_type=landsat", "not among its 3 bands"),
        ("one.tif --qa_band=3 --qa_type=sentinel2", "not SCL of the type sentinel2"),
        ("one.tif --qa_band=3 --qa_type=landsat --qa_classes=clouds", "did you mean 'cloud'"),
        ("one.tif --qa_variable=scl --qa_type=sentinel2", "only NetCDF and Zarr"),
        ("one.tif --qa=far.tif --qa_bits=0", "does not overlap"),
        ("one.tif --qa=part.tif --qa_bits=0", "covers only 50%"),
        ("one.tif --qa=dates --qa_bits=0", "one layer for each date"),
        ("one.tif --grow=2", "needs a mask"),
        ("one.tif --outside_values=2", "needs the mask"),
        ("one.tif --reference=far.tif", "reference far.tif: it does not overlap"),
        ("one.tif --reference=small.npy", "5 x 16 pixels"),
        ("one.tif --reference=empty.tif", "no observed entry over the input"),
        ("one.tif --reference=part.tif --output=part.tif", "never overwritten"),
        ("one.tif --reference=out.filled.tif --filled", "never overwritten"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(pltd, arguments, cause):
    save("far.tif", RAMP, west=0)
    save("part.tif", RAMP[:6])
    save("out.filled.tif", RAMP)
    save("empty.tif", 0 * RAMP, nodata=0)
    np.save("small.npy", RAMP[:5])
    before = set(Path().rglob("*"))
    done = pltd("restore", "--output=out.tif", LINEAR, *arguments.split())
    assert (done.returncode, set(Path().rglob("*"))) == (2, before)
    assert cause in done.stderr
