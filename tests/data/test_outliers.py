"""A value that cannot be data is kept, named, and not learned from. Bright real things are data."""

import warnings

import numpy as np
import pytest

from pltd_jax import draw_mask, restore
from pltd_jax.data.observation import Observation
from pltd_jax.data.outliers import outliers_in
from pltd_jax.recipes.holdout import held_out

ROWS, COLUMNS = np.ogrid[:32, :40]
ALL = np.ones((32, 40, 3), bool)


@pytest.fixture(scope="module")
def clean(photo):
    return photo.astype(np.float32) / 255


@pytest.mark.parametrize("value", [4, -3, 1e4, -9999, 3e38, -3e38])
def test_one_outlier_spoils_no_gap(clean, value):
    observed, hot = draw_mask("random", clean.shape, 0.4), clean.copy()
    observed[5, 6, 1], hot[5, 6, 1] = True, value
    with pytest.warns(UserWarning, match=r"row 5, column 6, band 2 .* --nodata="):
        image = restore(hot, observed, method="gaussian").image
    plain = restore(clean, observed, method="gaussian").image
    assert image[5, 6, 1] == np.float32(value)
    errors = [np.linalg.norm((each - clean)[~observed]) for each in (image, plain)]
    assert errors[0] < 1.02 * errors[1]


def test_the_command_names_the_place_in_a_later_tile(clean, pltd, tmp_path):
    hot = np.where(draw_mask("random", clean.shape, 0.8), clean, np.nan)
    hot[20, 38, 2] = -9999
    np.save(source := tmp_path / "in.npy", hot)
    done = pltd(
        "restore", source, f"--output={tmp_path}/out.npy", "--method=linear", "--tile_size=32"
    )
    assert "-9999.0 at row 20, column 38, band 3 lies" in done.stderr
    assert np.sort(np.load(tmp_path / "out.npy").ravel())[:2].round().tolist() == [-9999, 0]


@pytest.mark.parametrize(("dtype", "nodata"), [("i2", -9999), ("u2", 65535), ("f4", -3.4e38)])
def test_a_whole_area_of_undeclared_nodata_is_found(clean, dtype, nodata):
    data = (8000 * clean).astype(dtype)
    data[:10, :15] = nodata
    assert np.array_equal(outliers_in(data, ALL), data == data[0, 0, 0])


def test_several_hot_pixels_of_different_sizes_are_found(clean):
    hot = clean.copy()
    hot[3, 3], hot[20, 9, 0], hot[28, 30, 2] = 50, -7, 1e9
    assert np.array_equal(outliers_in(hot, ALL), hot != clean)


@pytest.mark.parametrize("brightness", [3, 30, 300])
def test_a_star_or_a_fire_is_data(clean, brightness):
    glow = brightness * np.exp(-((ROWS - 9) ** 2 + (COLUMNS - 9) ** 2) / 2)[..., None]
    assert not outliers_in(clean + glow * [1, 0.2, 0], ALL).any()


def test_a_field_of_single_pixel_stars_is_data():
    rng = np.random.default_rng(0)
    sky = rng.normal(100, 3, (200, 200))
    sky.flat[rng.choice(sky.size, 60, replace=False)] += np.geomspace(10, 30_000, 60)
    assert not outliers_in(sky, np.ones(sky.shape, bool)).any()


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_a_photograph_gives_no_warning(photo, rate):
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert (
            restore(photo, draw_mask("random", photo.shape, rate), method="linear").status == "ok"
        )


def test_an_outlier_does_not_change_what_is_held_out(clean):
    known = draw_mask("holes", clean.shape, 0.85)
    outliers = np.flatnonzero(known)[[100]]
    less = known.copy()
    less.flat[outliers] = False
    held = held_out(Observation.of(clean, less, outliers=outliers), 0)
    assert held.any()
    assert np.array_equal(held, held_out(Observation.of(clean, known), 0) & less)
