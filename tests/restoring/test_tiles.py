import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from pltd_jax import core, draw_mask, restore, score
from pltd_jax.data.possible import Declared
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import whole
from pltd_jax.restoring.mosaic import Mosaic
from pltd_jax.restoring.store import RestoredTile
from pltd_jax.restoring.tiles import tiles_with_gaps


@given(st.integers(1, 150), st.integers(1, 150), st.integers(32, 70), st.integers(1, 30))
def test_tiles_are_equal_and_blend_back_to_the_image(height, width, side, slices):
    clean = np.random.default_rng(0).random((height, width, slices))
    observed = np.indices(clean.shape).sum(axis=0) % 2 == 0
    unbounded = Declared(floors=(), ceilings=())
    scene = Scene(np.where(observed, clean, np.nan), volume=True, declared=(unbounded,))
    tiles = list(tiles_with_gaps(scene, side))
    assert len({clean[tile.window].shape for tile in tiles}) <= 1
    assert all(max(clean[tile.window].shape) <= side for tile in tiles)
    mosaic = Mosaic(scene, tiles, lambda index: RestoredTile(clean[tiles[index].context], [], 0, 0))
    np.testing.assert_allclose(whole(mosaic), clean)


def test_tiles_that_disagree_fade_into_each_other():
    image = np.full((2, 224), np.nan)
    image[0] = np.linspace(0, 1, 224)
    tiles = list(tiles_with_gaps(scene := Scene(image), 128))
    row = whole(
        Mosaic(scene, tiles, lambda index: RestoredTile(np.full((2, 128), index), [], 0, 0))
    )[1]
    assert (row[0], row[-1]) == (0, 1)
    assert 0 <= np.diff(row).min() <= np.diff(row).max() < 0.08


def test_tiles_without_a_gap_are_skipped():
    image = np.ones((200, 200))
    image[3, 3] = np.nan
    (tile,) = tiles_with_gaps(Scene(image), 64)
    assert np.isnan(image[tile.window]).any()


def test_tiled_is_as_good_as_untiled():
    clean = data.astronaut()[::4, ::4]
    observed = draw_mask("random", clean.shape, 0.3)
    untiled, tiled = (
        score(clean, restore(clean, observed, method="gaussian", tile_size=side).image).psnr
        for side in (None, 72)
    )
    assert tiled != untiled
    assert tiled > untiled - 0.3


@pytest.mark.parametrize("tile_size", [None, 32])
def test_a_hole_wider_than_a_tile_is_filled_from_its_rim(tile_size):
    image = np.tile(np.linspace(1, 2, 96), (96, 1))
    damaged = image.copy()
    damaged[8:-8, 8:-8] = np.nan
    assert np.abs(restore(damaged, method="linear", tile_size=tile_size).image - image).max() < 0.4


def test_lost_frames_are_bridged_in_time():
    video = np.broadcast_to(np.arange(40.0), (8, 8, 3, 40)).copy()
    damaged = video.copy()
    damaged[..., 9:27] = np.nan
    with pytest.warns(UserWarning, match="in some frames"):
        np.testing.assert_allclose(restore(damaged, method="linear").image, video, atol=1e-4)


def test_an_interrupted_repair_fits_only_the_remaining_tiles(pltd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = data.astronaut()[::6, ::6]
    np.save("in.npy", np.maximum(clean, 1) * draw_mask("random", clean.shape, 0.5))
    command = "restore", "in.npy", "--nodata=0", "--method=gaussian", "--tile_size=48"
    pltd(*command, "--output=whole.png")
    fitted, fill = [], core.smooth_fill

    def counted(problem):
        fitted.append(problem.values.tobytes())
        if len(fitted) == 4:
            raise KeyboardInterrupt
        return fill(problem)

    monkeypatch.setattr(core, "smooth_fill", counted)
    assert pltd(*command, "--output=out.png").returncode == 130
    assert not (tmp_path / "out.png").exists()
    assert pltd(*command, "--output=out.png").returncode == 0
    assert len(fitted) == len(set(fitted)) + 1
    np.testing.assert_array_equal(imagecodecs.imread("out.png"), imagecodecs.imread("whole.png"))
    assert {path.name for path in tmp_path.iterdir()} == {"in.npy", "whole.png", "out.png"}
