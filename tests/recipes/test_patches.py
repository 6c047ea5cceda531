"""The patch refinement, without a fit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from skimage import transform

from pltd_jax import core, draw_mask
from pltd_jax.core.patches import layout
from pltd_jax.core.patches.matching import Matcher
from pltd_jax.core.patches.styles import Patching, Style
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods.fills import Gaussian
from pltd_jax.recipes.patches import Patches, side_for
from pltd_jax.recipes.stage import Estimate
from pltd_jax.recipes.task import Task, at_once
from pltd_jax.recipes.workspace import Workspace


def task_of(seen):
    return Task(lambda: seen, seen.digest, 0, Workspace())


def smooth(seen):
    return at_once(task_of(seen).fill(Gaussian()))


def passed(estimate, seen, stage):
    return at_once(stage.apply(task_of(seen), Estimate(estimate))).cube


def nearest(image, patching, corner):
    def neighbours(image):
        matcher = Matcher(image, jnp.array(image.shape[:2]), patching, Style())
        return matcher.neighbours(jnp.array([corner]))

    pixels, weights = jax.device_get(jax.jit(neighbours)(image))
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
    clean = np.tile(rng.random((4, 4, 2)), (8, 8 if bands < 40 else 4, 1)) @ rng.random((2, bands))
    seen = Observation.of(clean, draw_mask(pattern, clean.shape, 0.4))
    estimate = passed(start := smooth(seen), seen, Patches(3, 6))
    before, after = (np.square(seen.completed(each) - clean).mean() for each in (start, estimate))
    assert after < before / 2


@pytest.mark.parametrize("shape", [(1, 9, 1), (2, 2, 3), (5, 3, 50), (20, 20, 1)])
@pytest.mark.parametrize("rate", [0.3, 0.9])
def test_patches_take_any_size_and_keep_what_is_observed(shape, rate, monkeypatch):
    monkeypatch.setattr("pltd_jax.recipes.patches.ENTRY_STEP", 1000)  # one program for both rates
    seen = Observation.of(np.random.default_rng(0).random(shape), draw_mask("random", shape, rate))
    flat = np.full(seen.shape, 0.4, np.float32)
    level = Observation.of(seen.data, seen.known)
    vars(level)["values"] = flat * seen.observed  # its scaling would make a constant zero
    for kind in Patches(1, side_for(survey(seen))), Patches(1, side_for(survey(seen), 1.3), True):
        result = passed(smooth(seen), seen, kind)
        assert np.isfinite(result).all()
        np.testing.assert_array_equal(result[seen.observed], seen.values[seen.observed])
        np.testing.assert_allclose(passed(flat, level, kind), 0.4, atol=1e-4)


def test_an_accelerators_many_blocks_at_once_give_the_same_image(photo, monkeypatch):
    seen = Observation.of(photo, draw_mask("random", photo.shape, 0.3))
    problem, start = core.Problem(seen.values, seen.observed), smooth(seen)

    def refined(most):
        """Both bounds are beyond a patch's entries. They differ, so that each is traced."""
        patching = Patching(5, most=most)
        return core.refine(problem, start, jax.random.key(0), rounds=1, patching=patching)

    alone = refined(100)
    monkeypatch.setattr(layout, "BLOCKS_ON_A_CPU", 5)
    np.testing.assert_allclose(refined(101), alone, atol=2e-3)
    assert np.abs(alone - start).max() > 0.02
