import dataclasses
import functools
import gc
import json
import multiprocessing
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

# Five times as fast to compile, and slower to run.
QUICK_TO_COMPILE = [
    "--xla_backend_optimization_level=0",
    "--xla_cpu_max_isa=SSE4_2",  # at level 0, LLVM's code for AVX gives NaN in DTR
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_use_fusion_emitters=false",
    "--xla_cpu_parallel_codegen_split_count=1",
]


def pytest_configure(config):
    """Compiling is most of the tests' time, so all their processes share what any has compiled."""
    gc.set_threshold(100_000)  # tracing makes many objects, and few cycles
    if not hasattr(config, "workerinput"):
        folder = tempfile.mkdtemp(prefix="pltd-compiled-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        os.environ.update(
            JAX_COMPILATION_CACHE_DIR=folder,
            JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.1",
            JAX_COMPILATION_CACHE_MAX_SIZE=str(2**32),  # with a limit, entries are written locked
            JAX_TRACEBACK_IN_LOCATIONS_LIMIT="0",  # pytest's deep stacks slow each lowering
            XLA_FLAGS=" ".join(QUICK_TO_COMPILE),
            OPENBLAS_NUM_THREADS="1",  # each worker has one core
            NPROC="1",  # the same for XLA
        )


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers end together."""
    longest = {"test_processes", "test_best", "test_recipes", "test_manual", "test_traced"}
    longest |= {"test_invariants", "test_export", "test_patches", "test_api", "test_scores"}
    longest |= {"test_series", "test_missed_clouds", "test_comparisons", "test_accelerators"}
    items.sort(key=lambda item: item.path.stem not in longest)


def save_tiny_backbones(folder):
    import torch
    import transformers as t

    torch.manual_seed(0)
    vit = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    for name, config in {
        "vit": t.DINOv3ViTConfig(**vit, intermediate_size=64, num_register_tokens=4),
        "convnext": t.DINOv3ConvNextConfig(hidden_sizes=[8, 8, 16, 16], depths=[1, 1, 1, 1]),
        "dinov2": t.Dinov2Config(**vit, patch_size=14, image_size=56),
    }.items():
        model = t.AutoModel.from_config(config)
        for tensor in model.encoder.parameters() if name == "dinov2" else ():
            tensor.data += 0.2 * torch.randn_like(tensor)  # or biases and scales would be idle
        model.save_pretrained(folder / name)


def export_manifest(manifest, cache):
    from feature_export.__main__ import Request, export

    work = json.loads(manifest.read_text())
    export({Path(path): Request(**fields) for path, fields in work.items()}, cache)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test touches the user's cache or the network."""
    folder = tmp_path_factory.mktemp("cache")
    os.environ.update(XDG_CACHE_HOME=str(folder), HF_HOME=str(folder / "hub"), HF_HUB_OFFLINE="1")


@pytest.fixture(scope="session")
def torch_child(private_cache):
    """So that this process never has torch."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        yield child


@pytest.fixture(scope="session")
def tiny_backbones(torch_child, tmp_path_factory):
    """Folders of random-weight models."""
    folder = tmp_path_factory.mktemp("backbones")
    torch_child.submit(save_tiny_backbones, folder).result()
    return folder


@pytest.fixture(scope="module")
def warm_exports(torch_child):
    """For modules with many exports, where a new child for each would spend minutes on imports."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "feature_export.client._run_child",
            lambda *arguments: torch_child.submit(export_manifest, *arguments).result(),
        )
        yield


@pytest.fixture(scope="session")
def backbone(tiny_backbones):
    return str(tiny_backbones / "vit")


@pytest.fixture(scope="session")
def photo():
    """32 x 40 x 3, uint8."""
    from skimage import data

    image = np.ascontiguousarray(data.astronaut()[60:188:4, 150:310:4])
    image.flags.writeable = False
    return image


@pytest.fixture
def pltd(capsys, monkeypatch):
    """Runs the command in this process, and returns its status, output and remarks."""
    from pltd_jax import cli

    monkeypatch.setattr("pltd_jax.cli.parsing.tune_process", lambda: None)

    def run(*arguments):
        status = cli.main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture
def interrupt(monkeypatch):
    """Presses Ctrl-C at one call of the fitting loop, and lists each call's first step."""
    from pltd_jax.run.loop import BatchedRun

    def install(at_call=None):
        starts, advance = [], BatchedRun.advance

        def interrupted_once(run):
            starts.append(run.step)
            if len(starts) == at_call:
                raise KeyboardInterrupt
            return advance(run)

        monkeypatch.setattr(BatchedRun, "advance", interrupted_once)
        return starts

    return install


@pytest.fixture
def lighten(monkeypatch):
    """Makes `fast` a model that compiles at once, for tests of what lies round it."""
    from pltd_jax.methods import pltd

    adam = pltd.OPTIMIZERS["adam"]
    light = {"widths": (4,), "edge_weight": None, "band_weight": None, "optimizer": adam}

    def install(**more):
        def lighter(usual):
            return lambda *given, **named: dataclasses.replace(
                usual(*given, **named), **light | more
            )

        for owner, name in (pltd, "fast"), (pltd.Pltd, "after_kriging"):
            monkeypatch.setattr(owner, name, lighter(getattr(owner, name)))

    return install


@pytest.fixture(scope="module")
def near_patches():
    """A search of a tenth of the patches, for modules that test what lies round that stage."""
    from pltd_jax import core
    from pltd_jax.core.patches.styles import Style

    near = Style(neighbours=48, region=24, scales=(1,), poses=1, bins=96)
    with pytest.MonkeyPatch.context() as patch:
        refine = functools.partial(core.refine, style=near)
        for module in core, core.completion:
            patch.setattr(module, "refine", refine)
        patch.setattr("pltd_jax.recipes.patches.ENTRY_STEP", 48)  # fewer programs
        yield


@pytest.fixture(scope="module")
def blur_for_patches():
    """A stand-in that needs no compiling, for modules that ask only that every stage is reached."""
    from scipy import ndimage

    def apply(stage, task, estimate):
        yield from ()
        seen, blurred = task.observation, ndimage.gaussian_filter(estimate.cube, (0.5, 0.5, 0))
        cube = np.where(seen.observed, seen.values, blurred)
        return estimate._replace(cube=cube, rounds=estimate.rounds + stage.rounds)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pltd_jax.recipes.patches.Patches.apply", apply)
        yield


@pytest.fixture(scope="module")
def idle_blocks():
    """Likewise for local kriging, and the spectrum is learned in one round."""
    from pltd_jax.core import kriging

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kriging.local, "learned", lambda *_: kriging.blocks.first_weights())
        patch.setattr(kriging.local, "refilled", lambda blocks, filled, *_: filled)
        patch.setattr(kriging, "ROUNDS", 1)
        patch.setattr(kriging, "LAST_ROUNDS", 0)
        yield


@pytest.fixture(scope="module")
def small_blocks():
    """Local kriging from few neighbours, and learned briefly."""
    sizes = {"NEIGHBOURS": 48, "BATCH": 3, "TAUGHT": 16, "STEPS": 20}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pltd_jax.core.kriging.blocks.NEIGHBOURS", sizes["NEIGHBOURS"])
        for name, value in sizes.items():
            patch.setattr(f"pltd_jax.core.kriging.local.{name}", value)
        yield


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("pltd_jax.sweep.report.write_report", lambda folder: None)
