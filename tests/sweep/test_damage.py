"""Operators, noise, given masks, clouds, dates and references."""

import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest
import xarray as xr
from PIL import Image
from scipy import ndimage

from pltd_jax import Grid, InputError, draw_mask, restore, run_sweep
from pltd_jax.core import operators
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.plan import SweepPlan

pytestmark = pytest.mark.usefixtures("no_reports")

KEY = jax.random.key(0)
DAYS = np.array([0, 1, 2, 30, 31, 60])
SERIES = np.float32(np.random.default_rng(0).random((12, 12, 1)) / 4 + DAYS / 100)


def observations(**axes):
    return [job.load() for job in SweepPlan(Grid(methods=["linear"], **axes)).jobs]


def test_the_operators_compute_what_they_say(photo):
    image = np.float32(photo[:9, :12] / 255)
    blurred = ndimage.gaussian_filter(image, 1.5, radius=5, axes=(0, 1))
    np.testing.assert_allclose(jax.jit(operators.blur)(image), blurred, atol=1e-6)
    small = jax.jit(operators.downsample)(image)
    np.testing.assert_allclose(small[1, 2], image[2:4, 4:6].mean(axis=(0, 1)), atol=1e-6)
    np.testing.assert_allclose(small[4, 0], image[8, :2].mean(axis=0), atol=1e-6)
    code = jax.jit(jax.grad(lambda each: operators.coded(each, KEY).sum()))(image) * 1.5
    assert set(np.unique(code)) == {0, 1}
    np.testing.assert_array_equal(code[:, 1:, 0], code[:, :-1, 1])
    rows, whole = (
        jax.jit(operators.fourier)(image, KEY),
        np.fft.fft2(image, axes=(0, 1), norm="ortho"),
    )
    taken = np.abs(np.asarray(rows)[:, None] - whole).max(axis=(2, 3)) < 1e-5
    assert taken.sum(axis=1).tolist() == [1, 1, 1]
    assert taken[0, 0]


LIGHT = {"widths": 8, "transform": "per_pixel", "smoothness": 2.5, "optimizer": "adam"}
LIGHT |= {"edge_weight": 1e-4, "band_weight": None, "learning_rate": 0.03}


@pytest.mark.parametrize(
    ("operator", "settings"),
    [("blur", LIGHT), ("downsample", LIGHT), ("coded", LIGHT), ("fourier", {})],
)
def test_pltd_beats_the_plain_inverse(operator, settings, photo, tmp_path):
    axes = {name: [str(value)] for name, value in {"latent": "low_rank", **settings}.items()}
    damage = {"sampling_rates": [1], "operators": [operator], "noise": [0.02]}
    plain, fitted = run_sweep(Grid(images={"a": photo}, **damage, settings=axes), tmp_path)
    assert (plain["method"], fitted["operator"], fitted["noise"]) == ("linear", operator, 0.02)
    assert fitted["psnr"] > plain["psnr"] + 0.3


def test_any_method_denoises_and_fills_at_once(photo, tmp_path):
    axes = {"methods": ["linear", "tnn"], "noise": [0.1]}
    rows = run_sweep(Grid(images={"a": photo}, sampling_rates=[0.8], **axes), tmp_path)
    for row in rows:
        arrays = WorkFolder(tmp_path).arrays(row["job"])
        assert arrays["restored"].dtype == photo.dtype
        assert (arrays["restored"] != photo)[arrays["observed"]].mean() > 0.8, "no truth is pasted"
        assert 18 < row["psnr"] == row["fit_psnr"] < 24


class Pixels(nn.Module):
    @nn.compact
    def __call__(self, problem):
        return self.param("pixels", nn.initializers.zeros, problem.shape)


def rolled(image, key):
    return jax.numpy.roll(image, jax.random.randint(key, (), 1, 100), axis=0).ravel()


def test_own_operators_with_different_keys_share_a_batch_and_resume(photo, tmp_path, interrupt):
    axes = {"operators": [rolled], "seeds": [0, 1], "methods": [Pixels], "learning_rates": [0.1]}
    grid, starts = Grid(images={"a": photo}, sampling_rates=[1], **axes, steps=200), interrupt(3)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(grid, tmp_path, checkpoint_seconds=0)
    rows = [row for row in run_sweep(grid, tmp_path) if row["method"] != "linear"]
    assert starts == [0, 10, 20, *range(20, 200, 10)]
    assert len(rows) == 2
    for row in rows:
        np.testing.assert_array_equal(WorkFolder(tmp_path).arrays(row["job"])["restored"], photo)


def test_noise_is_a_share_of_the_peak_and_leaves_the_mask_alone(photo):
    seen = observations(images={"a": photo}, sampling_rates=[0.5, 1], noise=[0, 0.04])
    clean, noisy, whole = seen  # a rate of 1 with no noise is no damage
    np.testing.assert_array_equal(clean.known, noisy.known)
    assert [each.noisy for each in seen] == [False, True, True]
    assert np.std(whole.data - photo) == pytest.approx(0.04 * 255, rel=0.03)


