"""One contract for the whole table, on a network small enough to compile at once."""

import dataclasses
import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from pltd_jax import Grid, InputError, Optimizer, restore
from pltd_jax.core import Problem
from pltd_jax.core.low_rank import FACTORS
from pltd_jax.core.optimizers import clip_by_running_norm
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.recipes.task import Fit
from pltd_jax.run.loop import BatchedRun

TARGET = np.linspace(0, 1, 72, dtype=np.float32).reshape(6, 6, 2)
PROBLEM = Problem(TARGET, np.ones(TARGET.shape, bool))


class Small(nn.Module):
    @nn.compact
    def __call__(self, problem):
        latent = self.param(FACTORS, nn.initializers.normal(0.3), (6, 6, 3))
        return latent @ self.param("kernel", nn.initializers.normal(0.5), (1, 1, 3, 2))[0, 0]


class SmallMethod(Descending):
    def network(self, platform):
        return Small()


BASE = SmallMethod(steps=200, learning_rate=1e-2)


def started(configs):
    return BatchedRun([Fit(config, PROBLEM, 0, config.steps) for config in configs], 2)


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
    record = json.loads(json.dumps(config.resolved()))
    assert record["optimizer.learning_rate"] == OPTIMIZERS[name].learning_rate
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
    built = config.transformation()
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
    built = BASE.changed({"optimizer": "optax:sgd", "schedule": schedule}).transformation()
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


def histories(*changes):
    configs = [BASE.changed(settings) for settings in changes]
    assert len({config.structure() for config in configs}) == 1, "they share a batch"
    return finished(started(configs)).histories()


@pytest.mark.parametrize(
    ("optimizer", "name", "values"),
    [
        *((name, "beta2", (0.5, 0.99)) for name in ("lion", "adan", "prodigy")),
        ("adam", "optimizer.b1", ("0.5", "0.9")),
        ("muon", "optimizer.b1", (0, 0.9)),
        ("sgd", "optimizer.momentum", (0.5, 0.9)),
    ],
)
def test_a_setting_reaches_the_optimizer_and_varies_in_a_batch(optimizer, name, values):
    first, second = histories(*({"optimizer": optimizer, name: value} for value in values))
    assert np.abs(first - second).max() > 1e-4


def test_an_argument_is_the_one_that_optax_gets():
    settings = {"optimizer.decay": "0.5", "optimizer.nesterov": "true", "optimizer.momentum": "0.7"}
    [ours] = histories({"optimizer": "optax:rmsprop", **settings})
    [plain] = histories({"optimizer": optax.rmsprop(3e-3, 0.5, nesterov=True, momentum=0.7)})
    np.testing.assert_allclose(ours, plain, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("optimizer", "default"), [("adamw", 1e-4), ("lion", 1e-3), (optax.adamw, 1e-4)]
)
def test_weight_decay_is_the_optimizers_own_where_it_has_one(optimizer, default):
    def shrinkage(**settings):
        config = BASE.changed({"optimizer": optimizer, "learning_rate": 1, **settings})
        assert config.solver("cpu").weight_decay is None
        built, one = config.transformation(), jnp.ones(())
        return -built.update(0 * one, built.init(one), one)[0]

    assert shrinkage() == pytest.approx(default)
    assert shrinkage(weight_decay=0.25) == shrinkage(**{"optimizer.weight_decay": 0.25}) == 0.25
    assert shrinkage(weight_decay=0) == shrinkage(weight_decay=None) == 0


def signed(rate):
    return optax.chain(optax.scale_by_sign(), optax.scale_by_learning_rate(rate))


READY = optax.adam(1e-2)


@pytest.mark.parametrize(
    ("optimizer", "settings"),
    [
        *((each, {"beta2": 0.9}) for each in ("sgd", "lbfgs", signed, READY)),
        *((each, {"schedule": "cosine"}) for each in ("schedule_free", "lbfgs", READY)),
        *((each, {"factor_learning_rate": 0.1}) for each in ("lbfgs", READY)),
        *((each, {"optimizer.b7": 0.9}) for each in ("adam", "muon", signed, READY)),
        *(
            (each, {"learning_rate": 0.1})
            for each in (READY, "optax:set_to_zero", Optimizer("a", READY))
        ),
        ("lbfgs", {"clip": 2}),
        ("adam", {"beta2": 0.9, "optimizer.b2": 0.8}),
        ("adam", {"beta2": "none"}),
        *(("adam", {"optimizer.b1": value}) for value in ("nan", "much", "0.9x0.9", object())),
    ],
)
def test_a_setting_that_would_be_ignored_or_is_wrong_is_refused_by_name(optimizer, settings):
    axes = {name: [value] for name, value in settings.items()}
    with pytest.raises(InputError, match=next(iter(settings))):
        Grid(images=["unread.png"], sampling_rates=[0.1], optimizers=[optimizer], settings=axes)
    with pytest.raises(InputError, match=next(iter(settings))):
        restore(TARGET, optimizer=optimizer, settings=settings)


