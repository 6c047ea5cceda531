"""Tiles on a Dask cluster, and the loading of tiles ahead."""

import socket
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster

from pltd_jax import InputError, restore, restore_file, restore_xarray
from pltd_jax.restoring import repair
from pltd_jax.restoring.running import in_words
from pltd_jax.run import remote

OPTIONS = {"method": "gaussian", "tile_size": 32}
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "worker_dashboard_address": "127.0.0.1:0",
}


@pytest.fixture
def striped(tmp_path, photo):
    """Sixteen tiles."""
    scene = np.kron(photo, np.ones((3, 2, 1), np.float32))[:, [*range(80), *range(16)]]
    scene[4::9] = np.nan
    np.save(tmp_path / "in.npy", scene)
    return scene


def test_a_killed_worker_and_a_stopped_client_lose_nothing(striped, tmp_path, monkeypatch, pltd):
    stored, sent, record, send = [], [], repair.Repair.record, remote._send

    def eventful(self, job, result):
        record(self, job, result)
        stored.append(job.key)
        in_flight.append(len(set(sent)) - len(stored))
        if len(stored) == 3:
            psutil.Process(workers[0].pid).kill()
        if len(stored) == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(repair.Repair, "record", eventful)
    monkeypatch.setattr(remote, "_send", lambda *a: sent.append(a[1][0].key) or send(*a))
    paths, in_flight = (tmp_path / "in.npy", tmp_path / "out.npy"), []
    scheduler = {"dashboard_address": "127.0.0.1:0"}  # where it serves its health
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **LOOPBACK
        ) as c,
        Client(c, set_as_default=False) as client,
    ):
        workers = list(c.workers.values())
        flags = "--method=gaussian", "--tile_size=32", f"--scheduler={c.scheduler_address}"
        assert pltd("restore", paths[0], f"--output={paths[1]}", *flags).returncode == 130
        assert restore_file(*paths, scheduler=client, **OPTIONS).status == "ok"
        assert (len(stored), len(set(stored)), max(in_flight)) == (16, 16, 3)
        with pytest.raises(InputError, match="must return floats"):
            restore_file(*paths, scheduler=client, method=lambda values, observed: observed)
        lazy = xr.DataArray(striped, dims=("y", "x", "band")).chunk(50)
        # Nothing but the result's graph refers to the persisted chunks.
        kept = restore_xarray(lazy.copy(data=client.persist(lazy.data + 0)), **OPTIONS)
        kept = client.compute(kept.data)
        lazy, kept = restore_xarray(lazy, **OPTIONS).compute(scheduler=client), kept.result()
    monkeypatch.undo()
    expected = restore(striped, **OPTIONS).image
    assert np.array_equal(np.load(paths[1]), expected)
    assert np.array_equal(lazy, expected)
    assert np.array_equal(kept, expected)


def test_no_scheduler_and_no_dask_are_one_line_each(striped, tmp_path, monkeypatch, pltd):
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        command = "restore", tmp_path / "in.npy", f"--output={tmp_path}/out.npy"
        unanswered = pltd(*command, f"--scheduler={address}")
        monkeypatch.setitem(sys.modules, "distributed", None)
        missing = pltd(*command, f"--scheduler={address}")
    for run, cause in (unanswered, f"answers at {address}"), (missing, "pltd-jax[dask]"):
        assert (run.returncode, run.stderr.count("\n")) == (2, 1)
        assert cause in run.stderr


def test_the_default_imports_no_dask(tmp_path):
    np.save(tmp_path / "in.npy", [[1, 2], [3, np.nan]])
    (tmp_path / "own.py").write_text("def f(values, observed): return values")
    script = """if True:
        import sys, pltd_jax.cli
        assert pltd_jax.cli.main(["restore", "in.npy", "--output=out.npy", "--method=own:f"]) == 0
        assert not {"dask", "distributed"} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_one_tile_is_loaded_ahead_in_another_thread(striped, monkeypatch):
    events, load = [], repair.observation_of

    def loading(*arguments):
        if threading.current_thread() is not threading.main_thread():
            events.append("load")
        return load(*arguments)

    record = repair.Repair.record
    monkeypatch.setattr(repair, "observation_of", loading)
    monkeypatch.setattr(repair.Repair, "record", lambda *a: events.append("done") or record(*a))
    restore(striped[:32, :80], method="linear", tile_size=32)
    assert events == ["load", "load", "done", "load", "done", "done"]


def test_a_trial_is_told_in_words():
    told = in_words("pltd", {"local_share": 0.4, "fit_share": 0.0, "rounds": [[{}], [{}]]})
    assert told.endswith(
        "it uses kriging, local kriging (40% of the blend), 2 rounds of patches. "
        "Left out: the pltd fit."
    )
    assert in_words("tnn", {"rounds": []}).endswith("it uses tnn. Left out: patches.")