def test_a_mask_from_a_file_is_a_pattern_at_its_own_rate(pltd, photo, tmp_path):
    marked = np.indices(photo.shape[:2])[1] % 4 == 0
    np.save(tmp_path / "a.npy", photo)
    for name in "gaps", "kept":
        Image.fromarray(marked).save(tmp_path / f"{name}.png")
    flags = "--images=a.npy", "--missing_masks=gaps.png", "--observed_masks=kept.png"
    flags += "--methods=linear", f"--data_dir={tmp_path}", f"--workdir={tmp_path}/work"
    assert pltd("sweep", *flags).returncode == 0
    gaps, kept = (folder := WorkFolder(tmp_path / "work")).rows()
    assert [(row["pattern"], row["sampling_rate"]) for row in (gaps, kept)] == [
        ("gaps", 0.75),
        ("kept", 0.25),
    ]
    restored = restore(photo, ~marked, method="linear").image
    np.testing.assert_array_equal(folder.arrays(gaps["job"])["restored"], restored)
    Image.fromarray(np.roll(marked, 1)).save(tmp_path / "gaps.png")
    assert pltd("sweep", *flags).returncode == 0
    assert len({row["revision"] for row in folder.rows() if row["pattern"] == "gaps"}) == 2


def test_clouds_cover_all_bands_and_differ_from_date_to_date():
    clear = draw_mask("clouds", (48, 48, 2, 5), 0.6)
    assert clear.mean() == pytest.approx(0.6, abs=1e-4)
    np.testing.assert_array_equal(clear[:, :, 0], clear[:, :, 1])
    assert len(set(clear.sum(axis=(0, 1, 2)))) == 5
    assert np.mean(clear[1:] == clear[:-1]) > 0.9, "they are patches"
    [seen] = observations(
        images={"a": SERIES}, times=DAYS, patterns=["clouds"], sampling_rates=[0.6]
    )
    assert (seen.known[..., 0] != seen.known[..., 1]).any()


def test_a_job_has_the_dates_and_references_that_restore_would_have(tmp_path):
    dates = np.datetime64("2021-01-01", "ns") + DAYS * np.timedelta64(1, "D")
    xr.DataArray(SERIES, {"time": dates}, ("y", "x", "time"), "v").to_netcdf(tmp_path / "a.nc")
    np.save(tmp_path / "radar.npy", radar := SERIES[..., 0] ** 2)
    hidden = {"second": np.broadcast_to(DAYS == 2, SERIES.shape)}
    grid = Grid(images=[tmp_path / "a.nc"], missing_masks=hidden, methods=["linear"])
    [row] = run_sweep(grid, tmp_path / "work")
    restored = WorkFolder(tmp_path / "work").arrays(row["job"])["restored"]
    np.testing.assert_allclose(restored.reshape(SERIES.shape), SERIES, atol=1e-6)

    grid = dataclasses.replace(grid, methods=["auto"], reference=[tmp_path / "radar.npy"])
    [(job, planned)] = SweepPlan(grid).jobs.items()
    assert (job.recipe.method, planned.labels["settings"]) == ("kriging", "reference=true")
    np.testing.assert_array_equal(np.diff(job.load().times), np.diff(DAYS))
    np.testing.assert_array_equal(job.load().reference.data.squeeze(), radar)


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        ({"operators": [None]}, "sampling rate 1 hides nothing"),
        ({"operators": ["blurr"]}, "did you mean 'blur'"),
        ({"noise": [25]}, "noise 25 is not from 0 to 1"),
        ({"noise": [np.nan]}, "noise nan"),
        ({"methods": ["tnn"]}, "only pltd, linear and your own"),
        ({"presets": ["best"]}, "the preset best is for gaps"),
        ({"settings": {"patch_rounds": [2]}}, "patch_rounds is for gaps"),
        ({"operators": [lambda image: np.sort(np.array(image))]}, "differentiable JAX function"),
        ({"operators": [lambda a, b, c: a]}, r"\(image\) or \(image, key\)"),
        ({"operators": [lambda image: image / 0]}, "finite numbers"),
        ({"images": {"a": np.where(SERIES > 0.5, np.nan, SERIES)}}, "which has gaps"),
        ({"reference": [SERIES]}, "its reference is the image itself"),
        ({"missing_masks": {"m": np.eye(3)}}, "mask 'm'"),
        ({"missing_masks": {"m": np.zeros((12, 12))}}, "must hide some of 'a'"),
        ({"times": [1, 2]}, "2 times"),
    ],
)
def test_a_wrong_damage_is_refused_first(axes, cause, tmp_path):
    usual = {"images": {"a": SERIES}, "sampling_rates": [1], "operators": ["blur"]}
    with pytest.raises(InputError, match=cause):
        run_sweep(Grid(**usual | axes), tmp_path / "work")
    assert not (tmp_path / "work").exists()
