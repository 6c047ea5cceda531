"""Nodata, axes and the meaning of samples, as files declare them."""

from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pltd_jax.data.gaps import holds_nodata
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats import nodata
from pltd_jax.io.formats.raster import Raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def with_nodata(name, values, text, **options):
    tifffile.imwrite(name, values, extratags=[(42113, "s", 0, text, False)], **options)
    return name


@pytest.mark.parametrize(
    ("dtype", "stored", "text"),
    [
        ("f4", np.finfo("f4").max, "3.4e38"),
        ("f4", np.finfo("f4").min, "-3.4028235e+38"),
        ("f4", np.finfo("f4").min, "-1.7976931348623157e+308"),
        ("f8", np.finfo("f8").min, "-1.79769313486232e+308"),
        ("f8", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.float32(-999.9), "-999.9"),
        ("i8", 2**63 - 1, str(2**63 - 1)),
        ("u8", 2**64 - 1, str(2**64 - 1)),
        ("i8", 1 - 2**63, str(1 - 2**63)),
    ],
)
@pytest.mark.parametrize("kind", ["plane", "stack", "envi"])
def test_nodata_at_the_edge_of_a_type(fill, plane, hole, dtype, stored, text, kind):
    values = plane.astype(dtype)
    values[hole] = stored
    if kind == "envi":
        formats.write(source := Path("a.hdr"), values, Raster(values))
        source.write_text(f"{source.read_text()}data ignore value = {text}\n")
    else:
        source = with_nodata("a.tif", values if kind == "plane" else np.stack([values] * 2), text)
    back = formats.read(fill(source, "b.tif").output)
    assert_allclose(np.atleast_3d(back.data[:, :])[:, :, 0], plane, atol=0.01)
    assert holds_nodata(values, [back.nodata]).sum() == hole.sum()


def test_a_wide_integer_beside_nodata_is_data(pltd, fill):
    values = np.full((6, 6), 2**60, "i8")
    values[2, 2] += 1
    np.save("a.npy", values)
    xr.DataArray(values, dims=("y", "x"), attrs={"_FillValue": 2**60 + 1}).to_netcdf("a.nc")
    assert fill("a.nc", "b.nc").gaps == 1
    assert fill(with_nodata("a.tif", values, str(2**60 + 1)), "b.tif").gaps == 1
    flags = "--output=b.npy", f"--nodata={2**60 + 1}", "--method=linear"
    assert "(1 entries)" in pltd("restore", "a.npy", *flags).stderr


def test_each_band_has_its_own_nodata(fill, plane, hole):
    truth = np.dstack([plane, plane + 1]).astype("i2")
    values = np.where(hole[..., None], np.array([-5, 20], "i2"), truth)  # 20 is data in band 1
    formats.write(source := Path("a.hdr"), values, Raster(values))
    source.write_text(f"{source.read_text()}data ignore value = {{-5, 20}}\n")
    assert fill(source, "b.tif").gaps == 2 * hole.sum()
    with rasterio.open("b.tif") as dataset:
        assert dataset.nodatavals == (-5, 20)
        assert_array_equal(np.dstack(dataset.read()), truth)
    assert formats.read(Path("b.tif")).metadata[nodata.OF_BANDS] == (-5, 20)


def test_nodata_values_mark_whole_pixels_and_no_fill_takes_them(fill, geotiff, plane, hole):
    truth = np.dstack([plane, plane * 0 + 7]).astype("u1")
    values = np.where(hole[..., None], np.array([58, 7], "u1"), truth)
    geotiff("a.tif", values, tags={"NODATA_VALUES": "58 7"})
    assert fill("a.tif", "b.tif").gaps == 2 * (hole | (plane == 58)).sum()
    with rasterio.open("b.tif") as dataset:
        assert dataset.dataset_mask().all()
        assert_allclose(np.dstack(dataset.read()), truth, atol=2)


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("ZCYX", {"imagej": True}),
        ("TZCYX", {"imagej": True, "compression": "zlib"}),
        ("CTYX", {"ome": True, "compression": "lzw"}),
        ("CZYX", {}),
    ],
)
def test_a_lost_plane_comes_from_its_own_channel(fill, plane, axes, options):
    steps = {"C": 1000 * np.arange(2), "T": 5 * np.arange(3), "Z": 7 * np.arange(4)}
    truth = (sum(np.ix_(*(steps[axis] for axis in axes[:-2])))[..., None, None] + plane).astype(
        "f4"
    )
    values = truth.copy()
    values[(1,) * (len(axes) - 2)] = np.nan
    tifffile.imwrite("a.tif", values, photometric="minisblack", metadata={"axes": axes}, **options)
    fill("a.tif", "b.tif", filled=True)
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile("b.tif") as after:
        assert after.series[0].axes == axes
        assert after.pages[-1].compression == before.pages[-1].compression
        assert_allclose(after.asarray(), truth, atol=0.01)
    assert_array_equal(tifffile.imread("b.filled.tif"), np.isnan(values))


@pytest.mark.parametrize("tile", [None, (2, 16, 16)])
def test_a_volumetric_tiff_keeps_its_depth(fill, plane, hole, tile):
    truth = np.stack([plane + 3 * z for z in range(5)]).astype("f4")
    tifffile.imwrite("a.tif", np.where(hole, np.nan, truth), volumetric=True, tile=tile)
    with tifffile.TiffFile(fill("a.tif", "b.tif").output) as file:
        assert file.pages[0].imagedepth == 5
        assert_allclose(file.asarray(), truth, atol=0.01)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("colours", [1, 3])
