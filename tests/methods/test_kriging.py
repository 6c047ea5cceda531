"""Kriging under a learned spectrum, without the trial that the stage adds."""

import jax
import numpy as np
import pytest
from scipy import ndimage

from pltd_jax import draw_mask
from pltd_jax.core import Problem, kriging, smooth_fill
from pltd_jax.core.kriging.channels import MOST_CHANNELS, Channels
from pltd_jax.core.kriging.conditioning import FREE_MEAN, Gaps, conditioned
from pltd_jax.core.kriging.frequencies import frequencies_of
from pltd_jax.core.kriging.references import is_related
from pltd_jax.core.kriging.spectrum import first_guess
from pltd_jax.core.kriging.stationary import Effort, stationary_fill
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods.linear import Linear
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose


def test_the_mean_and_the_draws_are_those_of_a_dense_solve():
    rng, shape, correlation = np.random.default_rng(0), (2, 13, 15), np.array([[1, 0.7], [0.7, 1]])
    spectrum, grid = first_guess(correlation, 2.5), frequencies_of(*shape)
    missing = rng.random(shape) < 0.2
    missing[:, 3:9, 4:11] = True
    field = np.where(missing, 0, rng.normal(size=shape)).astype(np.float32)
    gaps = Gaps.of(missing, np.zeros(2, int), np.ones(shape, bool))

    @jax.jit
    def solve(is_draw, key, steps=200, guess=np.nan):
        return conditioned(spectrum, grid, gaps, field, is_draw, key, steps, 1e-12, guess)

    def solved(is_draw, seed=0):
        return np.asarray(solve(is_draw, jax.random.key(seed)))[missing]

    power = np.exp(np.asarray(grid.splines @ spectrum.log_power, float)).reshape(13, -1)
    power[0, 0] *= FREE_MEAN
    rows, columns = np.indices(shape[1:]).reshape(2, -1)
    by_lag = np.fft.irfft2(power, shape[1:])
    covariance = np.kron(correlation, by_lag[rows[:, None] - rows, columns[:, None] - columns])
    gap, seen = missing.ravel(), ~missing.ravel()
    weights = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, gap])
    variances = np.diag(covariance[gap][:, gap] - covariance[gap][:, seen] @ weights)

    np.testing.assert_allclose(solved(False), field[~missing] @ weights, atol=2e-3)
    draws = [solved(True, seed) for seed in range(100)]
    assert np.mean(np.var(draws, axis=0) / variances) == pytest.approx(1, abs=0.1)

    def error_of_one_step(guess):
        mean = np.asarray(solve(False, jax.random.key(0), 1, guess))
        return np.abs(mean[missing] - field[~missing] @ weights).max()

    best = solve(False, jax.random.key(0))
    assert error_of_one_step(best) < 2e-3 < error_of_one_step(best * np.nan)


@pytest.mark.parametrize("turned", [False, True])
def test_it_learns_which_way_the_grain_runs(turned):
    clean = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(64, 64)), (8, 1))
    clean = clean.T if turned else clean
    observed = np.ones(clean.shape, bool)
    observed[12:22, 12:22] = observed[40:50, 36:46] = False
    seen = Observation.of(clean, observed)
    problem = Problem(seen.values, seen.observed)
    channels, effort = Channels.of(problem.as_series()), Effort(kriging.ROUNDS, 0)
    kriged, *others = (
        np.square(seen.completed(np.asarray(estimate)) - clean).sum()
        for estimate in (
            stationary_fill(channels, None, effort, 5, jax.random.key(0)).mean,
            smooth_fill(problem),
            Linear().fill(seen),
        )
    )
    assert kriged < min(others) / 2


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("random", False), ("tube", False), ("holes", True), ("stripes", True)],
)
def test_only_scattered_gaps_in_one_image_go_without_it(pattern, expected):
    image = np.random.default_rng(0).random((96, 96, 3))
    observed = draw_mask(pattern, image.shape, 0.7)
    alone, dated = (
        choose(survey(Observation.of(image, observed, times=times)), Choices()).kriged
        for times in (None, (0, 5, 9))
    )
    assert (alone, dated) == (expected, True)


def test_a_reference_is_unrelated_only_on_good_evidence():
    place, elsewhere, grain = (
        ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(128, 128)), radius)
        * radius
        for seed, radius in enumerate((4, 4, 0.5))
    )

    def unrelated(reference, area=...):
        return not is_related(*(each[area][..., None] for each in (place + grain, reference)))

    assert unrelated(elsewhere)
    assert not unrelated(-ndimage.gaussian_filter(place, 4)), "coarse"
    assert not unrelated(elsewhere + 0.2 * grain + 0.5 * grain[::-1]), "faint"
    assert not unrelated(elsewhere, np.s_[:1]), "too little to tell"


@pytest.mark.parametrize("further", [(900,), (3, 450)])
def test_many_channels_are_split_into_groups_that_each_have_the_reference(further):
    data = np.random.default_rng(0).random((4, 4, *further), np.float32)
    channels = Channels.of(Problem(data, data < 2, reference=np.eye(4)).as_series())
    own, groups = list(range(channels.own)), [group for group, _ in channels.groups()]
    references = tuple(range(channels.own, len(channels.bands)))
    parts = [group[: -len(references)] for group in groups]
    assert all(group[-len(references) :] == references for group in groups)
    assert max(map(len, parts)) <= MOST_CHANNELS
    assert sorted(np.concatenate(parts)) == own
