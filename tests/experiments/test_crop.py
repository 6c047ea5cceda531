import numpy as np
import pytest

from experiments.crop import cropped, write_crop
from pltd_jax import InputError

CUBE = np.arange(8 * 6 * 7, dtype=np.uint16).reshape(8, 6, 7)


def test_a_crop_is_central_and_named_for_its_size(tmp_path):
    np.save(tmp_path / "cube.npy", CUBE)
    target = write_crop(tmp_path / "cube.npy", "4x2x3", tmp_path)
    assert target.name == "cube_4x2x3.npy"
    np.testing.assert_array_equal(np.load(target), CUBE[2:6, 2:4, ::3], strict=True)


@pytest.mark.parametrize("size", ["4", "0x2", "9x2", "4x2x8"])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(InputError, match=size):
        cropped(CUBE, size)