@pytest.mark.parametrize(
    ("optimizer", "used"),
    [
        ("adam", (0.01, 0.99, "trapezoid", 2)),
        ("adan", (0.02, 0.92, "trapezoid", 2)),
        ("lbfgs", (1, None, "constant", None)),
        (READY, (None, None, "constant", 2)),
    ],
)
def test_a_config_holds_the_values_that_are_used(optimizer, used):
    config = restore(TARGET, optimizer=optimizer).config
    assert (config.learning_rate, config.beta2, config.schedule, config.clip) == used


def test_an_optimizer_with_a_random_key_resumes():
    config = BASE.changed({"optimizer": optax.noisy_sgd(0.1, key=jax.random.key(0))})
    first, second = started([config]), started([config])
    first.advance()
    second.resume(first.snapshot())
    np.testing.assert_array_equal(finished(second).estimates(), finished(first).estimates())


NAMED = Optimizer("named", signed, 1e-3)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("adam", "optax.adam"),
        ("adam", optax.adam),
        ("lbfgs", "optax:lbfgs"),
        ("sam", "optax.contrib:sam"),
    ],
)
def test_an_optimizer_has_the_same_settings_under_optaxs_name(ours, theirs):
    first, second = (restore(TARGET, optimizer=each).config for each in (ours, theirs))
    assert first.scalars() == second.scalars()
    assert first.resolved() | {"optimizer": second.optimizer.name} == second.resolved()


@pytest.mark.parametrize(
    ("own", "used"),
    [
        (optax.nadam, (0.99, "trapezoid", 2)),
        (lambda rate: optax.lbfgs(rate), (None, "constant", None)),
        (optax.lbfgs(), (None, "constant", None)),
        (optax.contrib.schedule_free_sgd, (None, "constant", 2)),
    ],
)
def test_an_own_optimizer_is_wrapped_as_ours_of_its_kind_are(own, used):
    config = restore(TARGET, optimizer=own).config
    assert (config.beta2, config.schedule, config.clip) == used


def test_a_flag_names_an_optimizer_object():
    config = BASE.changed({"optimizer": f"{__name__}:NAMED"})
    assert (config.optimizer.name, config.learning_rate) == ("named", 1e-3)


@pytest.mark.parametrize("name", ["lookahead", "schedule_free"])
def test_two_rates_and_clipping_go_with_a_second_copy_of_the_parameters(name):
    config = BASE.changed({"optimizer": name, "factor_learning_rate": 0.03, "clip": 2})
    run = finished(started([config]))
    assert np.mean((run.estimates()[0] - TARGET) ** 2) < 0.05 * run.histories()[0][0]


def test_a_line_search_compiles_once_before_the_clock_starts_and_counts_its_trials(caplog):
    run = started([BASE.changed({"optimizer": "lbfgs"})])
    with jax.log_compiles():
        run.advance()
        run.resume(snapshot := run.snapshot())
        run.advance()
    assert not [text for text in caplog.messages if "_advance" in text]
    assert (snapshot["traces"][0, :10, 2] >= 2).all()


@pytest.mark.parametrize("optimizer", ["sgd", "schedule_free"])
def test_an_average_changes_no_step_and_gives_the_estimate(optimizer):
    class Level(nn.Module):
        @nn.compact
        def __call__(self, problem):
            return jnp.full(problem.shape, self.param("level", nn.initializers.zeros, ()))

    class Method(Descending):
        def network(self, platform):
            return Level()

    def run(average):
        solver = (
            Method(steps=22, learning_rate=1).changed(chosen | {"average": average}).solver("cpu")
        )
        state, levels, step = solver.init(problem, jax.random.key(0)), [], jax.jit(solver.step)
        for _ in range(22):
            state = step(state, problem)[0]
            levels.append(float(state.params["level"]))
        return levels, float(solver.estimate(state, problem).mean())

    chosen = {"optimizer": optimizer, "learning_rate": 0.02}
    problem = Problem(np.ones((2, 2, 1), np.float32), np.ones((2, 2, 1), bool))
    (plain, _), (levels, estimate) = run(None), run(0.5)
    assert levels == plain
    expected = 0
    for steps, level in enumerate(levels, 1):
        expected += np.clip(10 / steps, 0.5, 1) * (level - expected)
    assert estimate == pytest.approx(expected, rel=1e-5) != levels[-1]
