"""The patch refinement, without a fit."""

import jax.numpy as jnp
import numpy as np
import pytest
from pltd_jax.methods.gaussian import Gaussian
from pltd_jax.stages.patches import refining
from pltd_jax.stages.patches.matching import Matcher
from pltd_jax.stages.patches.refining import Evidence, refined
from pltd_jax.stages.patches.sizes import patchings_for, style_for
from pltd_jax.stages.patches.styles import Patching, Style
from skimage import transform

from pltd_jax import draw_mask
from pltd_jax.data.observation import Observation


def passed(estimate, seen, patching, shift=0):
    return refined(estimate, Evidence(seen.values, seen.observed), patching, shift, style_for(seen))


def nearest(image, patching, corner):
    matcher = Matcher(jnp.asarray(image), jnp.array(image.shape[:2]), patching, Style())
    pixels, weights = matcher.neighbours(jnp.array([corner]))
    return np.asarray(pixels[0, weights[0].argmax()])


def test_a_turned_copy_is_found_and_laid_out_like_the_patch():
    image = np.random.default_rng(0).random((24, 24, 3), np.float32)
    image[14:19, 15:20] = np.rot90(image[2:7, 3:8])
    found = nearest(image, Patching(5, True), [2, 3])
    assert found.min() == 14 * 24 + 15
    np.testing.assert_array_equal(image.reshape(-1, 3)[found], image[2:7, 3:8].reshape(-1, 3))


def test_a_copy_of_twice_the_size_is_found_in_the_halved_image():
    image = np.random.default_rng(0).random((24, 24, 3), np.float32)
    image[12:22, 14:24] = transform.resize(image[2:7, 3:8], (10, 10), order=3)
    assert divmod(nearest(image, Patching(5, True), [2, 3]).min(), 24) == (2 * 24 + 6, 7)


@pytest.mark.parametrize(("pattern", "bands"), [("random", 3), ("tube", 12), ("random", 40)])
def test_patches_recover_a_repeating_pattern_that_smoothness_cannot(pattern, bands):
    rng = np.random.default_rng(0)
    clean = np.tile(rng.random((4, 4, 2)), (8, 8, 1)) @ rng.random((2, bands))
    seen = Observation.of(clean, draw_mask(pattern, clean.shape, 0.4))
    estimate = start = Gaussian().fill(seen)
    for shift in range(3):
        estimate = passed(estimate, seen, Patching(6, False), shift)
    before, after = (np.square(seen.completed(each) - clean).mean() for each in (start, estimate))
    assert after < before / 2


@pytest.mark.parametrize("shape", [(1, 9, 1), (2, 2, 3), (5, 3, 50), (20, 20, 1)])
@pytest.mark.parametrize("rate", [0.3, 0.9])
def test_patches_take_any_size_and_keep_what_is_observed(shape, rate):
    seen = Observation.of(np.random.default_rng(0).random(shape), draw_mask("random", shape, rate))
    for kind in patchings_for(seen):
        result = passed(Gaussian().fill(seen), seen, kind, 1)
        assert np.isfinite(result).all()
        np.testing.assert_array_equal(result[seen.observed], seen.values[seen.observed])
        flat = np.full(seen.shape, 0.4, np.float32)
        unchanged = refined(
            flat, Evidence(flat * seen.observed, seen.observed), kind, 1, style_for(seen)
        )
        np.testing.assert_allclose(unchanged, 0.4, atol=1e-4)


def test_an_accelerators_many_blocks_at_once_give_the_same_image(photo, monkeypatch):
    seen = Observation.of(photo, draw_mask("random", photo.shape, 0.3))
    start = Gaussian().fill(seen)
    alone = passed(start, seen, Patching(5, False))
    monkeypatch.setattr(refining, "BLOCKS_ON_A_CPU", 5)
    np.testing.assert_allclose(passed(start, seen, Patching(5, False)), alone, atol=2e-3)
    assert np.abs(alone - start).max() > 0.02
