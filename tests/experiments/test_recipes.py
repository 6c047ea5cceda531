"""Every recipe, at a tiny size."""

import csv
import dataclasses
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from experiments import (
    backbones,
    convergence,
    detection,
    gap_fillers,
    optimizer_study,
    paper_study,
    parts,
    real_gaps,
)
from experiments.harness import Setup
from experiments.tables import rows as committed
from experiments.tables.rows import EXPERIMENTS, variant
from pltd_jax import score
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.sweep.folder import WorkFolder

pytestmark = pytest.mark.usefixtures("warm_exports", "blur_for_patches")

FLAG_FILES = sorted(EXPERIMENTS.glob("*.flags"))


@pytest.fixture(autouse=True)
def quick(no_reports, lighten):
    lighten(optimizer=OPTIMIZERS["sgd"], patch_rounds=1)


@pytest.fixture(scope="module")
def setup(photo, backbone, tmp_path_factory):
    """One image and one work folder, so that the jobs that recipes share are fitted once."""
    folder = tmp_path_factory.mktemp("recipes")
    np.save(folder / "tiny.npy", photo[:16, :16])
    return Setup([folder / "tiny.npy"], folder / "work", backbone, steps=3)


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("recipe", FLAG_FILES, ids=lambda path: path.stem)
def test_a_flag_file_runs_and_covers_its_committed_rows(recipe, setup, pltd, photo, tmp_path):
    flags = ["sweep", f"--flagfile={recipe}", f"--backbones={setup.backbone}"]
    assert f"--flagfile=experiments/{recipe.name}" in recipe.read_text().splitlines()[1]
    cases = committed.cases_of(recipe.stem)
    for image, *damage in map(committed.case, committed.measured(recipe.stem)):
        assert (image.partition("_")[0], *damage) in cases  # a crop goes by its scene

    for name in {image for image, _, _ in cases}:
        np.save(tmp_path / f"{name}.npy", photo)
    images = ",".join(path.name for path in tmp_path.glob("*.npy"))
    listing = pltd(*flags, f"--data_dir={tmp_path}", f"--images={images}", "--dry_run").stdout
    assert all(f"{image} {pattern} {rate} " in listing for image, pattern, rate in cases)

    tiny = [f"--images={setup.images[0]}", "--patterns=random", "--sampling_rates=0.1", "--steps=3"]
    narrow = ["--set=width=2"] * ("dtr" in listing)
    # The listing has checked every value of each axis. Each one that is fitted costs a compile.
    axes = re.findall(r"^(--set=\w+=)[^,]+,(\w+)", recipe.read_text(), re.M)
    done = pltd(*flags, *tiny, *narrow, *map("".join, axes), f"--workdir={setup.workdir}")
    assert done.returncode == 0, done.stderr
    for row in read(setup.workdir / "results.csv"):
        restored = WorkFolder(setup.workdir).arrays(row["job"])["restored"]
        assert 0 < float(row["psnr"]) == pytest.approx(score(photo[:16, :16], restored).psnr)


def test_each_change_of_a_part_is_a_job_of_its_own(setup):
    rows = list(parts.measure(setup))
    assert len({row["job"] for row in rows}) == sum(map(len, parts.CHANGES.values()))
    assert {row["status"] for row in rows} == {"ok"}


@pytest.fixture
def with_two_tokens(setup, photo, tmp_path):
    """A lone token is zero once it is centred."""
    np.save(tmp_path / "tiny.npy", photo[:16, :32] / 255)
    return dataclasses.replace(setup, images=[tmp_path / "tiny.npy"], workdir=tmp_path / "work")


def test_each_backbone_meets_both_controls_on_the_same_cases(with_two_tokens):
    rows = list(backbones.measure(setup := with_two_tokens, others=()))
    assert [row["change"] for row in rows[:9:3]] == ["no tokens", "random tokens", setup.backbone]
    assert len({committed.case(row) for row in rows}) == 3
    assert len({row["fit_psnr"] for row in rows}) == 12
    assert {picture.shape for picture in backbones.photographs().values()} == {(256, 256, 3)}


def test_each_choice_left_open_changes_the_papers_fit(with_two_tokens, monkeypatch):
    monkeypatch.setattr(paper_study, "WIDTHS", "4")
    rows = list(paper_study.measure(with_two_tokens))
    assert {row["image"] for row in rows} == {"tiny_16x32x3"}
    assert len({row["psnr"] for row in rows}) == len(paper_study.CHANGES)


def test_convergence_follows_both_latents(setup):
    ends = [row for row in convergence.measure(setup) if row["step"] == setup.steps]
    assert {row["backbone"] for row in ends} == {setup.backbone, None}
    assert ends[0]["loss"] != ends[1]["loss"]


def test_the_optimizer_study_tries_three_rates_on_three_masks(setup):
    rows = list(optimizer_study.measure(setup, ["adam"]))
    idle, rows = rows[:3], rows[3:]
    assert all(row["optimizer"] == optimizer_study.IDLE and row["fit_psnr"] for row in idle)
    assert sorted(row["learning_rate"] for row in rows) == sorted([0.003, 0.01, 0.03] * 3)
    curve = [{"step": step, "seconds": step / 10, "psnr": step} for step in (10, 20, 30, 40)]
    assert optimizer_study.time_to_goal(curve, 15) == {"steps_to_goal": 20, "seconds_to_goal": 2}
    assert optimizer_study.time_to_goal(curve, 45)["steps_to_goal"] == np.inf


