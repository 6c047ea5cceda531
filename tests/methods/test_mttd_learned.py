"""MTTD's second run, with transforms learned from its first."""

import jax
import numpy as np
import scipy

from pltd_jax import draw_mask
from pltd_jax.core import Problem
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods.classical.mttd import Mttd
from pltd_jax.ops.tensors import square_fold, square_unfold
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.run.stored import earlier_jobs

SHAPE = (6, 8, 3)
IMAGE = np.random.default_rng(0).random(SHAPE, np.float32)
SEEN = [Observation.of(IMAGE, draw_mask("random", SHAPE, rate)) for rate in (0.5, 0.9)]
CONFIG = Mttd.configure(survey(SEEN[0]), "paper").changed(
    {"transform": "learned", "penalty": 0.3, "growth": 1.2}
)


def reference(seen, bases, steps):
    """The plain model, as the paper writes it."""
    weights = np.array([0.01, 1, 1]) / 2.01
    image, multipliers, penalties = seen.values, np.zeros((3, *SHAPE)), 0.3 * weights
    for _ in range(steps):
        parts = []
        for axis, basis in enumerate(bases):
            square = square_unfold(image + multipliers[axis] / penalties[axis], axis)
            u, s, vt = np.linalg.svd(np.moveaxis(square @ basis.T, 2, 0), full_matrices=False)
            slices = u * np.maximum(s - weights[axis] / penalties[axis], 0)[:, None] @ vt
            parts.append(square_fold(np.moveaxis(slices, 0, 2) @ basis, axis, SHAPE))
        each = penalties[:, None, None, None]
        mean = (each * parts - multipliers).sum(0) / penalties.sum()
        image = np.where(seen.observed, seen.values, mean)
        multipliers, penalties = multipliers + each * (image - np.array(parts)), 1.2 * penalties
    return image


def test_each_member_of_a_batch_restarts_when_its_first_run_ends():
    problems = Problem(*map(np.stack, zip(*((s.values, s.observed) for s in SEEN), strict=True)))
    states = jax.jit(jax.vmap(CONFIG.init, (0, None)))(problems, jax.random.key(0))
    step, estimate = (jax.jit(jax.vmap(each)) for each in (CONFIG.step, CONFIG.estimate))
    estimates = []
    for _ in range(100):
        states, _ = step(states, problems)
        estimates.append(np.asarray(estimate(states, problems)))
    began, ended = np.asarray(states.params.learning.began), np.asarray(states.step)
    assert np.all(states.converged)
    assert began[0] != began[1]
    for member, seen in enumerate(SEEN):
        depths = (square_unfold(IMAGE, axis).shape[2] for axis in range(3))
        cosines = [scipy.fft.dct(np.eye(depth), axis=0, norm="ortho") for depth in depths]
        first = reference(seen, cosines, began[member])
        squares = (square_unfold(first, axis) for axis in range(3))
        learned = [np.linalg.svd(each.reshape(-1, each.shape[2]).T)[0].T for each in squares]
        second = reference(seen, learned, ended[member] - began[member])
        assert np.abs(second - first).max() > 0.01
        np.testing.assert_allclose(estimates[-1][member], second, atol=1e-3)
        # Cut short, it gives the first run's result.
        np.testing.assert_allclose(estimates[began[member] + 2][member], first, atol=1e-3)


def test_the_first_releases_rows_are_those_of_the_dct():
    *_, first = earlier_jobs(SEEN[0], Choices("mttd", "paper"), None)
    assert (first.format, first.values["transform"]) == (1, "dct")
    assert choose(survey(SEEN[0]), Choices("mttd", "paper")).config.transform != "dct"
