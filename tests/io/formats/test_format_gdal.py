"""Rasters in GDAL's other formats."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats

IMAGE = np.random.default_rng(0).integers(1, 2**15, (40, 50))
TRANSFORM = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)


def save(path, driver, dtype, **options):
    profile = {"height": 40, "width": 50, "count": 1, "crs": "EPSG:32610", "transform": TRANSFORM}
    plain = path.with_name("plain.tif")
    with rasterio.open(plain, "w", dtype=dtype, nodata=0, **profile) as file:
        file.write(IMAGE.astype(dtype), 1)
    rasterio.shutil.copy(plain, path, driver, **options)
    return path


@pytest.mark.parametrize(
    ("name", "driver", "dtype"),
    [
        ("a.gtif", "GTiff", "uint16"),
        ("a.elevation", "GTiff", "float32"),
        ("a.img", "HFA", "int16"),
        ("a.bil", "EHdr", "int16"),
        ("a.asc", "AAIGrid", "float32"),
        ("a.jp2", "JP2OpenJPEG", "uint16"),
    ],
)
def test_an_output_is_in_the_inputs_own_format(tmp_path, name, driver, dtype):
    raster = formats.read(source := save(tmp_path / name, driver, dtype))
    output, image = tmp_path / "out" / formats.output_name(source), (IMAGE / 7).astype(dtype)
    formats.write(output, image, raster)
    with rasterio.open(output) as file:
        assert (output.name, file.driver, file.transform) == (name, driver, TRANSFORM)
        assert (file.crs.to_epsg(), file.nodata) == (32610, 0)
        assert np.array_equal(file.read(1), image)


@pytest.mark.parametrize(("name", "driver"), [("a.vrt", "VRT"), ("a", "HFA"), ("a.gif", "GIF")])
def test_what_cannot_be_written_back_becomes_a_tiff(tmp_path, name, driver):
    raster = formats.read(source := save(tmp_path / name, driver, "uint8"))
    assert np.array_equal(whole(raster.data), IMAGE.astype("uint8"))
    assert formats.output_name(source) == ("a.gif" if driver == "GIF" else "a.tif")
    formats.write(tmp_path / "b.tif", raster.data, raster)
    assert np.array_equal(whole(formats.read(tmp_path / "b.tif").data), IMAGE.astype("uint8"))
    with pytest.raises(InputError, match=r"use \.tif"):
        formats.check_writable(tmp_path / "b.vrt", raster)


def test_a_lossy_driver_is_refused(tmp_path):
    source = save(tmp_path / "a.jfif", "JPEG", "uint8")
    assert formats.output_name(source) == "a.tif"
    with pytest.raises(InputError, match=r"JPEG cannot hold .* use \.tif"):
        formats.check_writable(tmp_path / "b.jfif", formats.read(source))


def test_the_sources_of_a_vrt_are_inputs_and_must_be_local_files(tmp_path):
    source = save(tmp_path / "a.vrt", "VRT", "uint16")
    assert tmp_path / "plain.tif" in formats.files_of(source)
    source.write_text(source.read_text().replace("plain.tif", "/vsimem/plain.tif"))
    with pytest.raises(InputError, match="is not a local file"):
        formats.read(source)
