"""What a file says besides its values comes back, or is listed."""

import struct
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, PngImagePlugin
from rasterio.control import GroundControlPoint
from scipy.io import loadmat, whosmat

from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats import error_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

XMP = "<x:xmpmeta>\N{LATIN SMALL LETTER E WITH ACUTE}</x:xmpmeta>".encode()
CORNERS = [GroundControlPoint(r, c, 8 + c / 64, 50 - r / 64) for r in (1, 9) for c in (2, 12)]


def points(name):
    with rasterio.open(name) as dataset:
        return [(p.row, p.col, p.x, p.y) for p in dataset.gcps[0]]


def test_a_cog_keeps_its_blocks_overviews_and_compression(fill, geotiff):
    values = np.add.outer(np.arange(260), np.arange(130)).astype("f4")
    geotiff("a.tif", values, driver="COG", blocksize=128, compress="zstd", predictor="yes")
    assert "drops" not in fill("a.tif", "b.tif").remarks[-1]
    with rasterio.open("a.tif") as before, rasterio.open("b.tif") as after:
        assert after.tags(ns="IMAGE_STRUCTURE") == before.tags(ns="IMAGE_STRUCTURE")
        assert (after.profile, after.overviews(1)) == (before.profile, before.overviews(1))


@pytest.mark.parametrize("driver", ["GTiff", "COG"])
@pytest.mark.parametrize("kind", ["Point", "Area"])
def test_control_points_stay(fill, geotiff, plane, driver, kind):
    place = {"gcps": CORNERS, "crs": "EPSG:4326", "transform": None}
    geotiff("a.tif", plane.astype("u1"), {"AREA_OR_POINT": kind}, driver=driver, **place)
    assert points(fill("a.tif", "b.tif").output) == points("a.tif")
    with rasterio.open("b.tif") as dataset:
        assert dataset.tags()["AREA_OR_POINT"] == kind
    assert points(fill(fill("a.tif", "c.img").output, "d.tif").output) == points("a.tif")


def test_tags_of_any_name_stay(fill, plane):
    items = '<Item name="ns">a&amp;amp;b</Item><Item name="bidx" sample="0">2</Item>'
    tag = 42112, "s", 0, f'<GDALMetadata>{items}<Item name="self">3</Item></GDALMetadata>'
    tifffile.imwrite("a.tif", plane.astype("u1"), extratags=[tag])
    with rasterio.open(fill("a.tif", "b.tif").output) as dataset:
        assert dataset.tags().items() >= {("ns", "a&b"), ("self", "3")}
        assert dataset.tags(1) == {"bidx": "2"}


@pytest.mark.parametrize("source", ["a.tif", "a.jpg", "a.png"])
@pytest.mark.parametrize("output", ["b.tif", "b.png"])
def test_exif_and_xmp_cross_formats(fill, photo, source, output):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({271: "Optics Ltd", 0x8769: {0x829A: 0.25}, 0x8825: {1: "S"}})
    text.add_itxt("XML:com.adobe.xmp", XMP)
    if source == "a.tif":
        exif[700] = XMP
    Image.fromarray(photo).save(source, exif=exif.tobytes(), xmp=XMP, pnginfo=text)
    with Image.open(fill(source, output).output) as back, Image.open(source) as before:
        found = back.getexif()
        assert (found[271], found.get_ifd(0x8769)[0x829A]) == ("Optics Ltd", 0.25)
        assert (found.get_ifd(0x8825)[1], back.info["xmp"]) == ("S", XMP)
        assert back.tobytes() == before.tobytes()


@pytest.mark.parametrize("options", [{"bigtiff": True}, {"byteorder": ">"}])
def test_a_stack_keeps_its_camera_and_lists_private_tags(fill, plane, options):
    pages, tags = np.stack([plane] * 2).astype("u2"), [(272, "s", 0, "Mark II"), (65000, "H", 1, 1)]
    tifffile.imwrite("a.tif", pages, extratags=tags, **options)
    assert fill("a.tif", "b.tif").remarks[-1] == "the output drops: TIFF tag 65000."
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].tags.valueof("Model") == "Mark II"
        assert_array_equal(file.asarray(), pages)


def test_png_chunks_stay(fill, photo):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    kept = [chunk(b"cICP", bytes([9, 16, 0, 1])), chunk(b"sBIT", b"\5\6\5"), chunk(b"prVt", b"x")]
    Image.fromarray(photo).save(path := Path("a.png"))
    path.write_bytes(
        b"".join([(png := path.read_bytes())[:33], *kept, chunk(b"prVT", b""), png[33:]])
    )
    written = fill(path, "b.png")
    assert all(each in written.output.read_bytes() for each in kept)
    assert written.remarks[-1] == "the output drops: PNG chunk prVT."


@pytest.mark.parametrize("crs", ["EPSG:32733", "EPSG:3035", "EPSG:4326"])
@pytest.mark.parametrize("turn", [0, 30])
def test_georeferencing_goes_to_envi_and_back(fill, geotiff, plane, crs, turn):
    transform = rasterio.Affine(0.5, 0, 10, 0, -0.5, 50) * rasterio.Affine.rotation(turn)
    geotiff("a.tif", plane.astype("i2"), crs=crs, transform=transform)
    for name in (fill("a.tif", "b.img").output, fill("b.img", "c.tif").output):
        with rasterio.open(name) as dataset:
            assert dataset.crs.to_epsg() == int(crs[5:])
            assert_allclose(dataset.transform[:6], transform[:6], atol=1e-9)


