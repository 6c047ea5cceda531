"""Every name, argument, flag and field of release 810cf8b, used as a program of its time would."""

import dataclasses
import inspect
import re

import numpy as np
import optax
import pytest
import stored

import pltd_jax

pytestmark = pytest.mark.usefixtures("near_patches")

CLEAN = stored.rings(24)
CHOICES = (
    "outside nodata method preset backbone steps optimizer learning_rate settings time_budget "
    "denoise uncertainty seed tile_size cache_dir progress"
)
# What may be given by position, in order; and what by name alone.
SIGNATURES = {
    "restore": ("data observed", CHOICES),
    "restore_many": ("data observed", f"{CHOICES} batch_size"),
    "draw_mask": ("pattern shape rate seed", ""),
    "score": ("reference result", "peak where"),
    "run_sweep": ("grid workdir", "batch_size checkpoint_seconds cluster cache_dir progress"),
    "Grid": (
        "",
        "images sampling_rates patterns methods presets backbones optimizers learning_rates seeds "
        "settings steps peak variable band_axis",
    ),
    "Cluster": ("coordinator processes process_id", ""),
    "Optimizer": ("name build learning_rate takes_b2 scheduled line_search", ""),
    "Result": (
        "image status history method preset backbone config parameters seconds error uncertainty "
        "tuning",
        "",
    ),
}
FITTING = "steps time_budget set batch_size progress variable band_axis"
RESTORE = (
    "output missing observed outside method preset backbone optimizer nodata keep_bands "
    f"guide_bands learning_rate seed tile_size preview uncertainty denoise collar {FITTING}"
)
SWEEP = (
    "images sampling_rates patterns methods presets backbones optimizers learning_rates seeds "
    f"workdir data_dir dry_run checkpoint_seconds coordinator processes process_id peak {FITTING}"
)
FLAGS = {
    "restore": RESTORE,
    "sweep": SWEEP,
    "export": f"{RESTORE} {SWEEP}",
    "report": "",
    "score": "peak variable band_axis",
    "demo": "output preset backbone steps seed",
}
DESCENT = (
    "steps=7 optimizer=adamw learning_rate=0.02 factor_learning_rate=0.03 schedule=cosine "
    "beta2=0.9 weight_decay=0.001 clip=3.0 data_term=per_entry mixed_precision=true"
)
ADMM = "steps=7 penalty=0.5 growth=1.2 largest_penalty=9.0 tolerance=0.125"
FIELDS = {
    "pltd": (
        f"{DESCENT} latent=features backbone=dinov2-base fill=linear guide_bands=3x2x1 stride=8 "
        "token_deviation=0.5 random_tokens=true low_rank=tucker rank=3 terms=2 smoothness=0.5 "
        "transform=per_pixel widths=8x4 spectral_rank=2 centred=false edge_weight=0.1 "
        "edge_floor=0.2 band_weight=0.3 band_floor=0.4 fill_residual=false fill_share=0.5 "
        "patch_rounds=1 tuned=false"
    ),
    "dtr": f"{DESCENT} levels=3 width=4 layers=1 latent_channels=2 sigmoid=false",
    "hlrtf": f"{DESCENT} expand=2 shrink=3 variation_weight=0.1",
    "s2ntnn": f"{DESCENT} expand=2 nuclear_weight=0.1",
    "tnn": f"{ADMM} transform=dct",
    "ftnn": f"{ADMM} filters=cubic levels=1",
    "trlrf": f"{ADMM} rank=2 fit_weight=5.0",
    "fctn": "steps=7 ranks=2x3x2 proximal_weight=0.2 raise_tolerance=0.3 tolerance=0.125",
    "mttd": (
        f"{ADMM} transform=fft slice_weight=0.1 smooth=true variation_weight=0.2 "
        "variation_penalty=0.3 band_variation=0.4"
    ),
    "tctv": f"{ADMM} transform=fft along_bands=true",
}
OPTIMIZERS = "adam,adamw,sgd,lion,adan,muon,schedule_free,prodigy,ademamix,lbfgs"
COLUMNS = (
    "image pattern sampling_rate method preset backbone optimizer learning_rate settings seed "
    "steps psnr ssim sam parameters estimated_gap_psnr gap_psnr coverage seconds status device job"
)


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_name_keeps_its_arguments_and_needs_no_others(name):
    assert name in pltd_jax.__all__
    by_position, by_name = map(str.split, SIGNATURES[name])
    signature = inspect.signature(getattr(pltd_jax, name))
    bound = signature.bind(*by_position, **{each: each for each in by_name})
    assert all(key == value for key, value in bound.arguments.items())


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(pltd, command):
    listed = re.findall(r"^  --(\w+)", pltd(command, "--help").stdout, re.M)
    assert {*FLAGS[command].split(), "cache_dir", "flagfile"} <= set(listed)


