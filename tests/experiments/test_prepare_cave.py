import shutil

import numpy as np
import pytest
from PIL import Image

from experiments.prepare_cave import prepare
from pltd_jax import InputError

NAME = "chart_and_stuffed_toy_ms"


@pytest.fixture
def scene(tmp_path):
    """As the archives have it: nested, with a colour picture and litter."""
    folder = tmp_path / "all" / NAME / NAME
    folder.mkdir(parents=True)
    for band in range(1, 32):
        lines = np.tile(np.uint16([[0], [200 * band]]), (256, 512))
        Image.fromarray(lines).save(folder / f"{NAME}_{band:02}.png")
    Image.new("RGB", (512, 512)).save(folder / "chart_and_stuffed_toy_RGB.bmp")
    (folder / "Thumbs.db").write_bytes(b"litter")
    return folder


def test_an_archive_becomes_a_halved_and_scaled_cube(scene, tmp_path):
    archive = shutil.make_archive(tmp_path / "cave", "zip", tmp_path / "all")
    [written] = prepare(tmp_path / archive, tmp_path / "data")
    cube = np.load(written)
    assert (written.name, cube.shape, cube.max()) == ("toy.npy", (256, 256, 31), 65535)
    np.testing.assert_array_equal(cube[100], cube[101])  # the finest lines are averaged away
    np.testing.assert_allclose(cube[100, 100] / cube[100, 100, 0], range(1, 32), rtol=1e-3)
    np.testing.assert_array_equal(np.load(*prepare(scene, tmp_path / "again")), cube)


def test_an_incomplete_scene_or_another_file_is_refused(scene, tmp_path):
    (scene / f"{NAME}_07.png").unlink()
    for source, cause in (scene, "30 bands"), (scene / "Thumbs.db", "no zip archive"):
        with pytest.raises(InputError, match=cause):
            list(prepare(source, tmp_path / "data"))
    assert not (tmp_path / "data").exists()
