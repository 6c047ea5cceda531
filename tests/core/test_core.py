"""The public core, as a JAX user would use it."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from skimage import data

import pltd_jax
from pltd_jax import InputError, core, draw_mask

KEY = jax.random.key(0)
CLEAN = data.astronaut()[60:156:4, 170:266:4].astype(np.float32) / 255
OBSERVED = draw_mask("random", CLEAN.shape, 0.4)
TOKENS = np.random.default_rng(0).standard_normal((3, 2, 5), np.float32)
PROBLEM = core.Problem(CLEAN, OBSERVED, tokens=TOKENS)
SMALL = {"rank": 8, "widths": (8, 8)}


class Level(nn.Module):
    """One value for the whole image, so that the best fit is known."""

    @nn.compact
    def __call__(self, problem):
        return jnp.full(problem.shape, self.param("level", lambda key: jnp.zeros(())))


def test_a_batch_under_jit_equals_single_fits_and_hidden_values_change_nothing():
    solver = core.pltd(optax.adam(3e-3), **SMALL)
    singles = [PROBLEM, core.Problem(CLEAN[::-1], ~OBSERVED, tokens=-TOKENS)]
    hidden = [
        dataclasses.replace(p, values=np.where(p.observed, p.values, np.nan)) for p in singles
    ]
    solve = jax.jit(lambda problem: core.solve(solver, problem, KEY, steps=5)[:2])
    batch = jax.jit(jax.vmap(solve))(jax.tree.map(lambda *leaves: jnp.stack(leaves), *hidden))
    for index, problem in enumerate(singles):
        for together, alone in zip(batch, solve(problem), strict=True):
            np.testing.assert_allclose(together[index], alone, atol=1e-5)
    assert (np.diff(batch[1]) < 0).all()


@pytest.mark.parametrize("priors", [{}, {"edge_weight": 1e-3, "band_weight": 1e-2}])
def test_the_last_loss_is_differentiable_by_the_learning_rate(priors):
    @jax.jit
    @jax.value_and_grad
    def last_loss(rate):
        solver = core.pltd(optax.adam(rate), rank=4, widths=(4,), **priors)
        return core.solve(solver, PROBLEM, KEY, steps=5).losses[-1]

    difference = float(last_loss(3.1e-3)[0] - last_loss(2.9e-3)[0]) / 2e-4
    assert last_loss(3e-3)[1] == pytest.approx(difference, rel=0.03)
    assert difference < -0.1


def test_an_operator_may_give_complex_values_of_any_shape():
    def spectrum(image):
        return jnp.fft.fft(image.ravel())[:4] * (1 + 1j) / image.size

    values = np.array([0.3 + 0.3j, 0, 0, np.nan])
    problem = core.Problem(values, np.isfinite(values), operator=spectrum, shape=(2, 3, 1))
    solution = core.solve(core.descent(Level(), optax.sgd(0.3)), problem, KEY, steps=50)
    np.testing.assert_allclose(solution.estimate, np.full((2, 3, 1), 0.3), atol=1e-5)


def test_a_step_is_the_optimizers_own_and_reports_its_norms():
    solver, seen = core.descent(Level(), optax.sgd(0.25)), CLEAN[OBSERVED]
    state, metrics = solver.step(solver.init(PROBLEM, KEY), PROBLEM)
    assert state.params["level"] == pytest.approx(seen.mean() / 2)
    assert metrics == pytest.approx(
        (*[np.mean(seen**2)] * 2, 2 * seen.mean(), seen.mean() / 2, 1), rel=1e-5
    )
    np.testing.assert_allclose(solver.estimate(state, PROBLEM), seen.mean() / 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("loss", "level"),
    [
        (None, 25.15),
        (lambda ours, values: optax.huber_loss(ours, values, delta=0.03), 0.21),
        (lambda ours, values: jnp.mean((ours - values) ** 2), 25.15),
    ],
)
def test_the_loss_decides_what_is_fitted(loss, level):
    values = np.array([0.2, 0.2, 0.2, 100, np.nan], np.float32).reshape(1, 5, 1)
    solver = core.descent(Level(), optax.sgd(0.5), loss=loss)
    solution = core.solve(solver, core.Problem(values, np.isfinite(values)), KEY, steps=100)
    assert solution.state.params["level"] == pytest.approx(level, rel=1e-3)


def test_a_warm_start_goes_on_where_another_fit_ended():
    solver = core.pltd(optax.sgd(0.1), rank=2, widths=(2,))
    solve = jax.jit(lambda params: core.solve(solver, PROBLEM, KEY, steps=3, params=params))
    cold = solve(jax.jit(solver.init)(PROBLEM, jax.random.key(1)).params)
    error = float(np.mean((cold.estimate - CLEAN)[OBSERVED] ** 2))
    assert solve(cold.state.params).losses[0] == pytest.approx(error, rel=1e-4)
    assert error < cold.losses[0]


@pytest.mark.parametrize("optimizer", [optax.adam(1e-2), optax.contrib.muon(1e-2), optax.lbfgs()])
def test_double_precision_leaves_a_fit_in_single(optimizer):
    solver = core.pltd(optimizer, **SMALL, edge_weight=1e-3, band_weight=1e-3)
    with jax.enable_x64(True):
        problem = core.Problem(CLEAN.astype(float), OBSERVED, tokens=TOKENS.astype(float))
        solution = jax.eval_shape(lambda each: core.solve(solver, each, KEY, steps=2), problem)
    leaves = jax.tree.leaves([solution[:2], solution.state.params])
    assert {leaf.dtype.name for leaf in leaves} == {"float32"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"values": (255 * CLEAN).astype(np.uint8)}, "values has dtype uint8"),
        ({"observed": OBSERVED.astype(np.float32)}, "observed has dtype float32"),
        ({"observed": OBSERVED[..., 0]}, r"observed has shape \(24, 24\)"),
        ({"values": CLEAN[None, None], "observed": OBSERVED[None, None]}, "jax.vmap"),
        ({"tokens": TOKENS[0]}, r"tokens has shape \(2, 5\)"),
        ({"tokens": TOKENS.astype(int)}, "tokens .* of floats"),
        ({"shape": (48, 48, 3)}, "with no operator"),
        ({"operator": lambda image: image[::2]}, r"gives \(12, 24, 3\) through the operator"),
    ],
)
def test_a_wrong_problem_is_refused_when_it_is_traced(changes, cause):
    with pytest.raises(InputError, match=cause):
        jax.jit(core.pltd(optax.adam(1e-2)).init)(dataclasses.replace(PROBLEM, **changes), KEY)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ({}, {"params": {"kernel_0": np.ones(3)}}, "params has the shapes"),
        ({}, {"steps": 2.5}, "steps is 2.5"),
        ({"loss": lambda ours, values: (ours - values).sum(axis=2)}, {}, "the loss returns"),
        ({"transform": "convs"}, {}, "did you mean 'conv'"),
        ({"low_rank": "tuker"}, {}, "did you mean 'tucker'"),
        ({"widths": ()}, {}, "must be positive"),
    ],
)
def test_a_wrong_argument_is_refused(model, options, cause):
    with pytest.raises(InputError, match=cause):
        core.solve(core.pltd(optax.adam(1e-2), **model), PROBLEM, KEY, **options)


def test_tokens_are_those_that_restore_caches(backbone, warm_exports, pltd, tmp_path):
    np.save(tmp_path / "in.npy", damaged := np.where(OBSERVED, CLEAN, np.nan))
    pltd("export", tmp_path / "in.npy", f"--backbone={backbone}", f"--cache_dir={tmp_path}")
    for given in (damaged,), (jnp.asarray(CLEAN), jnp.asarray(OBSERVED)):
        tokens = pltd_jax.tokens(*given, backbone=backbone, cache_dir=tmp_path)
        [entry] = tmp_path.glob("features/v1/*/*.npy")
        np.testing.assert_array_equal(tokens, np.load(entry))
    assert tokens.shape == (2, 2, 32)


def test_weights_steer_the_loss_and_leave_the_misfit():
    values, weights = np.float32([[[0], [1]]]), np.float32([[[1], [3]]])
    problem = core.Problem(values, values > -1, weights=weights)
    solver = core.descent(Level(), optax.sgd(0.25), loss=optax.squared_error)
    state, metrics = solver.step(solver.init(problem, KEY), problem)
    assert (state.params["level"], metrics.loss, metrics.misfit) == (0.75, 1.5, 0.5)
    mean = core.descent(Level(), optax.sgd(0.25), loss=lambda a, b: jnp.mean((a - b) ** 2))
    with pytest.raises(InputError, match="has weights, so the loss must return each entry's"):
        core.solve(mean, problem, KEY)


def test_an_operator_reads_its_own_problem_under_vmap():
    def dimmed(image, problem):
        return problem.extra * image

    def level(gain):
        values = jnp.full((2, 2, 1), 0.4)
        problem = core.Problem(values, values > 0, operator=dimmed, extra=gain)
        return core.solve(core.descent(Level(), optax.sgd(0.5)), problem, KEY, 60).estimate.mean()

    np.testing.assert_allclose(jax.vmap(level)(jnp.array([0.5, 1])), [0.8, 0.4], rtol=1e-5)


UPHILL = optax.chain(optax.contrib.normalize(), optax.sgd(1e-3))


@pytest.mark.parametrize(
    ("optimizer", "evaluations"),
    [
        (optax.contrib.schedule_free_sgd(0.2), 1),
        (optax.contrib.sophia(optax.linear_schedule(0.02, 0, 201), b1=0.5), 3),
        (optax.contrib.sam(optax.sgd(0.2), UPHILL, opaque_mode=True), 2),
        (optax.contrib.sam(optax.sgd(0.2), UPHILL), 1),
        (optax.chain(optax.clip(1), optax.lookahead(optax.sgd(0.2), 5, 0.5)), 1),
    ],
)
def test_an_optimizer_that_needs_more_than_a_gradient(optimizer, evaluations):
    solver = core.descent(Level(), optimizer)
    solution = core.solve(solver, PROBLEM, KEY, steps=201)
    np.testing.assert_allclose(solution.estimate, CLEAN[OBSERVED].mean(), atol=5e-3)
    first = jax.jit(lambda: solver.step(solver.init(PROBLEM, KEY), PROBLEM)[1])()
    assert first.evaluations == evaluations
