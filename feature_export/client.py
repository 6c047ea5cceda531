"""Looks tokens up in the feature cache, and hands all misses to one child process.

A child, because torch and JAX fight over GPU libraries and memory in one process.
"""

import dataclasses
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from feature_export import backbones
from feature_export.cache import FeatureCache, Request, Tokens


class Guide(NamedTuple):
    """A token grid that a job needs. Its picture is drawn only on a miss."""

    request: Request
    draw: Callable[[], Float32[np.ndarray, "height width 3"]]


def check_backbone(name: str, cache: FeatureCache) -> None:
    """Refuses a canonical name that is not published, a model's folder, or known to the cache."""
    if name not in backbones.HUB_IDS and cache.revision(name) is None:
        raise backbones.unknown(name)


def export_missing(guides: Iterable[Guide], cache: FeatureCache) -> int:
    """Fills the cache for these guides, and returns how many it lacked."""
    with tempfile.TemporaryDirectory(prefix="pltd-guides-") as folder:
        misses: dict[Request, Path] = {}
        for request, draw in guides:
            check_backbone(request.backbone, cache)
            if request not in misses and cache.load(request) is None:
                misses[request] = Path(folder, f"{len(misses)}.npy")
                np.save(misses[request], draw())
        if misses:
            manifest = Path(folder, "manifest.json")
            work = {str(path): dataclasses.asdict(request) for request, path in misses.items()}
            manifest.write_text(json.dumps(work))
            _run_child(manifest, cache)
    return len(misses)


def tokens_for(guide: Guide, cache: FeatureCache) -> Tokens:
    """The cached tokens; exported now if they have left the cache since the job was planned."""
    if (tokens := cache.load(guide.request)) is not None:
        return tokens
    export_missing([guide], cache)
    return np.load(cache.path(guide.request), allow_pickle=False)


def _run_child(manifest: Path, cache: FeatureCache) -> None:
    # -P: a file named torch.py or numpy.py in the user's folder must not be imported.
    command = [sys.executable, "-P", "-m", "feature_export"]
    flags = [f"--manifest={manifest}", f"--cache_dir={cache.root}"]
    child = subprocess.run(
        command + flags, capture_output=True, text=True, errors="replace", check=False
    )
    if child.returncode:
        message = child.stderr.strip().splitlines()
        if child.returncode == 2:
            raise backbones.BackboneError(message[-1])
        cause = message[-1] if message else f"exit status {child.returncode}"
        raise ChildProcessError(f"the feature export failed: {cause}")
