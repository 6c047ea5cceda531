"""One look at the data chooses one recipe, which can be read before anything is fitted."""

import os
import subprocess
import sys
from dataclasses import dataclass, fields, replace

import numpy as np
import pytest

from pltd_jax import draw_mask, restore
from pltd_jax.data.observation import Observation
from pltd_jax.data.scene import Scene
from pltd_jax.data.survey import survey
from pltd_jax.methods.pltd import Pltd
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.recipes.fit import Fitting
from pltd_jax.restoring.repair import Repair
from pltd_jax.restoring.store import TileStore

IMAGE = np.random.default_rng(0).random((64, 64, 3), np.float32)


def recipe(pattern, method="auto", preset=None, **settings):
    seen = Observation.of(IMAGE, draw_mask(pattern, IMAGE.shape, 0.7))
    return choose(survey(seen), Choices(method, preset, settings))


def repair(image, **choices):
    return Repair(Scene(image), Choices(**choices), TileStore())


def names(recipe):
    return tuple(stage.name for stage in recipe.stages)


@pytest.mark.parametrize(
    ("pattern", "asked", "method", "kriged"),
    [
        ("random", {}, "pltd", False),
        ("holes", {}, "kriging", True),
        ("holes", {"patch_rounds": 1}, "kriging", True),
        ("holes", {"method": "pltd"}, "pltd", True),
        ("holes", {"preset": "best"}, "pltd", True),
        ("holes", {"rank": 8}, "pltd", True),
        ("holes", {"fill_share": 0}, "pltd", True),
        ("holes", {"kriging": False}, "pltd", False),
    ],
)
def test_the_default_follows_the_gaps_until_pltd_is_asked_for(pattern, asked, method, kriged):
    chosen = recipe(pattern, **asked)
    assert (chosen.method, chosen.kriged) == (method, kriged)
    assert (chosen.backbone is None) == (method == "kriging")
    assert all(stage.reason in str(chosen) and stage.reason for stage in chosen.stages)


@pytest.mark.parametrize("side", [32, 128, 600])
def test_1_to_200_dead_pixels_get_one_recipe(side):
    rng, routes = np.random.default_rng(0), set()
    for count in 1, 2, 16, 17, 100, 200:
        image = rng.random((side, side, 3), np.float32)
        image.reshape(-1, 3)[rng.choice(side**2, count, replace=False)] = np.nan
        routes.add(((chosen := repair(image).recipe).method, names(chosen)))
    stages = ("kriging of lone pixels",) if side >= 512 else ("kriging", "keep if better")
    assert routes == {("kriging", stages)}


@pytest.mark.parametrize("choices", [{}, {"preset": "best"}, {"method": "pltd"}])
@pytest.mark.parametrize("rate", [0.2, 0.98])
def test_all_tiles_get_one_recipe_whatever_their_own_gaps(rate, choices):
    image = np.tile(IMAGE, (1, 3, 1))
    image[:, :60][~draw_mask("random", (64, 60, 3), rate)] = np.nan
    image[20:40, 85:105] = image[30, 180] = np.nan
    jobs = repair(image, tile_size=64, **choices).jobs
    assert len(jobs) > 2
    assert len({job.recipe.key for job in jobs}) == 1


def test_a_key_holds_only_the_settings_that_its_stages_read():
    assert recipe("holes", "kriging", fill_share=0.5).key == recipe("holes", "kriging").key
    assert recipe("random", least_gain=0.5).key == recipe("random").key
    plain = recipe("random", latent="low_rank")
    assert recipe("random", latent="low_rank", stride=8).key == plain.key
    changed = ({"stride": 8}, {"rank": 3}, {"fill_share": 0.4}, {"patch_rounds": 1}, {})
    assert len({recipe("random", **each).key for each in changed}) == len(changed)


def test_a_new_setting_leaves_the_keys_alone():
    @dataclass(frozen=True, kw_only=True)
    class Later(Pltd):
        novelty: float = 0.0

    def with_fit(config):
        return replace(now, stages=(Fitting((config,)),)).key

    now = recipe("random")
    later = Later(**{each.name: getattr(now.config, each.name) for each in fields(Pltd)})
    assert with_fit(now.config) == with_fit(later) != with_fit(replace(later, novelty=1.0))


def test_a_result_holds_its_recipe_and_an_ignored_setting_is_named():
    with pytest.warns(UserWarning, match="steps, least_gain: ignored"):
        result = restore(
            IMAGE, IMAGE > 0.3, method="linear", settings={"steps": 5, "least_gain": 0.1}
        )
    assert (result.recipe.method, names(result.recipe)) == ("linear", ("fill",))
    assert result.recipe.ignored == ("steps", "least_gain")


def test_a_dry_run_prints_the_recipe_and_neither_fits_nor_writes(pltd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pltd_jax.restoring.running.Runner.repaired", None)
    np.save("in.npy", damaged := np.where(draw_mask("random", IMAGE.shape, 0.3), IMAGE, np.nan))
    done = pltd("restore", "in.npy", "--output=new/out.npy", "--dry_run", "--preview")
    assert (done.returncode, done.stdout) == (0, f"in.npy: {repair(damaged).recipe}\n")
    for part in "method pltd", "70.0% gaps (scattered)", "patches: similar", "MB a tile":
        assert part in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]


def test_a_cloudy_series_needs_no_torch_and_no_network(tmp_path):
    """The stand-in is on the path of any child process too. The tests are always offline."""
    for name in "torch", "transformers", "huggingface_hub":
        (tmp_path / f"{name}.py").write_text("raise ImportError('not installed')")
    script = """if True:
        import numpy as np, pltd_jax
        from pltd_jax.core.kriging import blocks, local
        blocks.NEIGHBOURS = local.NEIGHBOURS = 32
        local.BATCH = local.STEPS = 2
        series = np.random.default_rng(0).random((16, 16, 1)) + np.arange(3)
        cloudy = series.copy()
        cloudy[5:11, 5:11, 1] = np.nan
        result = pltd_jax.restore(cloudy, times=[0, 9, 20])
        print(result.method, result.backbone, np.abs(result.image - series).max() < 0.2)"""
    path = os.pathsep.join([str(tmp_path), *sys.path])
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, text=True
    )
    assert printed == "kriging None True\n"
