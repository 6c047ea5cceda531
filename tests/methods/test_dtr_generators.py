"""The generators of the DTR paper's Table III."""

import jax
import numpy as np
import pytest

from pltd_jax import InputError, draw_mask
from pltd_jax.core import Problem, solve
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods.neural.dtr import Dtr
from pltd_jax.methods.neural.unet3d import Layer3d
from pltd_jax.ops.convolution import Convolution
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.run.stored import earlier_jobs


def blank(*shape):
    return Observation.of(np.zeros(shape, np.uint8), np.ones(shape, bool))


def recipe(**settings):
    return choose(survey(blank(4, 4, 3)), Choices("dtr", "paper", settings))


def in_format_1(**settings):
    *_, first = earlier_jobs(blank(4, 4, 3), Choices("dtr", "paper", settings), None)
    return first.values


def traced(seen, **settings):
    config = Dtr.configure(survey(seen), "paper").changed(settings)
    problem = Problem(seen.values, seen.observed, extra=config.extra(seen, 0))
    return jax.eval_shape(config.network("gpu").init_with_output, jax.random.key(0), problem)


@pytest.mark.parametrize(
    ("generator", "ours", "published"),
    [
        ("nmf", 2_101_760, 2.102e6),
        ("vnet", 168_662, 0.165e6),
        ("densenet", 646_544, 0.659e6),
        ("unet3d", 1_384_065, 1.388e6),
    ],
)
def test_parameter_counts(generator, ours, published):
    shape = (256, 256, 80) if generator == "nmf" else (2, 2, 80)  # the others' do not depend on it
    _, variables = traced(blank(*shape), generator=generator)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables)) == ours
    assert ours == pytest.approx(published, rel=0.025)


@pytest.mark.parametrize("generator", ["vnet", "unet3d"])
def test_pooling_takes_any_size(generator):
    image, _ = traced(blank(1, 5, 3), generator=generator, levels=3, width=1, layers=0)
    assert image.shape == (1, 5, 3)


@pytest.mark.parametrize(
    "settings",
    [
        {"generator": "nmf", "latent_channels": 5},
        {"generator": "vnet", "width": 8},
        {"generator": "densenet", "width": 4},
        {"generator": "unet3d", "width": 4},
    ],
    ids=lambda settings: settings["generator"],
)
def test_a_generator_learns_a_ramp(settings, monkeypatch):
    monkeypatch.setattr("pltd_jax.methods.neural.densenet.DEPTH", 2)  # each layer is compiled
    rows, _, bands = np.indices((7, 5, 3), np.float32)
    seen = Observation.of(rows * (1 + bands), draw_mask("random", rows.shape, 0.7))
    config = Dtr.configure(survey(seen), "paper").changed({"learning_rate": 0.02, **settings})
    problem = Problem(seen.values, seen.observed, extra=config.extra(seen, 0))
    losses = solve(config.solver("cpu"), problem, jax.random.key(0), 150).losses
    of_the_mean = seen.observed.sum() * seen.values[seen.observed].var() / 2
    assert losses[-1] < of_the_mean / 5


def test_the_3d_layer_is_a_convolution():
    volume = np.random.default_rng(0).standard_normal((4, 3, 5, 2), np.float32)
    layer = Layer3d(Convolution("cpu"), outputs=3)
    result, variables = jax.jit(layer.init_with_output)(jax.random.key(0), volume)
    bias, kernel = map(np.asarray, jax.tree.leaves(variables))
    padded, expected = np.pad(volume, [(1, 1)] * 3 + [(0, 0)]), np.zeros((4, 3, 5, 3)) + bias
    for band, row, column in np.ndindex(3, 3, 3):
        window = padded[band:, row:, column:][:4, :3, :5]
        expected += window @ kernel[row, column, 2 * band : 2 * band + 2]
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"generator": "nmf", "levels": 2}, "would ignore levels=2"),
        ({"generator": "densenet", "levels": 3}, "would ignore levels=3"),
        ({"generator": "unet3d", "layers": 0, "latent_channels": 2}, "needs latent_channels=3"),
    ],
)
def test_a_setting_that_does_not_suit_the_generator_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        recipe(**settings)


def test_stored_results_match_the_unet_alone():
    """Format 1 digested these fields, in this order."""
    fields = (
        "steps optimizer learning_rate factor_learning_rate schedule beta2 weight_decay clip "
        "data_term mixed_precision levels width layers latent_channels sigmoid"
    )
    plain, named, other = recipe(), recipe(generator="unet"), recipe(generator="vnet")
    assert list(in_format_1(generator="unet")) == fields.split()
    assert in_format_1(generator="vnet") != in_format_1()
    assert named.key == plain.key != other.key
    assert plain.config.resolved()["generator"] == "unet"


def test_the_unet_keeps_the_leaves_of_its_checkpoints():
    _, variables = traced(blank(2, 2, 3), layers=1)
    assert set(variables["params"]) == {"UNet_0", "Layer_0", "Layer_1"}
    assert set(variables["params"]["UNet_0"]) == {
        "Doubling_0",
        *(f"InstanceNorm_{index}" for index in range(4)),
        *(f"Layer_{index}" for index in range(6)),
    }
