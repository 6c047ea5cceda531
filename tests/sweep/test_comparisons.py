"""What a sweep says of optimizers is true, and different computations never pass for one."""

import csv
import dataclasses
import functools
import re
import subprocess
import sys

import flax.linen as nn
import numpy as np
import optax
import pytest
from skimage import data

from pltd_jax import Grid, InputError, core, draw_mask, restore, run_sweep
from pltd_jax.methods import pltd as presets
from pltd_jax.methods.linear import Linear
from pltd_jax.recipes.fit import diverged
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.plan import SweepPlan
from pltd_jax.sweep.summary import scores_table

pytestmark = pytest.mark.usefixtures("near_patches")

CLEAN = np.ascontiguousarray(data.astronaut()[40:232:4, 130:322:4])
CASES = {"images": {"crop": CLEAN}, "sampling_rates": [0.15]}
PLAINEST = {
    **{"latent": ["low_rank"], "widths": ["2"], "rank": [2], "patch_rounds": [0]},
    **{"edge_weight": [None], "band_weight": [None]},
}


def ids(**axes):
    return [job.key for job in SweepPlan(Grid(**CASES, **axes)).jobs]


def test_the_idle_optimizer_loses_by_the_fits_own_score(tmp_path):
    axes = {"optimizers": [optax.set_to_zero(), "adam"], "settings": {"latent": ["low_rank"]}}
    adam, idle = run_sweep(Grid(**CASES, **axes, steps=100), tmp_path)
    assert idle["fit_psnr"] < adam["fit_psnr"] - 4
    assert idle["psnr"] > idle["fit_psnr"] + 4, "the later stages hide it"
    losses = WorkFolder(tmp_path).arrays(idle["job"])["loss"]
    assert idle["final_loss"] == losses[0] > 10 * adam["final_loss"]
    assert (idle["learning_rate"], adam["learning_rate"]) == (None, 0.01)
    page = (tmp_path / "report.html").read_text()
    assert page.index("adam") < page.index(idle["optimizer"])
    assert f"{idle['fit_psnr'] - adam['fit_psnr']:+.2f}" in page


def test_each_axis_has_a_column_with_the_value_that_was_used(pltd, tmp_path):
    np.save(tmp_path / "crop.npy", CLEAN)
    plain = [f"--set={name}={value}" for name, [value] in PLAINEST.items()]
    flags = [f"--images={tmp_path}/crop.npy", "--sampling_rates=0.15", "--steps=20", *plain]
    flags += [f"--workdir={tmp_path}/work", "--optimizers=adam", "--methods=linear,pltd"]
    assert pltd("sweep", *flags, "--set=optimizer.b1=0.5,0.9", "--set=beta2=0.99").returncode == 0
    assert pltd("sweep", *flags).returncode == 0  # naming a default was the same job
    rows = csv.DictReader((tmp_path / "work/results.csv").read_text().splitlines())
    linear, usual, brisk = sorted(rows, key=lambda row: len(row["settings"]))
    assert [row["optimizer.b1"] for row in (linear, usual, brisk)] == ["", "0.9", "0.5"]
    assert (brisk["beta2"], brisk["widths"], linear["widths"]) == ("0.99", "2", "")
    assert set(brisk["settings"].split()) ^ set(usual["settings"].split()) == {"optimizer.b1=0.5"}
    assert brisk["final_loss"] != usual["final_loss"]
    assert (linear["fit_psnr"], linear["final_loss"]) == (linear["psnr"], "")


@pytest.mark.parametrize(
    ("history", "level", "expected"),
    [
        ([0.05, 0.01, 0.001], 0.5, False),
        ([0.05, 0.3, 0.2], 0.5, False),  # an early overshoot
        ([0.05, 40, 0.001], 0.5, False),  # it recovered
        ([0.05, 40, 3], 0.5, True),
        ([0.05, 1e6, *[0.05] * 60], 0.5, True),  # it blew up, and was left with a flat image
        ([0.05, *[0.07] * 60], 0.5, True),
        ([0.05, 0.01], 30, True),  # in its last step
        ([0.05, np.nan], 0.5, True),
    ],
)
def test_a_fit_that_blew_up_is_told_from_a_sound_one(history, level, expected):
    assert diverged(np.full((2, 2, 1), level), np.array(history)) == expected


