"""The commands behind the stored fixtures, and the script that had release 810cf8b run them.

    PYTHONPATH=CHECKOUT_OF_810cf8b:tests python tests/released/stored.py

The picture is drawn here, and the features are those of a tiny model with random weights.
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).resolve().parent / "810cf8b"
SMALL = ["--set=widths=4", "--set=rank=4", "--steps=30", "--cache_dir=cache", "--noprogress"]
CASES = ["sweep", "--images=rings.npy", "--sampling_rates=0.4", *SMALL]
FINISHED = [
    *CASES,
    *("--methods=linear,pltd,tnn", "--presets=fast,best", "--workdir=finished"),
    "--optimizers=muon,adamw,sgd,lion,lbfgs,optax:rmsprop",
]
HALF_FINISHED = [
    *CASES,
    *("--optimizers=adam", "--seeds=0,1,2,3", "--batch_size=2", "--workdir=half_finished"),
]
TILES = ["restore", "damaged.npy", "--output=out.npy", "--tile_size=32", *SMALL]


def rings(width):
    rows, columns, bands = np.ogrid[:20, :width, :3]
    return (128 + 100 * np.cos(np.hypot(rows - 6, columns - 9) / 3 + bands / 2)).astype(np.uint8)


def write_inputs(folder):
    np.save(folder / "rings.npy", rings(24))
    hidden = np.random.default_rng(0).random((20, 56, 3)) < 0.5
    np.save(folder / "damaged.npy", np.where(hidden, np.nan, rings(56)).astype(np.float32))


def main():
    from conftest import save_tiny_backbones
    from pltd_jax.fitting.loop import BatchedRun

    from feature_export import backbones
    from feature_export.cache import FeatureCache
    from pltd_jax import cli

    def interrupted(command, after):
        calls, advance = iter(range(after)), BatchedRun.advance

        def until_stopped(run):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            advance(run)

        BatchedRun.advance = until_stopped
        assert cli.main(command) == 130
        BatchedRun.advance = advance

    os.chdir(work := Path(tempfile.mkdtemp()))
    write_inputs(work)
    save_tiny_backbones(work)
    for command, *flags in (FINISHED, HALF_FINISHED, TILES):
        tiny = "--backbones=vit" if command == "sweep" else "--backbone=vit"
        assert cli.main(["export", *flags, tiny]) == 0
    # The tiny model stands in under the default's name, so that no path is stored.
    shutil.rmtree("cache/features/v1/names")
    FeatureCache("cache").remember(backbones.DEFAULT, backbones.locate("vit").revision())

    assert cli.main(FINISHED) == 0
    interrupted([*HALF_FINISHED, "--checkpoint_seconds=0"], after=5)
    interrupted([*TILES, "--batch_size=1"], after=3)
    for name in ("cache/features", "finished", "half_finished", ".out.npy.tiles"):
        derived = shutil.ignore_patterns("report.html", "sweep.lock")
        shutil.copytree(name, FIXTURES / name, ignore=derived)
    for marker in FIXTURES.rglob("commit_success.txt"):
        marker.write_text("")  # Orbax notes the absolute path in it

    assert cli.main(HALF_FINISHED) == cli.main(TILES) == 0
    shutil.copy("half_finished/results.csv", FIXTURES / "half_finished_in_the_end.csv")
    shutil.copy("out.npy", FIXTURES / "tiles_in_the_end.npy")


if __name__ == "__main__":
    main()
