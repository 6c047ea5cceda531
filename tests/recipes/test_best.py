"""The `best` preset as a whole. One shape throughout, so that its step compiles once."""

import nibabel
import numpy as np
import pytest
import rasterio
from PIL import Image
from skimage import data

from pltd_jax import Grid, InputError, core, draw_mask, restore, run_sweep, score
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.methods.pltd import Pltd
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.recipes.holdout import held_out
from pltd_jax.recipes.task import Task
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.run.jobs import Job
from pltd_jax.sweep.folder import WorkFolder

pytestmark = pytest.mark.usefixtures("near_patches")

FULL = {"steps": 40, "settings": {"latent": "low_rank"}}
# For the tests of what is done with a result
LIGHT = {"latent": "low_rank", "widths": "2", "rank": 2, "band_weight": None, "patch_rounds": 1}
QUICK = {"steps": 40, "optimizer": "adam", "settings": LIGHT}
FLAGS = [
    "--steps=40",
    "--optimizer=adam",
    *(f"--set={key}={value}" for key, value in LIGHT.items()),
]
AXES = {
    "steps": 40,
    "optimizers": ["adam"],
    "settings": {key: [value] for key, value in LIGHT.items()},
}
CLEAN = np.ascontiguousarray(data.astronaut()[40:232:4, 130:322:4])
OBSERVED = draw_mask("random", CLEAN.shape, 0.4)


@pytest.fixture(scope="module")
def best():
    return restore(CLEAN, OBSERVED, uncertainty=True, **QUICK)


@pytest.fixture(scope="module")
def full():
    return restore(CLEAN, OBSERVED, uncertainty=True, **FULL)


def test_it_beats_its_own_fit_untuned_and_says_what_it_chose(full):
    untuned = {**FULL["settings"], "tuned": False, "patch_rounds": 2}
    best, fast = full, restore(CLEAN, OBSERVED, steps=40, preset="best", settings=untuned)
    fitted = restore(CLEAN, OBSERVED, steps=40, settings={**FULL["settings"], "patch_rounds": 0})
    assert score(CLEAN, best.image).psnr > score(CLEAN, fitted.image).psnr + 0.3
    assert score(CLEAN, best.image).psnr > score(CLEAN, fast.image).psnr + 0.1
    assert (fast.error, fast.uncertainty, fast.tuning) == (None, None, ())
    [chosen] = best.tuning
    assert best.preset == "best"
    assert chosen["held_out"] > 100
    assert chosen["rounds"]
    assert chosen["fits"][0]["steps"] == len(best.history) == 40


def test_it_knows_its_error(full):
    best = full
    misses = np.abs(best.image.astype(float) - CLEAN)[~OBSERVED]
    assert best.error.psnr == pytest.approx(score(CLEAN, best.image, where=~OBSERVED).psnr, abs=2)
    assert best.error.rmse == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.3)
    both = best, restore(CLEAN, OBSERVED, uncertainty=True, seed=1, **FULL)  # seeds differ by 1 %
    inside = [np.abs(each.image.astype(float) - CLEAN) <= 1.645 * each.uncertainty for each in both]
    assert 0.85 < np.mean(inside, where=~OBSERVED) < 0.95
    assert not best.uncertainty[OBSERVED].any()


def test_it_keeps_the_observed_entries_and_ignores_the_others(best):
    again = restore(np.where(OBSERVED, CLEAN, 7), OBSERVED, preset="best", **QUICK)
    np.testing.assert_array_equal(again.image, best.image)
    np.testing.assert_array_equal(again.image[OBSERVED], CLEAN[OBSERVED])
    assert again.error == best.error
    assert again.uncertainty is None


def test_the_trials_features_never_see_the_held_out_entries():
    def guides(image):
        seen = Observation.of(image, OBSERVED)
        job = Job.of(seen, lambda: seen, choose(survey(seen), Choices(preset="best")), 0)
        return job.guides(Task(job.load, job.source, 0, Workspace()))

    held = held_out(Observation.of(CLEAN, OBSERVED), 0)
    first, second = map(guides, (CLEAN, np.where(held, 99, CLEAN)))
    assert first[0].request != second[0].request
    assert first[1].request == second[1].request
    np.testing.assert_array_equal(first[1].draw(), second[1].draw())