def test_optimizers_that_differ_have_ids_that_differ_and_the_same_keep_theirs():
    def scaled(gain):
        return lambda rate: optax.chain(optax.adam(rate), optax.scale(gain))

    def choices():
        ready = [optax.adam(1e-2), optax.adam(1e-3), optax.adam(1e-3, b1=0.8), optax.set_to_zero()]
        return [*ready, scaled(1), scaled(2), functools.partial(optax.adam, b1=0.8)]

    assert len(set(ids(optimizers=choices()))) == 7
    assert ids(optimizers=choices()) == ids(optimizers=choices())


@pytest.mark.parametrize("axis", ["optimizers", "methods", "backbones", "patterns"])
def test_an_edited_function_is_another_job(axis):
    source = {
        "optimizers": "def mine(rate): return optax.sgd(rate, momentum=SHARE)",
        "methods": "def mine(values, observed): return SHARE * values",
        "backbones": "def mine(filled, observed): return np.stack([SHARE * row for row in filled])",
        "patterns": "def mine(shape, rate, rng): return rng.random(shape) < SHARE",
    }[axis]

    def version(share, inline):
        names = {"np": np, "optax": optax, "SHARE": share, "__name__": "theirs"}
        exec(source.replace("SHARE", str(share)) if inline else source, names)
        return ids(**{axis: [names["mine"]]})

    for inline in (False, True):
        assert version(0.5, inline) == version(0.5, inline) != version(0.6, inline)


def test_own_code_has_the_same_ids_in_another_process():
    script = """if True:
        import jax, optax, numpy as np
        from pltd_jax import Grid, core
        from pltd_jax.sweep.plan import SweepPlan
        KEY = jax.random.key(0)
        def noise(filled, observed): return jax.random.normal(KEY, (2, 2, 4))
        methods = [core.PLTD(), core.pltd(optax.adam(0.1)), jax.jit(lambda values, seen: values)]
        axes = {"methods": methods, "backbones": [noise], "optimizers": [optax.lbfgs()]}
        grid = Grid(images={"a": np.eye(8)}, sampling_rates=[0.5], **axes)
        print(*(job.key for job in SweepPlan(grid).jobs))"""
    children = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "ab"
    ]
    first, second = (child.communicate()[0] for child in children)
    assert first == second
    assert len(set(first.split())) == 3


@pytest.mark.parametrize("declared", [False, True])
def test_a_retuned_preset_gives_new_rows_that_stay_apart(declared, tmp_path, monkeypatch):
    grid = Grid(**CASES, optimizers=["adam"], settings=PLAINEST, steps=20, seeds=[0, 1])
    before, fast = run_sweep(grid, tmp_path), presets.fast
    if declared:
        monkeypatch.setattr(presets.Pltd, "revision", 3)
    else:
        monkeypatch.setattr(
            presets, "fast", lambda *of, **how: dataclasses.replace(fast(*of, **how), clip=1.5)
        )
    after, rows = run_sweep(grid, tmp_path), WorkFolder(tmp_path).rows()
    assert {row["job"] for row in before}.isdisjoint(row["job"] for row in after)
    assert {row["revision"] for row in rows} == (
        {"2", "3"} if declared else {"2 clip=1.5", "2 clip=2.0"}
    )
    assert [len(cell.rows) for [cell] in scores_table(rows).lines.values()] == [2, 2]


def test_other_weights_under_one_name_are_refused(backbone, warm_exports, tmp_path):
    grid = Grid(**CASES, methods=[Mixer()], backbones=[backbone], steps=2)
    [row] = run_sweep(grid, tmp_path)
    record = tmp_path / f"jobs/{row['job']}.json"
    record.write_text(re.sub(r'(backbone_revision": ")\w+', r"\1other", record.read_text()))
    with pytest.raises(InputError, match="other weights"):
        run_sweep(grid, tmp_path)


