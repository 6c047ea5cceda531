"""The commands behind the stored fixtures, and the script that had each release run them.

    PYTHONPATH=CHECKOUT_OF_RELEASE:tests python tests/released/stored.py RELEASE

The picture is drawn here, and the features are those of a tiny model with random weights.
"""

import os
import pkgutil
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

FIRST, SECOND = (Path(__file__).resolve().parent / name for name in ("810cf8b", "2cb8a63"))
SMALL = ["--set=widths=4", "--set=rank=4", "--steps=30", "--cache_dir=cache", "--noprogress"]
CASES = ["sweep", "--images=rings.npy", "--sampling_rates=0.4", *SMALL]
FINISHED = [*CASES, "--methods=linear,pltd,tnn", "--presets=fast,best", "--workdir=finished"]
OPTIMIZERS = {
    FIRST: "--optimizers=muon,adamw,sgd,lion,lbfgs,optax:rmsprop",
    SECOND: "--optimizers=muon,optax:rmsprop",
}
HALF_FINISHED = [
    *CASES,
    *("--optimizers=adam", "--seeds=0,1,2,3", "--batch_size=2", "--workdir=half_finished"),
]
TILES = ["restore", "damaged.npy", "--output=out.npy", "--tile_size=32", *SMALL]
# Only the second release had kriging.
HOLES = [*CASES[:3], "--patterns=holes", "--methods=kriging,gaussian", "--workdir=holes"]
KRIGED_TILES = ["restore", "clouded.npy", "--output=clear.npy", "--tile_size=32", "--noprogress"]


def rings(width):
    rows, columns, bands = np.ogrid[:20, :width, :3]
    return (128 + 100 * np.cos(np.hypot(rows - 6, columns - 9) / 3 + bands / 2)).astype(np.uint8)


def write_inputs(folder):
    np.save(folder / "rings.npy", rings(24))
    hidden = np.random.default_rng(0).random((20, 56, 3)) < 0.5
    np.save(folder / "damaged.npy", np.where(hidden, np.nan, rings(56)).astype(np.float32))
    clouded = rings(56).astype(np.float32)
    clouded[4:10, 8:14] = clouded[9:15, 40:48] = np.nan
    np.save(folder / "clouded.npy", clouded)


def interrupted(command, method, after):
    """Presses Ctrl-C once `method`, as `module:Class.name`, has been called so many times."""
    from pltd_jax import cli

    owner, name = method.rsplit(".", 1)
    calls, original = iter(range(after)), pkgutil.resolve_name(method)

    def until_stopped(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return original(*arguments)

    setattr(pkgutil.resolve_name(owner), name, until_stopped)
    assert cli.main(command) == 130
    setattr(pkgutil.resolve_name(owner), name, original)


def export_features(work):
    from conftest import save_tiny_backbones

    from feature_export import backbones
    from feature_export.cache import FeatureCache
    from pltd_jax import cli

    save_tiny_backbones(work)
    for command, *flags in (FINISHED, HALF_FINISHED, TILES):
        tiny = "--backbones=vit" if command == "sweep" else "--backbone=vit"
        assert cli.main(["export", *flags, tiny]) == 0
    # The tiny model stands in under the default's name, so that no path is stored.
    shutil.rmtree("cache/features/v1/names")
    FeatureCache("cache").remember(backbones.DEFAULT, backbones.locate("vit").revision())


def main(release):
    from pltd_jax import cli

    os.chdir(work := Path(tempfile.mkdtemp()))
    write_inputs(work)
    kept = ["finished", "half_finished", ".out.npy.tiles"]
    if release == FIRST:
        export_features(work)
        kept += ["cache/features"]
        advance = "pltd_jax.fitting.loop:BatchedRun.advance"
    else:
        shutil.copytree(FIRST / "cache", "cache")  # the format is the same
        assert cli.main(HOLES) == 0
        for_tiles = [*KRIGED_TILES, "--cache_dir=cache", "--method=kriging"]
        interrupted(for_tiles, "pltd_jax.stages.kriging:Krige.apply", after=1)
        kept += ["holes", ".clear.npy.tiles"]
        advance = "pltd_jax.run.loop:BatchedRun.advance"
    assert cli.main([*FINISHED, OPTIMIZERS[release]]) == 0
    interrupted([*HALF_FINISHED, "--checkpoint_seconds=0"], advance, after=5)
    interrupted([*TILES, "--batch_size=1"], advance, after=3)
    for name in kept:
        derived = shutil.ignore_patterns("report.html", "sweep.lock")
        shutil.copytree(name, release / name, ignore=derived)
    for marker in release.rglob("commit_success.txt"):
        marker.write_text("")  # Orbax notes the absolute path in it

    assert cli.main(HALF_FINISHED) == cli.main(TILES) == 0
    shutil.copy("half_finished/results.csv", release / "half_finished_in_the_end.csv")
    shutil.copy("out.npy", release / "tiles_in_the_end.npy")


if __name__ == "__main__":
    main(FIRST.with_name(sys.argv[1]))
