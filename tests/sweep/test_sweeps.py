import csv
import dataclasses
import html.parser
import json
import shutil

import imagecodecs
import jax
import numpy as np
import optax
import pytest

from pltd_jax import Grid, InputError, Optimizer, run_sweep, score
from pltd_jax.methods.linear import Linear
from pltd_jax.sweep.folder import WorkFolder

pytestmark = pytest.mark.usefixtures("warm_exports", "blur_for_patches")

TOKENLESS = {"latent": ["low_rank"], "widths": ["4"], "band_weight": [None], "patch_rounds": [1]}


def table(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def fills(photo):
    return Grid(images={"photo": photo}, sampling_rates=[0.3], methods=["linear"])


@pytest.fixture
def filled(monkeypatch):
    """The observations that `linear` is run on."""
    seen, fill = [], Linear.fill
    monkeypatch.setattr(Linear, "fill", lambda self, each: seen.append(each) or fill(self, each))
    return seen


def test_a_grid_compiles_once_and_each_job_equals_itself_alone(
    photo, backbone, tmp_path, caplog, no_reports
):
    images = {f"crop{top}": photo[top : top + 24, top : top + 26] for top in range(4)}
    rates = [0.1, 0.2, 0.3, 0.5]
    axes = {"backbones": [backbone], "settings": {"patch_rounds": [0]}}
    grid = Grid(images=images, sampling_rates=rates, steps=10, **axes)
    with jax.log_compiles():
        rows = run_sweep(grid, tmp_path / "batched", batch_size=6)
    assert sum(text.startswith("Compiling jit(_advance)") for text in caplog.messages) == 1
    alone = run_sweep(grid, tmp_path / "alone", batch_size=1)
    assert len(rows) == 16
    for row, single in zip(rows, alone, strict=True):
        assert row["job"] == single["job"]
        assert row["psnr"] == pytest.approx(single["psnr"], abs=0.02)
        losses = (
            WorkFolder(tmp_path / name).arrays(row["job"])["loss"] for name in ("batched", "alone")
        )
        np.testing.assert_allclose(*losses, rtol=0.01)


def test_a_diverged_member_leaves_the_rest_untouched(photo, tmp_path, no_reports):
    def swept(*rates):
        grid = Grid(
            images={"photo": photo},
            sampling_rates=[0.5],
            optimizers=["sgd"],
            learning_rates=rates,
            settings=TOKENLESS,
            steps=20,
        )
        return run_sweep(grid, tmp_path / str(rates[1]))

    (sound, diverged), (beside_a_sound_one, _) = swept(0.01, 1e12), swept(0.01, 0.02)
    assert (diverged["status"], diverged["psnr"]) == ("diverged", None)
    assert (sound["status"], sound["psnr"]) == ("ok", beside_a_sound_one["psnr"])


def test_all_methods_see_one_mask_and_a_record_explains_its_row(photo, tmp_path):
    grid = Grid(
        images={"photo": photo},
        sampling_rates=[0.5],
        methods=["linear", "pltd"],
        optimizers=[Optimizer("mine", optax.rmsprop, 1e-3)],
        settings={**TOKENLESS, "edge_weight": [1e-4, 1e-3]},
        steps=50,
    )
    rows, folder = run_sweep(grid, tmp_path), WorkFolder(tmp_path)
    assert [row["optimizer"] for row in rows] == [None, "mine", "mine"]
    arrays = [folder.arrays(row["job"]) for row in rows]
    for row, saved in zip(rows, arrays, strict=True):
        np.testing.assert_array_equal(saved["observed"], arrays[0]["observed"])
        assert score(photo, saved["restored"]).psnr == row["psnr"]
    record = folder.record(rows[1]["job"])
    assert f"edge_weight={record['config']['edge_weight']}" in rows[1]["settings"]
    assert record["versions"]["jax"] == jax.__version__
    assert [point["step"] for point in record["curve"]] == [0, 20, 40, 50]
    assert [float(line["psnr"]) for line in table(tmp_path)] == pytest.approx(
        [row["psnr"] for row in rows]
    )


def test_a_grown_grid_fits_only_its_new_jobs(fills, filled, tmp_path):
    (first,) = run_sweep(fills, tmp_path)
    grown = dataclasses.replace(fills, sampling_rates=[0.5, 0.3, 0.3], seeds=[1, 0])
    assert first in run_sweep(grown, tmp_path)
    run_sweep(grown, tmp_path)
    assert len(filled) == len({each.digest for each in filled}) == len(table(tmp_path)) == 4


def test_an_interrupted_batch_goes_on_from_its_checkpoint(photo, tmp_path, interrupt, no_reports):
    grid = Grid(images={"photo": photo}, sampling_rates=[0.3, 0.5], settings=TOKENLESS, steps=50)
    expected = run_sweep(grid, tmp_path / "whole")
    starts = interrupt(at_call=4)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(grid, tmp_path / "cut", checkpoint_seconds=0)
    rows = run_sweep(grid, tmp_path / "cut")
    assert starts == [0, 10, 20, 30, 30, 40]
    assert [row["psnr"] for row in rows] == [row["psnr"] for row in expected]
    assert not list(tmp_path.glob("cut/checkpoints/*"))


def test_a_full_disk_loses_no_finished_result(fills, filled, tmp_path, monkeypatch):
    grid, savez = dataclasses.replace(fills, seeds=[0, 1, 2]), np.savez

    def until_full(path, **arrays):
        if len(filled) == 3:
            path.write_bytes(b"PK")
            raise OSError(28, "No space left on device")
        savez(path, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", until_full)
        with pytest.raises(OSError, match="No space"):
            run_sweep(grid, tmp_path)
    assert len(table(tmp_path)) == 2
    run_sweep(grid, tmp_path)
    assert [line["seed"] for line in table(tmp_path)] == ["0", "1", "2"]
    assert len(filled) == 4


def test_a_folder_that_does_not_fit_is_refused_with_the_reason(fills, photo, tmp_path):
    run_sweep(fills, tmp_path)
    before = table(tmp_path)
    for change, reason in (
        ({"steps": 5}, "steps unset, not 5"),
        ({"images": {"photo": photo[::-1]}}, "image 'photo' differs"),
    ):
        with pytest.raises(InputError, match=reason):
            run_sweep(dataclasses.replace(fills, **change), tmp_path)
    with WorkFolder(tmp_path).held(), pytest.raises(InputError, match="another live run"):
        run_sweep(fills, tmp_path)
    manifest = tmp_path / "sweep.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 4}))
    with pytest.raises(InputError, match="format 4"):
        run_sweep(fills, tmp_path)
    manifest.unlink()
    with pytest.raises(InputError, match="no sweep made"):
        run_sweep(fills, tmp_path)
    assert table(tmp_path) == before


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--sampling_rates=0.1,10", "write 10 % as 0.1"),
        ("--sampling_rates=0.1,1e-9", "no entry"),
        ("--methods=linear,tn", "did you mean 'tnn'"),
        ("--patterns=random,tub", "did you mean 'tube'"),
        ("--images=photo.npy,absent.npy", "absent.npy"),
        ("--set=rank=4,none,-1", "rank=-1"),
        ("--optimizers=adam,nowhere:nothing", "nowhere"),
        ("--backbones=dinov2-smal", "dinov2-small"),
        ("--seeds=0,a", "--seeds"),
    ],
)
def test_the_whole_grid_is_checked_first(pltd, photo, tmp_path, monkeypatch, flag, cause):
    monkeypatch.chdir(tmp_path)
    np.save("photo.npy", photo)
    grid = "--images=photo.npy", "--sampling_rates=0.1", "--methods=linear,pltd"
    done = pltd("sweep", *grid, "--workdir=work", flag)
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "work").exists()