def test_an_erased_hole_shows_and_a_clear_background_stays(fill, plane, hole, name, colours):
    truth = np.dstack([*[plane * 200] * colours, plane * 0 + 65535]).astype("u2")
    truth[:, 11:] = [*[60000] * colours, 0]
    values, missing = truth * ~hole[..., None], hole.copy()
    missing[7, 9:] = True  # a scratch that runs out into the background
    formats.write(Path(name), values, Raster(values, alpha_band=colours + 1))
    np.save("m.npy", missing)
    back = formats.read(fill(name, f"out_{name}", missing="m.npy").output).data[:, :]
    assert_array_equal(back[:, :, -1], truth[:, :, -1])
    assert_allclose(back, truth, atol=1500)
    assert_array_equal(back[~missing], truth[~missing])


def test_premultiplied_colours_are_filled_under_their_own_alpha(fill, plane, hole):
    alpha = np.where(hole, 100, 250)[..., None]
    truth = np.dstack([*[np.rint(plane[..., None] * alpha / 255)] * 3, alpha]).astype("u1")
    values = np.where(hole[..., None], np.array([0, 0, 0, 100], "u1"), truth)
    tifffile.imwrite("a.tif", values, photometric="rgb", extrasamples=["assocalpha"])
    np.save("m.npy", hole)
    with tifffile.TiffFile(fill("a.tif", "b.tif", missing="m.npy").output) as file:
        assert file.pages[0].extrasamples == (1,)
        assert_array_equal(file.asarray()[~hole], truth[~hole])
        assert_allclose(file.asarray(), truth, atol=1)
    straight = imagecodecs.imread(fill("a.tif", "b.png", missing="m.npy").output)
    assert_allclose(straight[:, :, 0], plane, atol=3)


@pytest.mark.parametrize("bits", [7, 8, 12])
@pytest.mark.parametrize("space", ["miniswhite", "minisblack"])
def test_grey_keeps_its_look(fill, geotiff, plane, hole, bits, space):
    truth, white = (plane // 2).astype("u1" if bits <= 8 else "u2"), 2**bits - 1
    geotiff("a.tif", truth * ~hole, nbits=bits, photometric=space)
    np.save("m.npy", hole)
    with tifffile.TiffFile(fill("a.tif", "b.tif", missing="m.npy").output) as file:
        assert (file.pages[0].bitspersample, file.pages[0].photometric.name.lower()) == (
            bits,
            space,
        )
        assert_array_equal(file.asarray(), truth)
    shown = imagecodecs.imread(fill("a.tif", "b.png", missing="m.npy").output)
    look = 1 - truth / white if space == "miniswhite" else truth / white
    assert_allclose(shown / np.iinfo(shown.dtype).max, look, atol=0.003)


@pytest.mark.parametrize("output", ["b.tif", "b"])
def test_a_packed_white_is_zero_stack_stays_one(fill, plane, output):
    pages = np.stack([plane, plane + 1]).astype("u2")
    tifffile.imwrite("a.tif", pages, photometric="miniswhite", bitspersample=12)
    back = formats.read(fill("a.tif", output).output)
    assert (back.metadata["bit depth"], back.metadata["white-is-zero"]) == (12, True)
    assert_array_equal(back.data[:, :], np.dstack(pages))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_cmyk_stays_and_lab_is_refused(fill, plane, hole, dtype):
    inks = np.dstack([plane + ink for ink in range(1, 5)]).astype(dtype)
    tifffile.imwrite("a.tif", inks * ~hole[..., None], photometric="separated")
    with tifffile.TiffFile(fill("a.tif", "b.tif", nodata=0).output) as file:
        assert file.pages[0].photometric.name == "SEPARATED"
        assert_array_equal(file.asarray(), inks)
    with pytest.raises(InputError, match="CMYK"):
        fill("a.tif", "b.png")
    tifffile.imwrite("lab.tif", np.stack([inks[..., :3]] * 2), photometric="cielab")
    with pytest.raises(InputError, match="CIELAB"):
        fill("lab.tif", "c.tif")


def test_a_fill_under_a_colour_ramp_is_a_code_that_occurs(fill, geotiff, plane, hole):
    ramp = {code: (code, 0, 255 - code, 255) for code in range(256)}
    values = (plane // 10 * 10 * ~hole).astype("u1")
    geotiff("a.tif", values, colours=ramp, nodata=0, photometric="palette")
    back = tifffile.imread(fill("a.tif", "b.tif").output)
    assert set(back.flat) <= set(values[~hole])
    assert_allclose(back, plane, atol=15)
    with Image.open(fill("a.tif", "b.png").output) as shown:
        assert shown.getpixel((0, 0)) == (20, 0, 235)


def test_classes_are_never_interpolated(fill, geotiff, plane, hole):
    codes = ((1 + 2 * (plane > 60)) * ~hole).astype("u1")
    geotiff("a.tif", codes, colours={1: (0, 200, 0), 3: (0, 0, 200)}, photometric="palette")
    xr.DataArray(codes, dims=("y", "x"), attrs={"flag_values": [1, 3]}).to_netcdf("a.nc")
    (labels := nibabel.Nifti1Image(codes, np.eye(4))).header.set_intent("label")
    labels.to_filename("a.nii")
    formats.write(header := Path("a.hdr"), codes, Raster(codes))
    header.write_text(f"{header.read_text()}file type = ENVI Classification\n")
    for source in ("a.tif", "a.nc", "a.nii", "a.hdr"):
        with pytest.raises(InputError, match="classes"):
            fill(source, "b.tif", nodata=0)
    assert not list(Path().glob("*b.*"))
