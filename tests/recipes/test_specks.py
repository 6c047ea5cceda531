"""A few lone pixels in a large image are filled from their surroundings alone."""

import subprocess
import sys

import numpy as np
import pytest
from skimage import data

from pltd_jax import restore
from pltd_jax.ops.specks import RADIUS, kriged

CLEAN = data.astronaut()
STAGE = "kriging of lone pixels"


def dead(count, bands=slice(None)):
    observed = np.ones(CLEAN.shape, bool)
    observed[*np.random.default_rng(0).integers(512, size=(2, count)), bands] = False
    observed[0, 0, bands] = observed[511, 200, bands] = False
    return observed


@pytest.mark.parametrize(("bands", "lead"), [(slice(None), 1.5), (1, 3)])
def test_they_beat_the_mean_of_their_neighbours_and_know_their_error(bands, lead):
    observed = dead(150, bands)
    result = restore(CLEAN * observed, observed, preset="fast", uncertainty=True)
    around = np.pad(CLEAN.astype(float), ((1, 1), (1, 1), (0, 0)), "reflect")
    plain = (around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:]) / 4
    ours, theirs = ((each - CLEAN.astype(float))[~observed] for each in (result.image, plain))
    assert [stage.name for stage in result.recipe.stages] == [STAGE]
    assert lead * np.linalg.norm(ours) < np.linalg.norm(theirs)
    assert 0.85 < np.mean(np.abs(ours) <= 1.645 * result.uncertainty[~observed] + 0.5) < 0.98
    np.testing.assert_array_equal(result.image[observed], CLEAN[observed])


def test_they_need_no_jax_in_a_tiled_scene():
    script = """if True:
        import sys, numpy as np, pltd_jax
        ramp = np.add.outer(np.arange(700.0), np.arange(600.0))
        damaged = ramp.copy()
        damaged[[3, 350, 690], [590, 300, 8]] = np.nan
        np.testing.assert_allclose(pltd_jax.restore(damaged).image, ramp, atol=0.05)
        assert "jax" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("tile_size", [None, 128])
def test_one_hole_among_them_asks_for_the_whole_model(tile_size, pltd, tmp_path):
    def recipe(observed):
        np.save(path := tmp_path / "in.npy", np.where(observed, CLEAN, np.nan))
        tiles = [f"--tile_size={tile_size}"] * bool(tile_size)
        done = pltd("restore", path, f"--output={tmp_path}/out.npy", "--dry_run", *tiles)
        assert done.returncode == 0
        return done.stdout + done.stderr

    observed = dead(20)
    assert STAGE in recipe(observed)
    observed[400:403, 30:33] = False
    assert STAGE not in recipe(observed)


@pytest.mark.parametrize("level", [0, 0.5])
def test_a_pixel_with_no_clear_window_in_reach_gets_its_neighbours_level(level):
    margins = [(RADIUS, RADIUS)] * 2 + [(0, 0)]
    observed = np.pad(np.arange(9).reshape(3, 3, 1) != 4, margins)
    values, variances = kriged(level * observed, observed, (1, 1))
    assert (values.item(), variances.item()) == pytest.approx((level, 0))
