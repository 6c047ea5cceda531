import jax
import numpy as np
import pytest

from pltd_jax import draw_mask, restore, score
from pltd_jax.core import Problem
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods import find_method
from pltd_jax.methods.linear import Linear
from pltd_jax.methods.neural.s2ntnn import coarse_fill
from pltd_jax.methods.neural.unet import Doubling
from pltd_jax.ops.convolution import Convolution
from pltd_jax.recipes.choices import Choices
from pltd_jax.run.stored import earlier_jobs


@pytest.mark.parametrize(
    ("method", "bands", "settings", "published"),
    [
        ("dtr", 80, {"layers": 0}, 552_336),
        ("dtr", 80, {}, 565_136),
        ("dtr", 80, {"layers": 5}, 584_336),
        ("dtr", 80, {"latent_channels": 20}, 530_576),
        ("dtr", 80, {"latent_channels": 160}, 611_216),
        ("dtr", 80, {"layers": 1, "levels": 1}, 94_928),
        ("dtr", 80, {"layers": 1, "levels": 3}, 2_412_048),
        ("dtr", 80, {"layers": 1, "levels": 4}, 9_821_456),
        ("dtr", 80, {"layers": 1, "levels": 6}, 103_423_760),
        ("dtr", 31, {}, 522_849),
        ("hlrtf", 80, {}, 2_101_760),
        ("hlrtf", 31, {"expand": 7, "shrink": 9}, 3_164_728),
        ("s2ntnn", 31, {"expand": 8}, 2_170_000),
    ],
)
def test_parameter_counts(method, bands, settings, published):
    shape = (256, 256, bands)
    seen = Observation.of(np.zeros(shape, np.uint8), np.ones(shape, bool))
    config = find_method(method)[1].configure(survey(seen), "paper").changed(settings)
    cube, extra = (
        jax.ShapeDtypeStruct((256, 256, channels), np.float32)
        for channels in (bands, settings.get("latent_channels", bands))
    )
    model = config.network("gpu")
    shapes = jax.eval_shape(model.init, jax.random.key(0), Problem(cube, cube, extra=extra))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == published


def test_doubling_is_a_transposed_convolution():
    image = np.random.default_rng(0).standard_normal((3, 5, 4), np.float32)
    layer = Doubling(Convolution("cpu"), outputs=2)
    doubled, variables = jax.jit(layer.init_with_output)(jax.random.key(0), image)
    kernel, bias = (np.asarray(variables["params"][name]) for name in ("kernel", "bias"))
    expected = np.zeros((8, 12, 2))
    for row, column in np.ndindex(3, 5):
        expected[2 * row :, 2 * column :][:4, :4] += image[row, column] @ kernel
    np.testing.assert_allclose(doubled, expected[1:-1, 1:-1] + bias, atol=1e-6)


def smooth_cube(*shape):
    axes = np.meshgrid(*(np.linspace(0, 2, size) for size in shape), indexing="ij")
    return (0.5 + 0.4 * np.sin(axes[0] + axes[-1]) * np.cos(2 * axes[1] - axes[2])).astype("f4")


@pytest.mark.parametrize(
    ("method", "pattern", "shape", "settings"),
    [
        ("dtr", "tube", (19, 23, 2, 3), {"width": 8, "learning_rate": 1e-2}),
        ("hlrtf", "random", (19, 23, 8), {"expand": 2, "shrink": 10}),
        ("s2ntnn", "random", (19, 23, 8), {"expand": 2, "learning_rate": 3e-3}),
    ],
)
def test_it_learns_a_smooth_cube(method, pattern, shape, settings):
    cube, observed = smooth_cube(*shape), draw_mask(pattern, shape, 0.5)
    result = restore(cube, observed, method=method, steps=500, settings=settings)
    flat = np.where(observed, cube, cube.mean())
    assert score(cube, result.image).psnr > score(cube, flat).psnr + 8


def test_the_start_of_s2ntnn_uses_neighbouring_bands():
    noise = np.random.default_rng(0).random((10, 12, 1), np.float32)
    cube = np.repeat(noise, 9, axis=2)
    seen = Observation.of(cube, draw_mask("random", cube.shape, 0.7))
    across, alone = (seen.completed(fill(seen)) for fill in (coarse_fill, Linear().fill))
    assert score(cube, across).psnr > score(cube, alone).psnr + 2


def test_the_first_releases_rows_have_its_own_settings_of_s2ntnn():
    seen = Observation.of(smooth_cube(6, 8, 5), draw_mask("random", (6, 8, 5), 0.5))
    second, *_, first = earlier_jobs(seen, Choices("s2ntnn", "paper"), None)
    names = "steps", "learning_rate", "schedule", "beta2", "nuclear_weight"
    assert [first.values[name] for name in names] == [7000, 1e-3, "constant", 0.999, 2e-7]
    assert (first.format, first.revision, second.revision) == (1, "1", "2")
