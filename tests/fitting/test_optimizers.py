"""One contract for the whole table, on a network small enough to compile at once."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from pltd_jax import InputError
from pltd_jax.config import DescentConfig
from pltd_jax.fitting.algorithm import Sample
from pltd_jax.fitting.descent import Descent, Network
from pltd_jax.fitting.loop import BatchedRun
from pltd_jax.fitting.optimizers import OPTIMIZERS
from pltd_jax.fitting.transformations import FACTORS, clip_by_running_norm, transformation

TARGET = np.linspace(0, 1, 72, dtype=np.float32).reshape(6, 6, 2)
SAMPLE = Sample(TARGET, np.ones(TARGET.shape, bool), TARGET[:1, :1], None)
BASE = DescentConfig(steps=200, learning_rate=1e-2)


class Small(Network):
    @nn.compact
    def __call__(self, sample):
        latent = self.param(FACTORS, nn.initializers.normal(0.3), (6, 6, 3))
        return latent @ self.param("kernel", nn.initializers.normal(0.5), (1, 1, 3, 2))[0, 0]


class SmallDescent(Descent):
    network = Small


def started(configs):
    return BatchedRun(SmallDescent, [SAMPLE] * len(configs), configs, [0] * len(configs), 2)


def finished(run):
    while not run.finished:
        run.advance()
    return run


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_contract(name):
    config = BASE.changed({"optimizer": name})
    slower, broken = (
        dataclasses.replace(config, learning_rate=config.learning_rate * factor)
        for factor in (0.1, np.nan)
    )
    run = finished(started([config, slower]))
    estimate, (history, other) = run.estimates()[0], run.histories()
    assert np.mean((estimate - TARGET) ** 2) < 0.75 * history[0], "the default rate learns"
    assert not np.array_equal(history, other), "each member has its own rate"

    beside_a_failure = finished(started([config, broken]))
    np.testing.assert_array_equal(beside_a_failure.estimates()[0], estimate)

    first, second = started([config, slower]), started([config, slower])
    first.advance()
    second.resume(first.snapshot())
    np.testing.assert_array_equal(finished(second).estimates()[0], estimate)


def first_update(config, gradients):
    built = transformation(config)
    return jax.jit(lambda tree: built.update(tree, built.init(tree), tree)[0])(gradients)


def test_muon_orthogonalises_convolution_kernels_and_leaves_factors_to_adam():
    rng = np.random.default_rng(0)
    kernel = (rng.standard_normal((3, 3, 4, 5)) * [1, 1, 1, 1, 30]).astype(np.float32)
    gradients = {"layer": {"kernel": kernel}, FACTORS: {"rows": kernel[0, 0]}}
    update = first_update(BASE.changed({"optimizer": "muon"}), gradients)
    singular = np.linalg.svdvals(update["layer"]["kernel"].reshape(36, 5))
    assert singular.max() < 2 * singular.min()
    assert np.std(np.abs(update["layer"]["kernel"])) > 1e-4, "Adam's first step has one size"
    assert np.std(np.abs(update[FACTORS]["rows"])) < 1e-6


def test_factors_take_their_own_rate():
    config = BASE.changed({"factor_learning_rate": 0.5})
    update = first_update(config, {FACTORS: jnp.ones(1), "kernel": jnp.ones(1)})
    np.testing.assert_allclose([update[FACTORS], update["kernel"]], [[-0.5], [-0.01]], rtol=1e-4)


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [("constant", [1, 1, 1]), ("trapezoid", [0.05, 1, 0.52]), ("cosine", [0.05, 0.5, 0.146])],
)
def test_schedules(schedule, shares):
    built = transformation(BASE.changed({"optimizer": "optax:sgd", "schedule": schedule}))
    state, rates = built.init(jnp.ones(())), []
    for _ in range(BASE.steps):
        update, state = built.update(jnp.ones(()), state)
        rates.append(-update / 3e-3)
    np.testing.assert_allclose(np.array(rates)[[0, 100, 150]], shares, atol=1e-3)


def test_clipping_cuts_a_spike_and_nothing_else():
    clip = clip_by_running_norm(2.0)
    state, passed = clip.init(None), []
    for norm in (1.0, 1.0, 100.0, 1.0):
        update, state = clip.update(jnp.array(norm), state)
        passed.append(update)
    np.testing.assert_allclose(passed, [1, 1, 2, 1])


@pytest.mark.parametrize("choice", ["optax:rmsprop", optax.rmsprop, optax.rmsprop(3e-3)])
def test_a_users_optimizer_in_each_form(choice):
    history = finished(started([BASE.changed({"optimizer": choice})])).histories()[0]
    assert history[-1] < 0.75 * history[0]


@pytest.mark.parametrize("choice", ["adamm", "no_such_module:f", "optax:nothing", "math:sqrt", 3])
def test_a_bad_optimizer_is_refused(choice):
    with pytest.raises(InputError, match=str(choice)):
        BASE.changed({"optimizer": choice})