def test_a_dropped_candidate_takes_no_more_steps(monkeypatch, interrupt):
    monkeypatch.setattr("pltd_jax.run.batching.CPU_BATCH_BYTES", 0)
    monkeypatch.setattr(Pltd, "rivals", lambda self: [{"learning_rate": 5e-3}])
    starts, settings = interrupt(), {"latent": "low_rank", "patch_rounds": 0}
    result = restore(
        CLEAN, OBSERVED, preset="best", steps=100, learning_rate=1e-9, settings=settings
    )
    assert result.tuning[0]["fits"] == [{"steps": 100, "learning_rate": 5e-3}]
    assert starts == [0, 10, 20, *range(0, 100, 10), *range(0, 100, 10)]


def test_an_interrupted_search_goes_on_from_its_checkpoints(tmp_path, interrupt, no_reports):
    grid = Grid(images={"same": CLEAN}, sampling_rates=[0.4], presets=["best"], **AXES)
    [expected] = run_sweep(grid, tmp_path / "whole")
    starts = interrupt(at_call=7)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(grid, tmp_path / "cut", checkpoint_seconds=0)
    [row] = run_sweep(grid, tmp_path / "cut")
    assert starts == [0, 10, 20, 30, 0, 10, 20, 20, 30]
    assert (row["psnr"], row["coverage"]) == (expected["psnr"], expected["coverage"])


@pytest.mark.parametrize(("method", "gain"), [("linear", 3), ("tnn", 3)])
def test_it_tunes_any_method(method, gain):
    plain, tuned = (
        restore(CLEAN, OBSERVED, method=method, uncertainty=each) for each in (False, True)
    )
    assert (tuned.method, tuned.preset) == (method, "best")
    assert score(CLEAN, tuned.image).psnr > score(CLEAN, plain.image).psnr + gain
    assert tuned.error.psnr == pytest.approx(score(CLEAN, tuned.image, where=~OBSERVED).psnr, abs=2)


@pytest.mark.parametrize(("preset", "observations"), [("fast", 1), ("best", 2)])
def test_no_fill_is_solved_twice(
    preset, observations, backbone, warm_exports, tmp_path, monkeypatch
):
    seen, fill = [], core.smooth_fill

    def counted(problem):
        seen.append(problem.observed.tobytes())
        return fill(problem)

    monkeypatch.setattr(core, "smooth_fill", counted)
    restore(
        CLEAN,
        OBSERVED,
        preset=preset,
        backbone=backbone,
        cache_dir=tmp_path,
        steps=1,
        optimizer="adam",
        settings={**LIGHT, "latent": "both"},
    )
    assert len(seen) == len(set(seen)) == observations


def test_a_budget_cuts_the_work(best, monkeypatch):
    ticks = iter(range(10**6))  # each piece of work takes one second
    for clock in ("run.calls.time", "run.loop.perf_counter"):
        monkeypatch.setattr(f"pltd_jax.{clock}", lambda: next(ticks))
    short, ample = (restore(CLEAN, OBSERVED, time_budget=each, **QUICK) for each in (6, 1000))
    assert (len(short.history), short.tuning[0]["rounds"]) == (30, [])
    assert short.error is not None
    np.testing.assert_array_equal(ample.image, best.image)


@pytest.mark.parametrize("observed", [OBSERVED, None])
def test_denoising_brings_the_observed_entries_nearer_the_truth(observed):
    noisy = CLEAN + np.random.default_rng(0).normal(0, 20, CLEAN.shape)
    result = restore(
        noisy, observed, denoise=True, **QUICK | {"settings": {**LIGHT, "patch_rounds": 3}}
    )
    assert np.std((result.image - CLEAN)[OBSERVED]) < 16
    assert result.tuning[0]["noise"] == pytest.approx([20] * 3, rel=0.25)
    assert (result.error is None) == (observed is None)


def test_a_constant_image_is_certain():
    result = restore(np.full(CLEAN.shape, 3.0), OBSERVED, uncertainty=True, **QUICK)
    assert (result.image == 3).all()
    assert result.error.rmse == result.uncertainty.max() == 0


def test_a_diverged_search_gives_no_image():
    result = restore(CLEAN, OBSERVED, preset="best", learning_rate=1e6, **QUICK)
    assert (result.status, result.image, result.error) == ("diverged", None, None)


@pytest.mark.parametrize("option", [{"denoise": True}, {"time_budget": 9}])
@pytest.mark.parametrize(
    "choice", [{"preset": "fast"}, {"preset": "best", "settings": {"tuned": False}}]
)
def test_what_only_best_does_is_refused_elsewhere(option, choice):
    with pytest.raises(InputError, match=f"{next(iter(option))} needs the preset best"):
        restore(CLEAN, OBSERVED, **option, **choice)


