"""Sweeps in real processes: killed, on several devices, and split between two."""

import atexit
import csv
import json
import multiprocessing
import os
import random
import re
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from etils import epath
from orbax.checkpoint import StandardCheckpointHandler

from feature_export.cache import cache_root
from pltd_jax import cli
from pltd_jax.run.cluster import gpu_share
from pltd_jax.sweep.folder import WorkFolder

JOBS = 12
GRID = """
--sampling_rates=0.2,0.4,0.6 --seeds=0,1,2,3 --optimizers=adam --steps=30 --set=latent=low_rank
--set=widths=4 --set=patch_rounds=0 --set=edge_weight=none --set=band_weight=none
--batch_size=2 --checkpoint_seconds=0 --noprogress
"""
SLOW_TO_IMPORT = ["pltd_jax.run.loop", "pltd_jax.sweep.report", "orbax.checkpoint"]
SLOW_TO_IMPORT += ["pltd_jax.cli.sweep", "skimage.metrics.simple_metrics", "scipy.sparse.linalg"]
SLOW_TO_IMPORT += ["pytest", "scipy.linalg", "scipy.ndimage", "matplotlib.figure"]
MINE = """
import jax.numpy as jnp, numpy as np, optax

GAIN = jnp.ones(())  # this starts XLA

def adam(rate):
    return optax.chain(optax.adam(rate), optax.scale(GAIN))

def mean(values, observed):
    return np.full_like(values, values[observed].mean())

def rows(shape, rate, rng):
    return np.broadcast_to(rng.random((shape[0], 1)) < rate, shape[:2])

def colours(filled, observed):
    return filled[::4, ::4]
"""


@pytest.fixture(scope="module")
def folder(photo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    np.save(folder / "photo.npy", photo[::2, ::2])
    (folder / "mine.py").write_text(MINE)
    (folder / "grid.flags").write_text("\n".join([f"--images={folder}/photo.npy", *GRID.split()]))
    return folder


def arguments(folder, workdir):
    return ["sweep", f"--flagfile={folder}/grid.flags", f"--workdir={workdir}"]


@pytest.fixture(scope="module")
def start(folder):
    started = []

    def sweep(workdir, *flags, **environment):
        command = [sys.executable, "-m", "pltd_jax", *arguments(folder, workdir), *flags]
        # Without the tests' own cache of compiled code, so that the command's is used.
        inherited = {
            key: value for key, value in os.environ.items() if not re.match("JAX_.*CACHE", key)
        }
        options = {"cwd": folder, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=inherited | environment, **options))
        return started[-1]

    yield sweep
    for process in started:
        process.kill()


def command_in_a_fork(folder, words, remarks):
    os.chdir(folder)
    os.dup2(os.open(remarks, os.O_WRONLY | os.O_CREAT), 2)
    status = cli.main(words)
    atexit._run_exitfuncs()  # where JAX leaves its cluster
    sys.exit(status)


@pytest.fixture
def fork(folder, tmp_path_factory):
    """Like `start`, from a process that has done the imports."""
    forks, started = multiprocessing.get_context("forkserver"), []
    forks.set_forkserver_preload(SLOW_TO_IMPORT)

    def sweep(workdir, *flags):
        words, remarks = [*arguments(folder, workdir), *flags], tmp_path_factory.mktemp("f") / "err"
        started.append(
            process := forks.Process(target=command_in_a_fork, args=[folder, words, remarks])
        )
        process.start()
        process.remarks = remarks
        return process

    yield sweep
    for process in started:
        process.kill()


def status(process):
    process.join(300)
    return process.exitcode


@pytest.fixture(scope="module")
def undisturbed(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert start(folder).wait(300) == 0
    assert len(scores(folder)) == JOBS
    return scores(folder)


def scores(folder):
    lines = csv.DictReader((folder / "results.csv").read_text().splitlines())
    rows = WorkFolder(folder).rows()
    assert [line["job"] for line in lines] == [row["job"] for row in rows]
    return {row["job"]: row["psnr"] for row in rows}


def test_a_second_run_of_the_same_shapes_compiles_nothing(start, undisturbed, tmp_path):
    def compiled():
        return set(cache_root(None).glob("compiled-*/*-cache"))

    before = compiled()
    assert (
        start(tmp_path, "--seeds=7,8", "--learning_rates=0.02", "--sampling_rates=0.3").wait(300)
        == 0
    )
    assert before
    assert compiled() == before


def test_ten_kills_change_no_row(fork, undisturbed, tmp_path):
    chance, kept = random.Random(0), {}

    def progress():
        return {*tmp_path.glob("jobs/*.json"), *tmp_path.glob("checkpoints/*/run0/[0-9]*0")}

    for _ in range(10):
        earlier = progress()
        process = fork(tmp_path)
        while progress() <= earlier and process.is_alive():
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.04))
        process.kill()
        assert status(process) == -signal.SIGKILL
        kept = {path: path.read_bytes() for path in tmp_path.glob("jobs/*.json")} | kept
    assert 0 < len(kept) < JOBS
    assert status(fork(tmp_path)) == 0
    assert scores(tmp_path) == undisturbed
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_several_devices_and_optimized_code_give_the_same_rows(start, undisturbed, tmp_path):
    assert start(tmp_path, "--batch_size=5", JAX_NUM_CPU_DEVICES="3", XLA_FLAGS="").wait(300) == 0
    assert scores(tmp_path) == pytest.approx(undisturbed, abs=0.05)


