"""What the releases stored is served, not computed again."""

import csv
import json
import shutil

import numpy as np
import pytest
import stored

BOTH = pytest.mark.parametrize("release", [stored.FIRST, stored.SECOND], ids=lambda path: path.name)


@pytest.fixture
def folder(release, tmp_path, monkeypatch):
    """The backbone cannot be had here, so a fit can only take its features from the cache."""
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    shutil.copytree(stored.FIRST / "cache", tmp_path / "cache", dirs_exist_ok=True)
    stored.write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def marked_tile(folder):
    [path] = folder.iterdir()
    with np.load(path) as tile:
        fields = dict(tile)
    np.savez(path, **fields | {"image": np.full_like(fields["image"], 123)})


@pytest.mark.parametrize("release", [stored.FIRST])
def test_the_cached_features_are_found(folder, pltd):
    for _, *flags in (stored.FINISHED, stored.HALF_FINISHED, stored.TILES):
        assert "exported 0 " in pltd("export", *flags).stdout


@pytest.mark.parametrize(
    ("release", "name", "command"),
    [
        (stored.FIRST, "finished", [*stored.FINISHED, stored.OPTIMIZERS[stored.FIRST]]),
        (stored.SECOND, "finished", [*stored.FINISHED, stored.OPTIMIZERS[stored.SECOND]]),
        (stored.SECOND, "holes", stored.HOLES),
    ],
)
def test_a_finished_sweep_keeps_its_rows_and_fits_nothing(folder, name, command, pltd):
    work = folder / name
    rows, records = table(work / "results.csv"), contents(work / "jobs")
    done = pltd(*command)
    assert f"{len(rows)} jobs" in done.stderr
    assert contents(work / "jobs") == records
    now = table(work / "results.csv")
    assert [{name: row[name] for name in rows[0]} for row in now] == rows
    assert f"rings, {rows[0]['pattern']} 40 %" in (work / "report.html").read_text()


@pytest.mark.parametrize("release", [stored.FIRST])
def test_a_checkpoint_of_an_earlier_recipe_stays_and_is_named(folder, pltd, caplog):
    work = folder / "half_finished"
    records, checkpoints = contents(work / "jobs"), contents(work / "checkpoints")
    done = pltd(*stored.HALF_FINISHED)
    assert "is of an earlier recipe, so it stays" in done.stderr + caplog.text
    assert contents(work / "checkpoints") == checkpoints
    assert records.items() < contents(work / "jobs").items()
    rows = table(work / "results.csv")
    assert sorted((row["seed"], row["revision"], row["status"]) for row in rows) == [
        (seed, revision, "ok") for seed, revision in zip("0123", "1122", strict=True)
    ]


@pytest.mark.parametrize("release", [stored.SECOND])
def test_a_half_finished_sweep_goes_on_from_its_checkpoint(folder, pltd):
    work = folder / "half_finished"
    records = contents(work / "jobs")
    [notes] = work.glob("checkpoints/*/*/*/notes/metadata")
    saved = json.loads(notes.read_text())
    saved["notes"][0][0][3] = 12.345  # a mark on the curve, which a fit from the start would lack
    notes.write_text(json.dumps(saved))

    assert pltd(*stored.HALF_FINISHED).returncode == 0
    assert len(records) == 4
    assert records.items() < contents(work / "jobs").items()
    assert sum(b"12.345" in path.read_bytes() for path in work.glob("jobs/*.json")) == 1
    ours, released = (
        [float(row["psnr"]) for row in table(path)]
        for path in (work / "results.csv", folder / "half_finished_in_the_end.csv")
    )
    assert ours == pytest.approx(released, abs=0.05)
    assert not list(work.glob("checkpoints/*"))


@BOTH
def test_a_restored_tile_is_used_and_the_other_is_fitted(folder, pltd):
    marked_tile(folder / ".out.npy.tiles")

    assert pltd(*stored.TILES).returncode == 0
    ours, damaged = np.load("out.npy"), np.load("damaged.npy")
    gaps = np.isnan(damaged)
    np.testing.assert_allclose(ours[:, :24][gaps[:, :24]], 123, atol=0.01)
    np.testing.assert_array_equal(ours[~gaps], damaged[~gaps])
    # The other tile has the second release's recipe, which let its fills pass these bounds.
    released = np.load(stored.SECOND / "tiles_in_the_end.npy").clip(28, [227, 227, np.inf])
    now, then = (np.linalg.norm((each - stored.rings(56))[:, 32:]) for each in (ours, released))
    assert now < 1.02 * then


@pytest.mark.parametrize("release", [stored.SECOND])
def test_a_kriged_tile_is_used_and_the_other_is_filled(folder, pltd):
    marked_tile(folder / ".clear.npy.tiles")
    assert pltd(*stored.KRIGED_TILES, "--method=kriging").returncode == 0
    np.testing.assert_allclose(np.load("clear.npy")[4:10, 8:14], 123, atol=0.01)
    errors = (np.load("clear.npy") - stored.rings(56))[9:15, 40:48]
    assert errors.std() < stored.rings(56).std() / 4