def test_a_dry_run_lists_jobs_batches_and_memory(pltd, photo, tmp_path):
    np.save(tmp_path / "large.npy", photo)
    np.save(tmp_path / "small.npy", photo[:20])
    images = f"--images={tmp_path}/large.npy,{tmp_path}/small.npy"
    axes = "--sampling_rates=0.1,0.2", "--learning_rates=0.01,0.02", "--set=rank=4,8"
    done = pltd("sweep", images, *axes, f"--workdir={tmp_path}/work", "--dry_run")
    assert "16 jobs, 16 to fit in 4 batches; memory" in done.stdout
    assert not (tmp_path / "work").exists()


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_names_stay_text_and_the_page_needs_nothing_else(pltd, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["<b>=1+1", "=cmd", "$x^$ é"]
    for name in names:
        (tmp_path / f"{name}.png").write_bytes(imagecodecs.png_encode(photo))
    images = ",".join(f"{name}.png" for name in names)
    flags = f"--images={images}", "--sampling_rates=0.3", "--methods=linear,tnn", "--steps=3"
    assert pltd("sweep", *flags, "--workdir=work").returncode == 0
    assert {line["image"] for line in table(tmp_path / "work")} == {"<b>=1+1", "'=cmd", "$x^$ é"}

    moved = shutil.move(tmp_path / "work", tmp_path / "moved")
    (moved / "report.html").unlink()
    for name in names:
        (tmp_path / f"{name}.png").unlink()
    assert pltd("report", moved).returncode == 0
    page = Page(moved / "report.html")
    assert "b" not in page.tags
    assert all(name in page.text for name in names)
    assert [source[:15] for source in page.sources] == ["data:image/png;"] * 15
