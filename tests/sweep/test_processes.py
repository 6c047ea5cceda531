"""Sweeps in real processes: killed, on several devices, and split between two."""

import os
import random
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from feature_export.cache import cache_root
from pltd_jax.sweep.folder import WorkFolder

JOBS = 12


@pytest.fixture(scope="module")
def start(photo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    np.save(folder / "photo.npy", photo)
    grid = [
        *(f"--images={folder}/photo.npy", "--sampling_rates=0.2,0.4,0.6", "--seeds=0,1,2,3"),
        *("--set=latent=low_rank", "--set=widths=8", "--optimizers=adam", "--steps=30"),
        *("--batch_size=2", "--checkpoint_seconds=0", "--noprogress"),
    ]
    started = []

    def sweep(workdir, *flags, **environment):
        command = [sys.executable, "-m", "pltd_jax", "sweep", *grid, f"--workdir={workdir}", *flags]
        started.append(subprocess.Popen(command, env=os.environ | environment))
        return started[-1]

    yield sweep
    for process in started:
        process.kill()


@pytest.fixture(scope="module")
def undisturbed(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert start(folder).wait(300) == 0
    assert len(scores(folder)) == JOBS
    return scores(folder)


def scores(folder):
    lines = (folder / "results.csv").read_text().splitlines()[1:]
    rows = WorkFolder(folder).rows()
    assert [line.rpartition(",")[2] for line in lines] == [row["job"] for row in rows]
    return {row["job"]: row["psnr"] for row in rows}


def test_a_second_run_of_the_same_shapes_compiles_nothing(start, undisturbed, tmp_path):
    def compiled():
        return set(cache_root(None).glob("compiled-*/*-cache"))

    before = compiled()
    assert start(tmp_path, "--seeds=7,8", "--learning_rates=0.02").wait(300) == 0
    assert before
    assert compiled() == before


def test_ten_kills_change_no_row(start, undisturbed, tmp_path):
    chance, kept = random.Random(0), {}

    def progress():
        return {*tmp_path.glob("jobs/*.json"), *tmp_path.glob("checkpoints/*/[0-9]*0")}

    for _ in range(10):
        earlier, process = progress(), start(tmp_path)
        while progress() <= earlier and process.poll() is None:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.04))
        process.kill()
        process.wait()
        kept = {path: path.read_bytes() for path in tmp_path.glob("jobs/*.json")} | kept
    assert 0 < len(kept) < JOBS
    assert start(tmp_path).wait(300) == 0
    assert scores(tmp_path) == undisturbed
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_several_devices_give_the_same_rows(start, undisturbed, tmp_path):
    assert start(tmp_path, "--batch_size=5", JAX_NUM_CPU_DEVICES="3").wait(300) == 0
    assert scores(tmp_path) == pytest.approx(undisturbed, abs=0.05)


def test_two_processes_split_one_sweep(start, undisturbed, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        coordinator = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"
    pair = [start(tmp_path, coordinator, "--processes=2", f"--process_id={me}") for me in (0, 1)]
    assert [process.wait(300) for process in pair] == [0, 0]
    assert scores(tmp_path) == pytest.approx(undisturbed, abs=0.05)
