"""Caches the patch tokens of guide images, and prints where each went.

usage: python -m feature_export GUIDE... [--backbone=NAME|FOLDER] [--stride=16] [--cache_dir=DIR]

A guide is a PNG or NPY, grey or of three bands: integers, or floats from 0 to 1.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import imagecodecs
import numpy as np
from absl import app, flags
from jaxtyping import Float32

from feature_export import backbones, process
from feature_export.cache import FeatureCache, Request, digest
from feature_export.client import REMARK

BACKBONE = flags.DEFINE_string("backbone", backbones.DEFAULT, "A published name, or a folder.")
STRIDE = flags.DEFINE_integer("stride", 16, "Pixels per token.", lower_bound=1)
CACHE_DIR = flags.DEFINE_string("cache_dir", None, "Default: the user's cache folder.")
MANIFEST = flags.DEFINE_string("manifest", None, "JSON of guide path to request; pltd writes it.")


def read_guide(path: Path) -> Float32[np.ndarray, "height width 3"]:
    try:
        image = (
            np.load(path) if path.suffix == ".npy" else imagecodecs.png_decode(path.read_bytes())
        )
        peak = np.iinfo(image.dtype).max if image.dtype.kind in "iu" else 1
        guide = np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)) / peak
    except (OSError, ValueError, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is not a grey or three-band PNG or NPY: {error}") from error
    if not ((guide >= 0) & (guide <= 1)).all():
        raise ValueError(f"{path} has NaN or values outside 0 to 1; fill and scale it first.")
    return guide.astype(np.float32)


def export(work: dict[Path, Request], cache: FeatureCache) -> None:
    """Stores the tokens of every guide, loading each backbone once."""
    parent = os.getppid()
    # Located before torch loads, so that a refusal is quick.
    names = sorted({request.backbone for request in work.values()})
    weights = {name: backbones.locate(name) for name in names}
    for name in names:
        with process.never_collected():
            from feature_export.extract import Extractor

            extractor = Extractor(weights[name])
        cache.remember(name, weights[name].revision())
        for path, request in work.items():
            if request.backbone == name:
                _wait_for(path, parent)
                cache.store(request, extractor.tokens(read_guide(path), request.stride))


def _wait_for(guide: Path, parent: int) -> None:
    """The client may still be drawing it. If that fails, its folder goes."""
    while not guide.exists() and guide.parent.exists() and os.getppid() == parent:
        time.sleep(0.02)


def requests(guides: Iterable[Path]) -> Iterator[tuple[Path, Request]]:
    if MANIFEST.value:
        for path, fields in json.loads(Path(MANIFEST.value).read_bytes()).items():
            yield Path(path), Request(**fields)
    backbone = backbones.canonical_name(BACKBONE.value)
    for path in guides:
        yield path, Request(backbone, STRIDE.value, digest(read_guide(path)))


def main(argv: Sequence[str]) -> int:
    if len(argv) < 2 and not MANIFEST.value:
        raise app.UsageError("give at least one guide.", exitcode=2)
    cache = FeatureCache(CACHE_DIR.value)
    try:
        work = dict(requests(map(Path, argv[1:])))
        misses = {path: request for path, request in work.items() if cache.load(request) is None}
        if misses:
            export(misses, cache)
    except (backbones.BackboneError, ValueError, OSError) as error:
        print(error, file=sys.stderr)
        return 1 if isinstance(error, OSError) else 2
    for request in work.values():
        print(cache.path(request))
    return 0


if __name__ == "__main__":
    process.hide_unused_packages()
    remarks, log = logging.StreamHandler(), logging.getLogger("feature_export")
    remarks.setFormatter(logging.Formatter(f"{REMARK}%(message)s"))
    log.handlers, log.propagate = [remarks], False
    app.run(lambda arguments: process.leave(main(arguments)))
