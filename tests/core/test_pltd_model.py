import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pltd_jax import draw_mask
from pltd_jax.core import Problem
from pltd_jax.core.low_rank import FACTORS
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods import pltd as presets
from pltd_jax.ops.convolution import reference


def blank(shape):
    return Observation.of(np.zeros(shape, np.float32), np.ones(shape, bool))


def problem_of(seen, tokens):
    return Problem(seen.values, seen.observed, tokens)


@pytest.mark.parametrize(
    ("settings", "published"),
    [
        ({}, 987_999),
        ({"transform": "per_pixel", "widths": "96"}, 171_423),
        ({"low_rank": "cp"}, 990_943),
        ({"low_rank": "tucker"}, 995_095),
        ({"low_rank": "slice_wise"}, 3_215_839),
    ],
)
def test_parameter_counts(settings, published):
    seen = blank((256, 256, 31))
    model = presets.paper(survey(seen)).changed(settings).network("cpu")
    problem = problem_of(seen, np.zeros((16, 16, 384), np.float32))
    shapes = jax.eval_shape(model.init, jax.random.key(0), problem)
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == published


LOW_RANK = {
    "block_term": ("jhr,jwr,jm->hwm", "rows", "columns", "mixing"),
    "cp": ("jhr,jwr,rm->hwm", "rows", "columns", "mixing"),
    "tucker": ("jha,jwb,abc,cm->hwm", "rows", "columns", "core", "mixing"),
    "slice_wise": ("mhr,mwr->hwm", "rows", "columns"),
}


def literal(config, params, tokens, area):
    """Eq. 4 as the paper writes it, with the whole latent tensor."""
    image = 0
    if config.latent != "low_rank":
        image += jax.image.resize(tokens, (*area, tokens.shape[2]), "bilinear")
    if config.latent != "features":
        formula, *names = LOW_RANK[config.low_rank]
        image += jnp.einsum(formula, *(params[FACTORS][name] for name in names))
    for layer in range(len(config.widths) + 1):
        image = nn.leaky_relu(image) if layer else image
        image = reference(image, params[f"kernel_{layer}"]) + params[f"bias_{layer}"]
    return image


@pytest.mark.parametrize(
    ("platform", "settings"),
    [
        ("cpu", {"terms": 2}),
        ("gpu", {}),
        ("cpu", {"low_rank": "cp"}),
        ("cpu", {"low_rank": "tucker", "transform": "conv_ends", "widths": "5x4"}),
        ("cpu", {"low_rank": "slice_wise", "transform": "per_pixel"}),
        ("cpu", {"latent": "features"}),
        ("cpu", {"latent": "low_rank", "transform": "conv_first"}),
    ],
)
def test_the_folded_layer_equals_the_literal_formula(platform, settings):
    seen, rng = blank((13, 10, 2)), np.random.default_rng(0)
    config = presets.paper(survey(seen)).changed({"widths": "5", "rank": 3, **settings})
    tokens = None if config.latent == "low_rank" else rng.standard_normal((4, 3, 6), np.float32)
    model, problem = config.network(platform), problem_of(seen, tokens)
    shapes = jax.eval_shape(model.init, jax.random.key(0), problem)["params"]
    params = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), shapes)
    direction = rng.standard_normal(seen.shape, np.float32)

    def image_and_gradients(forward):
        image, pull_back = jax.vjp(forward, params)
        return jax.tree.leaves([image, pull_back(direction)])

    run = jax.jit(image_and_gradients, static_argnums=0)
    folded = run(lambda params: model.apply({"params": params}, problem))
    plain = run(lambda params: literal(config, params, tokens, seen.shape[:2]))
    for ours, expected in zip(folded, plain, strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("bands", "steps", "guide"), [(3, 1500, (1, 2, 3)), (31, 4500, (28, 17, 6))]
)
def test_the_paper_preset_adds_nothing(bands, steps, guide):
    config = presets.paper(survey(blank((16, 16, bands))))
    assert (config.steps, config.guide_bands, config.backbone) == (steps, guide, "dinov3-vits16")
    assert (config.optimizer.name, config.learning_rate, config.weight_decay) == (
        "adam",
        8e-4,
        1e-8,
    )
    additions = "smoothness edge_weight band_weight clip centred fill_residual"
    assert (config.token_deviation, config.mixing_bound) == (0.35, 0.05)  # left open by the paper
    assert not any(getattr(config, name) for name in additions.split())


def test_fast_has_one_structure_for_all_rates_and_weaker_priors_for_denser_samples():
    draws = np.random.default_rng(0).random((24, 24, 31))
    sparse, dense = (
        presets.fast(survey(Observation.of(draws, draws < rate)), short=True)
        for rate in (0.02, 0.3)
    )
    assert sparse.structure() == dense.structure()
    assert sparse.edge_weight > dense.edge_weight > 0


@pytest.mark.parametrize(
    ("pattern", "rate", "factor"),
    [("random", 0.02, 1), ("tube", 0.2, 1), ("text", 0.9, 1), ("holes", 0.9, 10)],
)
def test_only_wide_gaps_strengthen_the_edge_prior(pattern, rate, factor):
    observed = draw_mask(pattern, (320, 320, 3), rate)
    config = presets.fast(survey(Observation.of(observed * 1.0, observed)), short=True)
    assert config.edge_weight == pytest.approx(1e-3 * factor)