def test_error_bars_leave_the_image_of_another_preset_as_it_is():
    plain, barred = (
        restore(CLEAN, OBSERVED, preset="fast", uncertainty=each, **QUICK) for each in (False, True)
    )
    np.testing.assert_array_equal(barred.image, plain.image)
    misses = np.abs(barred.image.astype(float) - CLEAN)[~OBSERVED]
    assert 0.85 < np.mean(misses <= 1.645 * barred.uncertainty[~OBSERVED]) < 0.95


def test_the_map_is_written_beside_the_output(best, pltd, tmp_path):
    Image.fromarray(CLEAN * OBSERVED).save(tmp_path / "in.png")
    np.save(tmp_path / "mask.npy", OBSERVED)
    mask, output = f"--observed={tmp_path}/mask.npy", f"--output={tmp_path}/out.png"
    done = pltd("restore", tmp_path / "in.png", mask, output, "--uncertainty", *FLAGS)
    assert f"estimated error on the gaps: {best.error}" in done.stderr
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), best.image)
    np.testing.assert_array_equal(
        Image.open(tmp_path / "out.uncertainty.png"), best.uncertainty.round()
    )


def test_a_map_keeps_its_place_and_scale_but_no_offset(best, pltd, tmp_path):
    damaged = np.where(OBSERVED, CLEAN.astype(np.int16), -9)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(30, 0, 500, 0, -30, 900)}
    profile = {"height": 48, "width": 48, "count": 3, "dtype": "int16", "nodata": -9, **place}
    with rasterio.open(tmp_path / "a.tif", "w", **profile) as file:
        file.write(np.moveaxis(damaged, 2, 0))
        file.scales, file.offsets = [2] * 3, [5] * 3
    volume = nibabel.Nifti1Image(damaged, np.diag([2, 3, 4, 1]))
    volume.header.set_slope_inter(2, 5)
    nibabel.save(volume, tmp_path / "b.nii.gz")
    flags = [f"--output={tmp_path}/out", "--nodata=-9", "--collar=fill", "--uncertainty", *FLAGS]
    assert pltd("restore", tmp_path / "a.tif", tmp_path / "b.nii.gz", *flags).returncode == 0

    with rasterio.open(tmp_path / "out/a.uncertainty.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*place.values(), None)
        assert (file.scales, file.offsets) == ((2,) * 3, (0,) * 3)
        np.testing.assert_allclose(np.moveaxis(file.read(), 0, 2), best.uncertainty, rtol=1e-5)
    written = nibabel.load(tmp_path / "out/b.uncertainty.nii.gz")
    np.testing.assert_array_equal(written.affine, volume.affine)
    np.testing.assert_allclose(written.get_fdata(), 2 * best.uncertainty, rtol=1e-5)


def test_tiles_give_one_map_that_leaves_out_what_is_outside():
    wide = np.hstack([CLEAN, CLEAN[:, 12:]])
    observed, outside = draw_mask("random", wide.shape, 0.4), np.zeros(wide.shape[:2], bool)
    outside[:4] = True
    result = restore(wide, observed, outside=outside, tile_size=48, uncertainty=True, **QUICK)
    assert len(result.tuning) == 2
    np.testing.assert_array_equal(result.uncertainty > 0, ~observed & ~outside[..., None])


def test_a_sweep_scores_the_estimate_and_shows_the_truth_to_no_choice(tmp_path, no_reports):
    def swept(truth, name):
        settings = {**AXES["settings"], "time_budget": [1e6]}
        axes = {**AXES, "presets": ["best", "fast"], "settings": settings}
        rows = run_sweep(
            Grid(images={"same": truth}, sampling_rates=[0.4], **axes), tmp_path / name
        )
        return {row["preset"]: row for row in rows}, WorkFolder(tmp_path / name)

    rows, folder = swept(CLEAN, "first")
    job = rows["best"]["job"]
    assert rows["best"]["estimated_gap_psnr"] == pytest.approx(rows["best"]["gap_psnr"], abs=2)
    assert 0.8 < rows["best"]["coverage"] < 0.97
    assert rows["fast"]["coverage"] is None
    _, other = swept(np.where(folder.arrays(job)["observed"], CLEAN, 255 - CLEAN), "second")
    assert other.record(job)["tuning"] == folder.record(job)["tuning"] != []
    np.testing.assert_array_equal(other.arrays(job)["restored"], folder.arrays(job)["restored"])
