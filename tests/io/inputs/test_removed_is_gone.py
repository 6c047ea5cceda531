"""No thumbnail or overview of an output still shows what a mask has removed."""

import base64
import io
import struct
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

SECRET = 255


@pytest.fixture
def marked(fill, plane, hole):
    np.save("mask.npy", hole)
    return np.where(hole, SECRET, plane).astype("u1")


@pytest.fixture
def thumbnail(marked):
    Image.fromarray(marked).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def exif_with(thumbnail):
    """The camera's name, and then a second directory that points to the thumbnail."""
    first = struct.pack("<HHHI4sI", 1, Base.Make, 2, 4, b"Cam\0", 26)
    second = struct.pack("<H" + 2 * "HHII" + "I", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail


def exif_in_note(thumbnail):
    exif = Image.Exif()
    exif[Base.Make], exif[IFD.Exif] = "Cam", {Base.MakerNote: thumbnail, Base.LensModel: "Lens"}
    return exif.tobytes()


def assert_gone(thumbnail, written):
    forms = thumbnail[-60:], base64.b64encode(thumbnail)[:60], thumbnail.hex()[-60:].encode()
    for path in written.output, written.filled:
        assert not any(form in path.read_bytes() for form in forms)
    assert "embedded previews" in " ".join(written.remarks)


@pytest.mark.parametrize("exif", [exif_with, exif_in_note])
@pytest.mark.parametrize("source", ["a.jpg", "a.png"])
@pytest.mark.parametrize("output", ["b.png", "b.tif"])
def test_exif_loses_its_pictures_and_keeps_the_rest(fill, marked, thumbnail, exif, source, output):
    Image.fromarray(marked).save(source, exif=exif(thumbnail))
    assert_gone(thumbnail, fill(source, output, missing="mask.npy", filled=True))
    with Image.open(output) as image:
        assert image.getexif()[Base.Make] == "Cam"
        lens = image.getexif().get_ifd(IFD.Exif).get(Base.LensModel)
    assert lens == ("Lens" if exif is exif_in_note else None)


def test_a_tiff_loses_its_makers_note(fill, marked, thumbnail):
    (exif := Image.Exif()).load(exif_in_note(thumbnail))
    Image.fromarray(marked).save("a.tif", exif=exif)
    assert thumbnail in Path("a.tif").read_bytes()
    assert_gone(thumbnail, fill("a.tif", "b.tif", missing="mask.npy", filled=True))
    assert b"0xff 0xd8" not in Path("b.tif").read_bytes()  # as GDAL's tags spell it


@pytest.mark.parametrize(
    "place",
    [
        "<xap:Thumbnails><rdf:li><xapGImg:image>{}</xapGImg:image></rdf:li></xap:Thumbnails>",
        '<rdf:Description GImage:Data="{}"/>',
    ],
)
@pytest.mark.parametrize(("source", "output"), [("a.jpg", "b.png"), ("a.tif", "b.tif")])
def test_xmp_loses_its_pictures_and_keeps_the_rest(fill, marked, thumbnail, place, source, output):
    encoded = base64.encodebytes(thumbnail).decode().replace("\n", "&#xA;")
    xmp = f"<x>{place.format(encoded)}<dc:title>Café</dc:title></x>".encode()
    Image.fromarray(marked).save(source, xmp=xmp, tiffinfo={Base.XMLPacket: xmp})
    assert_gone(thumbnail, fill(source, output, missing="mask.npy", filled=True))
    assert "<dc:title>Café</dc:title>".encode() in Path(output).read_bytes()


def test_a_pngs_texts_and_chunks_lose_their_pictures(fill, marked, thumbnail):
    extra, profile = PngImagePlugin.PngInfo(), exif_with(thumbnail)
    extra.add_text("Raw profile type exif", f"\nexif\n{len(profile)}\n{profile.hex()}\n")
    extra.add_text("Preview", f"data:image/jpeg;base64,{base64.b64encode(thumbnail).decode()}")
    extra.add_text("Title", "Mine")
    extra.add(b"thMb", thumbnail)
    Image.fromarray(marked).save("a.png", pnginfo=extra)
    assert_gone(thumbnail, fill("a.png", "b.png", missing="mask.npy", filled=True))
    with Image.open("b.png") as image:
        assert image.text["Title"] == "Mine"


def test_a_geotiffs_overviews_are_rebuilt(fill, geotiff, marked):
    with rasterio.open(geotiff("a.tif", marked), "r+") as dataset:
        dataset.build_overviews([2])
    with rasterio.open(fill("a.tif", "b.tif", missing="mask.npy").output, overview_level=0) as b:
        assert b.read().max() < SECRET


@pytest.mark.parametrize("version", [2, 3])
def test_the_coarser_levels_of_a_zarr_store_are_rebuilt(fill, marked, plane, version):
    levels = {str(n): xr.Dataset({"v": (("y", "x"), marked[:: n + 1, :: n + 1])}) for n in (0, 1)}
    root = xr.Dataset(attrs={"multiscales": [{"datasets": [{"path": name} for name in levels]}]})
    tree = xr.DataTree.from_dict({"/": root, **levels})
    tree.to_zarr("a.zarr", zarr_format=version, consolidated=False)
    fill("a.zarr", "b.zarr", missing="mask.npy", variable="0/v")
    coarse = xr.open_zarr("b.zarr", group="1", consolidated=False).v
    assert np.array_equal(coarse, plane[1::2, 1::2])
