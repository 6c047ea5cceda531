"""Modules as people write them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from pltd_jax import Grid, InputError, core, restore
from pltd_jax.core.protocols import averaging

KEY = jax.random.key(0)
TOKENS = 5 + np.random.default_rng(0).standard_normal((6, 6, 2), np.float32)
CLEAN = (TOKENS[..., :1] - 5) / 10 + 0.5
PROBLEM = core.Problem(CLEAN, np.ones(CLEAN.shape, bool), TOKENS)


def solved(module, steps=150):
    return core.solve(core.descent(module, optax.adam(0.03)), PROBLEM, KEY, steps)


class Turned(nn.Module):
    @nn.compact
    def __call__(self, problem):
        return jnp.full(problem.shape, self.param("z", lambda key: jnp.complex64(0)).imag)


def test_complex_parameters_descend():
    np.testing.assert_allclose(solved(Turned()).estimate, CLEAN.mean(), atol=1e-3)


class Level(nn.Module):
    @nn.compact
    def __call__(self, problem):
        return jnp.full(problem.shape, self.param("level", nn.initializers.zeros, ()))


def test_averaging_stills_a_swing_and_changes_no_step():
    swinging = optax.sign_sgd(0.2)
    last, averaged = (
        core.solve(core.descent(Level(), optimizer), PROBLEM, KEY, 200)
        for optimizer in (swinging, optax.chain(swinging, averaging(0.99)))
    )
    np.testing.assert_array_equal(averaged.losses, last.losses)
    assert abs(last.estimate.mean() - 0.5) == pytest.approx(0.1, abs=1e-3)
    assert averaged.estimate.mean() == pytest.approx(0.5, abs=0.005)


class Dropping(nn.Module):
    @nn.compact
    def __call__(self, problem):
        ones = self.param("level", nn.initializers.ones, problem.shape)
        return nn.Dropout(0.5, deterministic=False)(ones)


class DroppingNnx(nnx.Module):
    def __init__(self, rngs):
        self.level, self.drop = nnx.Param(jnp.ones(CLEAN.shape)), nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, problem):
        return self.drop(self.level[...])


@pytest.mark.parametrize("module", [Dropping(), nnx.bridge.to_linen(DroppingNnx)])
def test_dropout_is_on_in_a_step_and_off_in_the_estimate(module):
    solution = core.solve(core.descent(module, optax.set_to_zero()), PROBLEM, KEY, 3)
    assert len(set(solution.losses.tolist())) == 3
    np.testing.assert_array_equal(solution.estimate, 1)


class Normed(nn.Module):
    @nn.compact
    def __call__(self, problem, train):
        calls = self.variable("counts", "calls", jnp.zeros, ())
        calls.value += train
        self.sow("notes", "mean", problem.tokens.mean())
        normed = nn.BatchNorm(use_running_average=not train)(problem.tokens)
        return nn.Dense(1, kernel_init=nn.initializers.zeros)(normed)


class NormedNnx(nnx.Module):
    def __init__(self, width, rngs):
        self.norm, self.out = nnx.BatchNorm(width, rngs=rngs), nnx.Linear(width, 1, rngs=rngs)

    def __call__(self, problem, train=False):
        return self.out(self.norm(problem.tokens, use_running_average=not train))

    def penalty(self, estimate, problem, step, key):
        return 7.0


@pytest.mark.parametrize(
    ("module", "penalty"), [(Normed(), 0), (nnx.bridge.to_linen(NormedNnx, 2), 7)]
)
def test_state_is_carried_and_the_estimate_does_not_trail_it(module, penalty):
    solution = solved(module)
    [mean] = (each["mean"] for each in solution.state.variables["batch_stats"].values())
    np.testing.assert_allclose(mean, (1 - 0.99**150) * TOKENS.mean(axis=(0, 1)), rtol=1e-3)
    np.testing.assert_allclose(solution.estimate, CLEAN, atol=5e-3)
    assert solution.losses[-1] == pytest.approx(penalty, abs=1e-4)


@pytest.mark.parametrize("module", [Normed, nnx.bridge.to_linen(NormedNnx, 2)])
def test_a_module_with_state_is_a_method(module):
    observed = np.indices(CLEAN.shape).sum(axis=0) % 3 > 0
    result = restore(CLEAN, observed, method=module, backbone=lambda *_: TOKENS, learning_rate=0.03)
    np.testing.assert_allclose(result.image, CLEAN, atol=5e-3)


def test_a_bare_nnx_module_is_told_of_the_bridge():
    bridge = r"flax.nnx.bridge.to_linen\(NormedNnx"
    with pytest.raises(InputError, match=bridge):
        core.descent(NormedNnx(2, nnx.Rngs(0)), optax.adam(0.1))
    with pytest.raises(InputError, match=bridge):
        Grid(images=["a.png"], sampling_rates=[0.5], methods=[NormedNnx])
