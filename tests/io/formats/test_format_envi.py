import numpy as np
import pytest
from spectral.io import envi

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats

CUBE = np.arange(6 * 7 * 3, dtype=np.int16).reshape(6, 7, 3)
FIELDS = {
    "wavelength": [0.45, 0.55, 0.65],
    "wavelength units": "Micrometers",
    "data ignore value": -9999,
    "band names": ["blue", "green", "red"],
    "reflectance scale factor": 10000,
}


@pytest.fixture
def header(tmp_path):
    envi.save_image(str(tmp_path / "a.hdr"), CUBE, metadata=FIELDS, ext=".raw")
    return tmp_path / "a.hdr"


@pytest.mark.parametrize("interleave", ["bip", "bil", "bsq"])
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("given", ["a.hdr", "a.img"])
def test_storage_and_header_come_back(tmp_path, interleave, order, given):
    source, output = tmp_path / "a.hdr", tmp_path / "b.hdr"
    envi.save_image(str(source), CUBE, metadata=FIELDS, interleave=interleave, byteorder=order)
    raster = formats.read(tmp_path / given)
    assert (raster.nodata, raster.wavelengths) == (-9999, (450, 550, 650))
    assert np.array_equal(whole(raster.data), CUBE)
    assert formats.check_writable(output, raster) == []
    formats.write(output, CUBE + 1, raster)
    assert output.read_text() == source.read_text()
    assert np.array_equal(envi.open(str(output)).open_memmap(), CUBE + 1)


def test_comments_an_offset_and_no_byte_order(header):
    text = header.read_text().replace("byte order = 0", "; bands = 9")
    header.write_text(text.replace("header offset = 0", "header offset = 10"))
    header.with_suffix(".raw").write_bytes(bytes(10) + CUBE.tobytes())
    raster, output = formats.read(header), header.with_name("b.hdr")
    formats.write(output, raster.data, raster)
    assert "; bands = 9" in output.read_text()
    assert np.array_equal(envi.open(str(output)).open_memmap(), CUBE)


@pytest.mark.parametrize(("data", "text"), [("b", "b.hdr"), ("b.bil", "b.bil.hdr")])
def test_other_ways_to_name_the_pair(header, data, text):
    pair = header.with_suffix(".raw").rename(header.with_name(data)), header.with_name(text)
    header.rename(pair[1])
    for path in pair:
        raster = formats.read(path)
        output = path.with_name(f"from_{path.name}") / formats.output_name(path)
        formats.write(output, raster.data, raster)
        assert np.array_equal(whole(formats.read(output).data), CUBE)


def test_an_output_never_takes_the_input_header_or_a_stray_file(pltd, header):
    run = pltd("restore", header, f"--output={header.with_suffix('.img')}", "--method=linear")
    assert (run.returncode, "never overwritten" in run.stderr) == (2, True)
    header.with_name("b.raw").write_text("unrelated")
    with pytest.raises(InputError, match=r"b\.raw"):
        formats.check_writable(header.with_name("b.hdr"), formats.read(header))


def test_half_a_pair_and_a_terabyte_are_refused(header):
    header.write_text(header.read_text().replace("lines = 6", f"lines = {10**11}"))
    with pytest.raises(InputError, match="truncated"):
        formats.read(header)
    lone = header.with_suffix(".raw").rename(header.with_name("b.raw"))
    for path in (header, lone):
        with pytest.raises(InputError, match="missing"):
            formats.read(path)