@pytest.fixture
def instrument(fill, plane, hole):
    """Two bands in sequence after a header of the vendor's, with a bare minimum of text."""
    bands = np.stack([np.where(hole, -1, plane)] * 2).astype("<i2")
    Path("a.cube").write_bytes(b"gain=3" + bands.tobytes())
    Path("a.txt").write_text("a log" * 500)
    text = (
        "ENVI\r\nSamples = {16}\r\nlines=12\r\nbands = 2\r\ndata type = 2\r\nheader offset = 6\r\n"
    )
    return (
        text + "data ignore value = {-1}\r\nwavelength units = \xb5m\r\nwavelength = 0.5, 0.6\r\n"
    )


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize(("source", "output"), [("a.hdr", "b.hdr"), ("a.cube", "b.cube")])
def test_envi_as_an_instrument_writes_it(fill, instrument, plane, encoding, source, output):
    Path("a.hdr").write_bytes(instrument.encode(encoding))
    for _ in range(2):
        assert formats.read(fill(source, output).output).wavelengths == (500, 600)
        assert Path("b.cube").read_bytes() == b"gain=3" + 2 * plane.astype("<i2").tobytes()
    assert "embedded header" in fill(source, "c.tif").remarks[-1]


def test_envi_bad_bands_are_copied_and_utf16_is_named(fill, instrument, plane, hole):
    Path("a.hdr").write_text(instrument + "bbl = {1.0,\n 0.0}\n")
    back = np.load(fill("a.hdr", "b.npy").output)
    assert_array_equal(back, np.dstack([plane, np.where(hole, -1, plane)]))
    Path("a.hdr").write_text(instrument, "utf-16")
    with pytest.raises(InputError, match="byte order mark"):
        fill("a.cube", "c.npy")


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_big_endian_single_that_is_packed_keeps_its_class(fill, plane, is_compressed):
    parts = [(6, struct.pack(">II", 7, 0)), (5, struct.pack(">ii", 12, 16)), (1, b"radiance")]
    parts.append((3, plane.astype(">i2").tobytes("F")))
    body = b"".join(struct.pack(">II", kind, len(part)) + part for kind, part in parts)
    body = struct.pack(">II", 14, len(body)) + body
    if is_compressed:
        body = struct.pack(">II", 15, len(packed := zlib.compress(body))) + packed
    Path("a.mat").write_bytes(b"MATLAB 5.0".ljust(124) + b"\1\0MI" + body)
    assert whosmat(fill("a.mat", "b.mat").output) == [("radiance", (12, 16), "single")]
    assert_array_equal(loadmat("b.mat")["radiance"], plane)


def test_an_error_map_has_units_but_no_display_range(fill, plane):
    stack = np.stack([plane] * 2).astype("u2")
    volume = nibabel.Nifti1Image(stack, np.diag([2, 2, 2, 1]))
    volume.header["cal_max"] = 900
    volume.to_filename("a.nii")
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"max": 900, "unit": "um"})
    for name in ("a.nii", "a.tif"):
        like = formats.read(Path(name))
        layer = error_map.raster_for(path := Path(f"e{name}"), np.ones(like.data.shape, "f4"), like)
        formats.write(path, layer.data, layer)
    errors = nibabel.load("ea.nii")
    assert (errors.header["cal_max"], errors.affine[0, 0]) == (0, 2)
    with tifffile.TiffFile("ea.tif") as file:
        assert (file.imagej_metadata["unit"], "max" in file.imagej_metadata) == ("um", False)


@pytest.fixture
def dated(fill, geotiff, plane, hole):
    Path("in").mkdir()
    truth = np.dstack([plane + day for day in range(3)]).astype("u1")
    for day in range(3):
        geotiff(f"in/ndvi_2021-05-0{day + 1}.tif", truth[:, :, day] * ~hole)
    np.save("m.npy", np.dstack([hole] * 3))
    return truth


def test_layers_of_a_folder_carry_its_names(fill, dated, hole):
    for _ in range(2):
        fill("in", "out", missing="m.npy", filled=True)
    names = [sorted(file.name for file in Path(name).iterdir()) for name in ("in", "out_filled")]
    assert names[0] == names[1]
    assert_array_equal(tifffile.imread("out_filled/ndvi_2021-05-02.tif"), hole)


def test_dated_files_of_one_band_still_serve_as_a_cube(pltd, fill, dated, hole):
    assert formats.read(Path("in")).data.shape == dated.shape
    np.save("truth.npy", dated)
    for output in ("out", "out.nc"):
        fill("in", output, missing="m.npy")
        assert pltd("score", "truth.npy", output).stdout.startswith("PSNR inf")
    dated[hole, 1] = 0
    assert_array_equal(
        formats.read(fill("in", "b", nodata=0, keep_bands=[2]).output).data[:, :], dated
    )