def test_a_script_writes_its_table_or_names_the_fault(tiny_backbones, photo, tmp_path):
    backbone, scene = tiny_backbones / "dinov2", photo.astype(np.float32)
    scene[::7] = np.nan
    np.save(tmp_path / "=scene.npy", scene)

    def run(image):
        flags = f"--data_dir={tmp_path} --output={tmp_path}/out.csv --steps=3 --images={image}"
        command = ["-m", gap_fillers.__name__, *flags.split(), f"--backbone={backbone}"]
        return subprocess.run(
            [sys.executable, *command], cwd=EXPERIMENTS.parent, capture_output=True, text=True
        )

    assert run("absent.npy").stderr.startswith("gap_fillers: ")
    assert run("=scene.npy").returncode == 0
    rows = read(tmp_path / "out.csv")
    assert list(map(variant, rows)) == ["fillnodata", "inpaint_biharmonic", "gaussian", "fast"]
    assert all(row["image"] == "'=scene" and float(row["gap_psnr"]) > 10 for row in rows)


def test_real_gaps_adds_the_chosen_rows_to_its_table(tmp_path):
    days = np.array([0, 30, 10])
    clean = np.ones((6, 6, 2, 1)) * [[1], [-2]] * days
    hidden = np.zeros(clean.shape, bool)
    hidden[2:4, 2:4, :, 2] = True
    given, truth = np.where(hidden, np.nan, clean), np.where(hidden, clean + 3, np.nan)
    np.savez(tmp_path / "ramp.npz", given=given, truth=truth, days=days)
    real_gaps.record({"case": "ramp", "method": "in_time", "reference": "none"}, tmp_path / "t.csv")
    real_gaps.record({"case": "other", "method": "pltd", "reference": "real"}, tmp_path / "t.csv")
    flags = f"--data_dir={tmp_path} --output={tmp_path}/t.csv --methods=in_time,fillnodata"
    command = [sys.executable, "-m", real_gaps.__name__, *flags.split()]
    subprocess.run(command, cwd=EXPERIMENTS.parent, check=True)
    rows = read(tmp_path / "t.csv")
    assert [(row["method"], row["rmse"]) for row in rows] == [
        ("in_time", "3"),
        ("pltd", ""),
        ("fillnodata", "3"),
    ]
    assert float(rows[0]["peak_gigabytes"]) > 0


def test_real_gaps_gives_ours_the_reference_or_noise_in_its_place(monkeypatch):
    case, calls = {"given": np.ones((4, 4, 1)), "reference": np.ones((4, 4, 2))}, []
    result = SimpleNamespace(image=None, uncertainty=None)
    monkeypatch.setattr(real_gaps, "restore", lambda _, **given: calls.append(given) or result)
    for reference in real_gaps.references_for(case, "kriging"):
        real_gaps.by_us(case, reference)
    none, real, noise = (call["reference"] for call in calls)
    assert (none, real.std(), noise.shape) == (None, 0, real.shape)
    assert noise.std() > 0.5
    assert real_gaps.references_for(case, "in_time") == []


def test_true_standard_errors_have_the_known_crps_and_coverage():
    errors = np.random.default_rng(0).normal(0, 2, 100_000)
    expected = {"rmse": 2, "crps": 2 / np.sqrt(np.pi), "coverage": 0.9}
    assert real_gaps.scores(errors, np.full(errors.shape, 2)) == pytest.approx(expected, rel=0.01)


def test_detection_scores_each_restored_image(setup, photo):
    def detect(picture):
        label = "cat" if (picture == photo[:16, :16]).all() else "dog"
        return [detection.Detection(label, 1.0, [0, 0, 9, 9])]

    rows = list(detection.measure(setup, detect))
    assert [(row["objects"], row["found"], row["invented"]) for row in rows] == [(1, 0, 1)] * 8


def test_an_object_is_found_by_its_label_and_its_place():
    cat, cup, doubtful = (
        detection.Detection("cat", 0.95, [0, 0, 10, 10]),
        detection.Detection("cup", 0.99, [20, 20, 30, 30]),
        detection.Detection("dog", 0.6, [40, 40, 50, 50]),
    )
    near, far = cat._replace(confidence=0.8, box=[3, 0, 13, 10]), cup._replace(box=[24, 20, 34, 30])
    scores = detection.agreement([cat, cup, doubtful], [near, far, doubtful])
    assert scores == {"objects": 2, "found": 1, "confidence": 0.4, "invented": 1}


def test_every_script_is_among_those_run_here():
    recipes = {path.stem for path in EXPERIMENTS.glob("*.py") if "def measure" in path.read_text()}
    tested = convergence, detection, gap_fillers, optimizer_study, parts, real_gaps
    tested += backbones, paper_study
    assert recipes == {Path(module.__file__).stem for module in tested}
