import numpy as np
import pytest
from PIL import Image

from pltd_jax.errors import InputError
from pltd_jax.io import formats

CUBE = np.random.default_rng(0).integers(0, 2**16, (8, 9, 12), np.uint16)
NAMES = [f"cd2_ms_{band}.png" for band in range(1, 13)]


@pytest.fixture
def cave(tmp_path):
    folder = tmp_path / "cd2_ms" / "cd2_ms"
    folder.mkdir(parents=True)
    for band, name in enumerate(NAMES):
        Image.fromarray(CUBE[..., band]).save(folder / name)
    for name in ("Thumbs.db", "cd2_RGB.bmp", "cd2_RGB.png", "._cd2_ms_1.png"):
        (folder / name).write_text("not a band")
    return folder


def test_bands_are_read_in_numeric_order_and_keep_their_names(cave, tmp_path):
    raster, output = formats.read(cave.parent), tmp_path / "out"
    assert np.array_equal(raster.data, CUBE)
    assert formats.check_writable(output, raster) == [
        "the output drops: other files (cd2_RGB.bmp, cd2_RGB.png)."
    ]
    formats.write(output, raster.data, raster)
    assert {file.name for file in output.iterdir()} == set(NAMES)
    assert np.array_equal(formats.read(output).data, CUBE)


def test_colour_images_are_frames(tmp_path, photo):
    (folder := tmp_path / "clip.v2").mkdir()
    for index in range(3):
        Image.fromarray(photo >> index).save(folder / f"{index}.jpg")
    raster, output = formats.read(folder), tmp_path / formats.output_name(folder)
    assert raster.data.shape == (*photo.shape, 3)
    formats.write(output, raster.data, raster)
    with Image.open(folder / "2.jpg") as before, Image.open(output / "2.png") as after:
        assert np.array_equal(before, after)


def test_other_files_in_the_output_are_left_alone(cave, tmp_path):
    raster, output = formats.read(cave), tmp_path / "out"
    output.mkdir()
    (output / "notes.txt").write_text("mine")
    formats.write(output, raster.data, raster)
    assert (output / "notes.txt").read_text() == "mine"
    (output / "cd2_ms_13.png").write_text("would be read as a band")
    with pytest.raises(InputError, match="cd2_ms_13"):
        formats.check_writable(output, raster)


def test_the_nested_input_is_never_overwritten(pltd, cave):
    run = pltd("restore", cave.parent, f"--output={cave}", "--method=linear")
    assert (run.returncode, "never overwritten" in run.stderr) == (2, True)


def test_an_unclear_folder_is_refused(cave, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no numbered"):
        formats.read(tmp_path / "empty")
    Image.new("L", (4, 4)).save(cave / NAMES[5])
    with pytest.raises(InputError, match=r"cd2_ms_6\.png is 4x4 uint8"):
        formats.read(cave)
    for name in ("mask1.png", "mask2.png"):
        (cave / name).touch()
    with pytest.raises(InputError, match="several series"):
        formats.read(cave)