def coordinator():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def pair(fork, folder, *flags, second=()):
    flags = f"--coordinator={coordinator()}", "--processes=2", *flags
    return [fork(folder, *flags, f"--process_id={me}", *second * me) for me in (0, 1)]


def test_two_processes_split_one_sweep(fork, undisturbed, tmp_path):
    assert [status(process) for process in pair(fork, tmp_path)] == [0, 0]
    assert scores(tmp_path) == pytest.approx(undisturbed, abs=0.05)


def test_a_killed_second_process_leaves_a_whole_checkpoint(fork, tmp_path):
    flags = "--sampling_rates=0.4", "--seeds=0,1", "--steps=1000000", "--checkpoint_seconds=0.2"

    def steps():
        return [path for path in tmp_path.glob("checkpoints/*/run0/*") if path.name.isdecimal()]

    first, second = pair(fork, tmp_path, *flags)
    while len({path.parent for path in steps()}) < 2 and second.is_alive():
        time.sleep(0.01)
    for process in second, first:
        process.kill()
        process.join()
    latest = {path.parent: path for path in sorted(steps(), key=lambda path: int(path.name))}
    assert len(latest) == 2
    for path in latest.values():
        assert StandardCheckpointHandler().restore(epath.Path(path / "state"))["clock"][0] == int(
            path.name
        )
        assert "notes" in json.loads((path / "notes/metadata").read_text())


def test_two_processes_take_a_users_own_code(fork, tmp_path):
    own = "--optimizers=mine:adam", "--methods=pltd,mine:mean", "--patterns=mine:rows"
    features = "--backbones=mine:colours", "--set=latent=both"
    processes = pair(fork, tmp_path, *own, *features, "--sampling_rates=0.5", "--seeds=0,1")
    assert [status(process) for process in processes] == [0, 0]
    rows = WorkFolder(tmp_path).rows()
    made = [(row["pattern"], row["method"], row["optimizer"], row["backbone"]) for row in rows]
    assert made[1:3] == [
        ("mine:rows", "mine:mean", None, None),
        ("mine:rows", "pltd", "mine:adam", "mine:colours"),
    ]
    assert rows[2]["psnr"] > rows[0]["psnr"] + 3


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--sampling_rates=7", "sampling rate 7"),
        ("--images=absent.npy", "absent.npy"),
        ("--seeds=9", "differ in their flags"),
    ],
)
def test_bad_input_in_one_process_stops_both_with_its_cause(fork, tmp_path, flag, cause):
    for process in pair(fork, tmp_path, "--methods=pltd", second=(flag,)):
        assert status(process) == 2
        assert cause in process.remarks.read_text()
    assert not list(tmp_path.iterdir())


def test_sigterm_stops_a_process(fork, undisturbed, tmp_path):
    first, second = pair(fork, tmp_path, "--steps=1000000", "--checkpoint_seconds=1000")
    while not (tmp_path / "results.csv").exists() and first.is_alive():
        time.sleep(0.05)
    second.terminate()
    assert status(second) == -signal.SIGTERM
    first.kill()


def test_a_grid_with_an_own_optimizer_leaves_xla_for_the_cluster_to_start():
    script = """if True:
        import jax, optax, pltd_jax
        pltd_jax.Grid(images=["a"], sampling_rates=[0.1], optimizers=[optax.rmsprop, optax.lion(1)])
        assert not jax._src.xla_bridge.backends_are_initialized()"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        ("0123", ["0,2", "1,3"]),
        ("567", ["5", "6", "7"]),
        ("0", ["0", "0"]),
        ("01", [None]),
        ("", [None] * 2),
    ],
)
def test_the_processes_of_one_host_split_its_gpus(gpus, expected):
    shares = [gpu_share(list(gpus), rank, len(expected)) for rank in range(len(expected))]
    assert [share.get("CUDA_VISIBLE_DEVICES") for share in shares] == expected
    assert ("XLA_PYTHON_CLIENT_PREALLOCATE" in shares[0]) == (gpus == "0")