@pytest.mark.parametrize(
    ("methods", "expected"),
    [
        (["tnn", "pltd"], ["paper", "fast", "fast", "best", "best"]),
        (["tnn"], ["paper"] * 2 + ["best"] * 2),
    ],
)
def test_beside_pltd_a_compared_method_stays_as_its_authors_made_it(methods, expected):
    grid = Grid(
        **CASES, methods=methods, presets=["fast", "best"], settings={"patch_rounds": [0, 1]}
    )
    assert [job.recipe.preset for job in SweepPlan(grid).jobs] == expected


def test_jobs_on_one_mask_share_its_fill_and_each_is_charged_for_it(tmp_path, monkeypatch):
    calls, fill = [], Linear.fill
    monkeypatch.setattr(Linear, "fill", lambda self, seen: calls.append(1) or fill(self, seen))
    monkeypatch.setattr("pltd_jax.recipes.task.perf_counter", lambda: 7 * len(calls))
    monkeypatch.setattr("pltd_jax.run.calls.time", lambda: 0)
    grid = Grid(**CASES, methods=["linear"], settings={"fill_share": [0, 0.5]})
    assert [row["seconds"] for row in run_sweep(grid, tmp_path)] == [7, 7]
    assert len(calls) == 1


class Mixer(nn.Module):
    """Mixes the bands out of the tokens, if there is one for each pixel."""

    @nn.compact
    def __call__(self, problem):
        tokens = problem.tokens if problem.tokens.shape[0] == 48 else problem.tokens[:1, :1]
        return nn.Dense(3)(tokens) + 0 * problem.values


def upper_rows(shape, rate, rng):
    return np.indices(shape[:2])[0] % 4 < 3


def band_means(values, observed):
    return np.where(observed, values, values.mean(axis=(0, 1), where=observed))


def colours(filled, observed):
    return filled


def test_own_methods_masks_and_features_plug_in(tmp_path):
    methods = [band_means, f"{__name__}:Mixer", core.descent(Mixer(), optax.adam(0.05))]
    axes = {"patterns": [upper_rows], "backbones": [colours], "learning_rates": [0.05]}
    rows = run_sweep(Grid(**CASES, methods=methods, **axes), tmp_path)
    solver, module, function = sorted(rows, key=lambda row: (":" in row["method"], row["method"]))
    assert function["method"] == f"{__name__}:band_means"
    arrays = WorkFolder(tmp_path).arrays(function["job"])
    np.testing.assert_array_equal(arrays["observed"], draw_mask(upper_rows, CLEAN.shape, 0.1))
    assert not arrays["observed"][3::4].any()
    means = CLEAN.mean(axis=(0, 1), where=arrays["observed"])
    np.testing.assert_allclose(arrays["restored"][3, 5], means, atol=0.51)
    assert (module["backbone"], module["optimizer"]) == (f"{__name__}:colours", "adam")
    assert module["psnr"] == pytest.approx(solver["psnr"], abs=0.1)
    assert module["psnr"] > function["psnr"] + 5, "it learned from the features"


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        ({"methods": ["nowhere:nothing"]}, "method 'nowhere:nothing' failed"),
        ({"methods": [lambda values: values]}, r"function of \(values, observed\)"),
        ({"methods": [lambda values, observed: values[0]]}, r"of shape \(48, 3\)"),
        ({"patterns": [lambda shape, rate, rng: rng.random(shape)]}, "must return booleans"),
        ({"backbones": [lambda filled, observed: filled[0]]}, "rows x columns x width"),
        ({"backbones": [lambda filled, observed: filled * np.nan]}, "finite"),
    ],
)
def test_a_faulty_plug_in_is_named(axes, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        run_sweep(Grid(**CASES, **axes), tmp_path)


def test_an_own_method_that_gives_nan_has_diverged():
    result = restore(CLEAN, CLEAN > 50, method=lambda values, observed: values * np.nan)
    assert (result.status, result.image) == ("diverged", None)


def test_the_averaged_paper_preset_is_never_pooled_with_earlier_rows():
    def revision(bands):
        grid = Grid(images={"a": np.eye(8)[..., None] * np.arange(bands)}, **axes)
        return next(iter(SweepPlan(grid).jobs)).recipe.revision

    axes = {"sampling_rates": [0.5], "presets": ["paper"]}
    assert (revision(3), revision(8)) == ("2", "3")