@pytest.mark.parametrize("method", FIELDS)
def test_every_field_is_set_by_its_name_and_read_back(method):
    settings = dict(pair.split("=") for pair in FIELDS[method].split())
    config = pltd_jax.restore(CLEAN, method=method, settings=settings).config  # nothing to fit

    def typed(value):
        value = getattr(value, "name", value)
        return "x".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()

    assert {name: typed(getattr(config, name)) for name in settings} == settings
    assert set(settings) <= set(config.as_json()) & set(dataclasses.asdict(config))


def test_every_optimizer_pattern_and_preset_is_swept_by_its_name(pltd, tmp_path):
    stored.write_inputs(tmp_path)
    lists = f"--optimizers={OPTIMIZERS}", "--presets=fast,best,paper", "--sampling_rates=0.5"
    patterns = "--patterns=random,tube,stripes,text,holes"
    done = pltd("sweep", f"--images={tmp_path}/rings.npy", *lists, patterns, "--dry_run")
    assert "\n150 jobs, 150 to fit" in done.stdout


def test_a_program_that_gives_every_argument(tmp_path):
    observed = pltd_jax.draw_mask(pattern="tube", shape=CLEAN.shape, rate=0.5, seed=1)
    mine = pltd_jax.Optimizer("mine", optax.adam, 0.01, True, True, False)
    common = {
        **{"nodata": 0, "method": "pltd", "preset": "best", "backbone": "dinov2-small", "steps": 5},
        **{"optimizer": mine, "learning_rate": 0.02, "time_budget": 1e4, "seed": 3},
        **{"settings": {"latent": "low_rank", "widths": (4,), "beta2": 0.9}, "tile_size": 32},
        **{"denoise": True, "uncertainty": True, "cache_dir": tmp_path, "progress": False},
    }
    nowhere = np.zeros(CLEAN.shape[:2], bool)
    result = pltd_jax.restore(CLEAN, observed, outside=nowhere, **common)
    [same] = pltd_jax.restore_many([CLEAN], [observed], outside=[nowhere], batch_size=1, **common)
    np.testing.assert_array_equal(result.image, same.image)
    assert isinstance(result, pltd_jax.Result)
    made = result.status, result.method, result.preset, result.backbone, len(result.history)
    assert made == ("ok", "pltd", "best", None, 5)
    assert min(result.parameters, result.seconds, result.error.rmse, result.error.psnr) > 0
    assert result.uncertainty.shape == CLEAN.shape
    assert list(result.tuning[0]) == ["held_out", "fits", "fill_share", "rounds", "noise"]
    scores = pltd_jax.score(CLEAN, result.image, peak=255, where=~observed)
    assert scores.psnr > 20 > scores.sam > 0 < scores.ssim < 1
    assert issubclass(pltd_jax.InputError, ValueError)


def test_a_sweep_that_gives_every_argument(tmp_path):
    np.savez(tmp_path / "two.npz", wanted=np.moveaxis(CLEAN, 2, 0), other=CLEAN)
    grid = pltd_jax.Grid(
        **{"images": [tmp_path / "two.npz"], "sampling_rates": [0.5], "patterns": ["holes"]},
        **{"methods": ["gaussian", "pltd"], "presets": ["fast"], "backbones": ["dinov2-small"]},
        **{"optimizers": [optax.adam], "learning_rates": [0.01], "seeds": [4], "steps": 5},
        **{"settings": {"latent": ["low_rank"], "widths": [(4,)], "patch_rounds": [0, 1]}},
        **{"peak": 255, "variable": "wanted", "band_axis": 0},
    )
    cluster = pltd_jax.Cluster(coordinator=None, processes=1, process_id=0)
    options = {"batch_size": 1, "checkpoint_seconds": 60, "cache_dir": tmp_path, "progress": False}
    rows = pltd_jax.run_sweep(grid, tmp_path / "work", cluster=cluster, **options)
    assert [row["method"] for row in rows] == ["gaussian", "pltd", "pltd"]
    assert rows[1]["settings"] == "steps=5 latent=low_rank widths=4 patch_rounds=0"
    heading = (tmp_path / "work/results.csv").read_text().splitlines()[0].split(",")
    assert heading[:22] == list(rows[0])[:22] == COLUMNS.split()
    assert (len(list(grid.cases(["two"]))), len(list(grid.variants()))) == (1, 3)
    assert (cluster.leads, cluster.share("ab"), cluster.join(), cluster.meet("end")) == (
        *(True, ["a", "b"], None, None),
    )
