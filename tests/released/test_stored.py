"""What release 810cf8b stored is served, not computed again."""

import csv
import json
import shutil

import numpy as np
import pytest
import stored


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The backbone cannot be had here, so a fit can only take its features from the cache."""
    shutil.copytree(stored.FIRST, tmp_path, dirs_exist_ok=True)
    stored.write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def test_the_cached_features_are_found(folder, pltd):
    for _, *flags in (stored.FINISHED, stored.HALF_FINISHED, stored.TILES):
        assert "exported 0 " in pltd("export", *flags).stdout


def test_a_finished_sweep_keeps_its_rows_and_fits_nothing(folder, pltd):
    work = folder / "finished"
    rows, records = table(work / "results.csv"), contents(work / "jobs")
    done = pltd(*stored.FINISHED, stored.OPTIMIZERS[stored.FIRST])
    assert f"{len(rows)} jobs" in done.stderr
    assert contents(work / "jobs") == records
    now = table(work / "results.csv")
    assert [dict(list(row.items())[: len(rows[0])]) for row in now] == rows
    assert "rings, random 40 %" in (work / "report.html").read_text()


def test_a_half_finished_sweep_goes_on_from_its_checkpoint(folder, pltd):
    work = folder / "half_finished"
    records = contents(work / "jobs")
    [notes] = work.glob("checkpoints/*/*/notes/metadata")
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


def test_a_restored_tile_is_used_and_the_other_is_fitted(folder, pltd):
    [path] = folder.glob(".out.npy.tiles/*")
    with np.load(path) as tile:
        fields = dict(tile)
    np.savez(path, **fields | {"image": np.full_like(fields["image"], 123)})

    assert pltd(*stored.TILES).returncode == 0
    # The values pile up at these bounds, which the release let its fills pass.
    change = np.load("out.npy") - np.load("tiles_in_the_end.npy").clip(28, [227, 227, np.inf])
    gaps = np.isnan(np.load("damaged.npy"))
    np.testing.assert_allclose(np.load("out.npy")[:, :24][gaps[:, :24]], 123, atol=0.01)
    np.testing.assert_array_equal(change[~gaps], 0)
    np.testing.assert_allclose(change[:, 32:], 0, atol=0.5)
