"""A limit on the size of files stands in for a full disk."""

import contextlib
import errno
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from feature_export import __main__ as child
from feature_export import atomic, client
from feature_export.cache import FeatureCache, Request
from pltd_jax import Grid, run_sweep
from pltd_jax.restoring.store import RestoredTile, TileStore
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.sweep import table
from pltd_jax.sweep.folder import WorkFolder

resource = pytest.importorskip("resource")
REQUEST = Request("dinov2-small", 16, "source")


@contextlib.contextmanager
def full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # Python would cut its own files short
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_fails_cleanly(write, path, sizes, folder):
    before = contents(folder)
    for size in sizes:
        with pytest.raises(OSError) as caught, full_at(size):
            write()
        assert str(caught.value) == f"cannot write {path}: File too large."
        assert caught.value.errno == errno.EFBIG
        assert contents(folder) == before


def cuts(path):
    return 0, path.stat().st_size // 2, path.stat().st_size - 1


def write_pair(path, text):
    with atomic.drafted(path) as draft:
        for suffix in (".img", ".hdr", f".{text}"):
            draft.with_suffix(suffix).write_text(text)


@pytest.mark.parametrize("failing", ["fsync", "replace"])
@pytest.mark.parametrize("at_call", range(3))
def test_a_file_and_its_companions_change_together(failing, at_call, tmp_path, monkeypatch):
    write_pair(path := tmp_path / "a.img", "old")
    before, real = contents(tmp_path), getattr(os, failing)
    calls = iter(range(-(failing == "replace"), 99))  # the older header steps aside first

    def fail_once(*arguments):
        if next(calls) == at_call:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, failing, fail_once)
    with pytest.raises(atomic.WriteError, match=r"a\.img: No space left on device\.$"):
        write_pair(path, "new")
    assert contents(tmp_path) == before
    write_pair(path, "new")
    assert [each.read_text() for each in sorted(tmp_path.iterdir())] == [*["new"] * 3, "old"]


def test_cached_tokens(tmp_path):
    cache, tokens = FeatureCache(tmp_path), np.ones((3, 3, 200), np.float32)
    cache.store(REQUEST, tokens)
    path = cache.path(REQUEST)
    assert_fails_cleanly(lambda: cache.store(REQUEST, 2 * tokens), path, cuts(path), tmp_path)


def test_the_export_does_not_blame_the_input(tmp_path, monkeypatch, capsys):
    def export(work, cache):
        for guide in work:  # as the real one does; the limit below holds for the whole process
            child._wait_for(guide, os.getppid())
        with full_at(200):
            cache.store(REQUEST, np.ones((3, 3, 200), np.float32))

    def run_here(manifest, cache):
        for name, value in ("MANIFEST", manifest), ("CACHE_DIR", tmp_path), ("BACKBONE", "any"):
            monkeypatch.setattr(child, name, SimpleNamespace(value=value))
        return child.main(["feature_export"]), capsys.readouterr().err.splitlines()

    monkeypatch.setattr(child, "export", export)
    monkeypatch.setattr(client, "_child", run_here)
    guides = [client.Guide(REQUEST, lambda: np.zeros((8, 8, 3), np.float32))]
    with pytest.raises(OSError, match=r"^cannot write .*0\.npy: File too large"), full_at(895):
        client.export_missing(guides, FeatureCache(tmp_path))
    with pytest.raises(OSError, match=r"export failed: cannot write .*source-16\.npy: File too"):
        client.export_missing(guides, FeatureCache(tmp_path))
    assert not any(contents(tmp_path).values())


def test_a_stored_tile(tmp_path):
    store, tile = TileStore(tmp_path), RestoredTile(np.ones((40, 40)), np.zeros(3, "f4"), 1, 1.0)
    store["key"] = tile
    [path] = tmp_path.iterdir()
    assert_fails_cleanly(lambda: store.__setitem__("key", tile), path, cuts(path), tmp_path)


def test_a_checkpoint(tmp_path, caplog):
    state = {"a": np.random.default_rng(0).random(2000)}
    run = SimpleNamespace(step=10, looks=[], finished=False, snapshot=lambda: state)
    checkpoint = Checkpoints(tmp_path, seconds=0).of(["job"], 1)
    checkpoint.attach(run, "")
    checkpoint.save_if_due()
    [path], run.step = tmp_path.glob("*/run0"), 20
    assert_fails_cleanly(checkpoint.save_if_due, path, [100, 8000], tmp_path)
    assert [each.name for each in path.iterdir()] == ["10"]
    assert not caplog.records


@pytest.fixture
def swept(photo, tmp_path, no_reports):
    [row] = run_sweep(Grid(images={"a": photo}, sampling_rates=[0.5], methods=["linear"]), tmp_path)
    return WorkFolder(tmp_path), row["job"]


def test_a_record_and_the_table(swept, tmp_path):
    folder, job = swept
    record, arrays, rows = folder.record(job), folder.arrays(job), folder.rows()
    path = tmp_path / f"jobs/{job}.json"
    sizes = cuts(path.with_suffix(".npz"))
    assert_fails_cleanly(lambda: folder.save(job, record, arrays), path, sizes, tmp_path)
    path = tmp_path / "results.csv"
    assert_fails_cleanly(lambda: table.rewrite(folder, rows), path, cuts(path), tmp_path)
    lines, sizes = path.read_bytes().splitlines(keepends=True), [path.stat().st_size + 30]
    assert_fails_cleanly(lambda: table.append(folder, record), path, sizes, tmp_path)
    table.append(folder, record)
    assert path.read_bytes() == b"".join([*lines, lines[1]])


def test_the_command_ends_with_one_line(tmp_path, pltd):
    (tmp_path / "sweep.json").write_text('{"format": 2}')
    assert pltd("report", tmp_path).returncode == 0
    before, page = contents(tmp_path), Path(tmp_path, "report.html")
    with full_at(page.stat().st_size - 1):
        done = pltd("report", tmp_path)
    assert (done.returncode, done.stderr) == (1, f"pltd: cannot write {page}: File too large.\n")
    assert contents(tmp_path) == before
