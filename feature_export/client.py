"""Looks tokens up in the feature cache, and hands all misses to one child process.

A child, because torch and JAX fight over GPU libraries and memory in one process.
"""

import dataclasses
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from feature_export import backbones
from feature_export.atomic import writing
from feature_export.cache import FeatureCache, Request, Tokens, npy_bytes

REMARK = "note: "  # starts the child's lines that are meant for the user
DRAWN_LATE = 4  # guides, while the child imports torch; each holds on to its image until then
CRASHES = (-signal.SIGABRT, -signal.SIGSEGV)  # how CUDA's libraries end a process
log = logging.getLogger(__name__)


class Guide(NamedTuple):
    """A token grid that a job needs. Its picture is drawn only on a miss."""

    request: Request
    draw: Callable[[], Float32[np.ndarray, "height width 3"]]


def check_backbone(name: str, cache: FeatureCache) -> None:
    """Refuses a canonical name that is not published, a model's folder, or known to the cache."""
    if name not in backbones.HUB_IDS and cache.revision(name) is None:
        raise backbones.unknown(name)


def export_missing(
    guides: Iterable[Guide], cache: FeatureCache, meanwhile: Callable[[], object] = lambda: None
) -> int:
    """Fills the cache for these guides, and returns how many it lacked."""
    with (
        ThreadPoolExecutor(1) as beside,
        tempfile.TemporaryDirectory(prefix="pltd-guides-") as folder,
    ):
        misses: dict[Request, Path] = {}
        undrawn: list[Guide] = []

        def draw(guide: Guide) -> None:
            backbones.token_grid((picture := guide.draw()).shape, guide.request.stride)
            _write(path := Path(folder, f"draft-{misses[guide.request].name}"), npy_bytes(picture))
            path.rename(misses[guide.request])

        for guide in guides:
            check_backbone(guide.request.backbone, cache)
            if guide.request not in misses and cache.load(guide.request) is None:
                misses[guide.request] = Path(folder, f"{len(misses)}.npy")
                undrawn.append(guide)
                if len(undrawn) > DRAWN_LATE:
                    draw(undrawn.pop(0))
        if misses:
            cache.check_writable()
            manifest = Path(folder, "manifest.json")
            work = {str(path): dataclasses.asdict(request) for request, path in misses.items()}
            _write(manifest, json.dumps(work).encode())
            child = beside.submit(_run_child, manifest, cache)
            for guide in undrawn:
                draw(guide)
            if not child.done():
                meanwhile()
            child.result()
    return len(misses)


def tokens_for(guide: Guide, cache: FeatureCache) -> Tokens:
    """The cached tokens; exported now if they have left the cache since the job was planned."""
    if (tokens := cache.load(guide.request)) is not None:
        return tokens
    export_missing([guide], cache)
    return np.load(cache.path(guide.request), allow_pickle=False)


def _write(path: Path, data: bytes) -> None:
    with writing(path):
        path.write_bytes(data)


def _run_child(manifest: Path, cache: FeatureCache) -> None:
    status, lines = _child(manifest, cache)
    if status in CRASHES:
        log.warning("the feature export crashed, so it goes on without a GPU.")
        status, lines = _child(manifest, cache, CUDA_VISIBLE_DEVICES="")
    for line in lines:
        if line.startswith(REMARK):
            log.warning("%s", line.removeprefix(REMARK))
    cause = lines[-1] if lines and status > 0 else f"exit status {status}"
    if status == 2:
        raise backbones.BackboneError(cause)
    if status:
        raise ChildProcessError(f"the feature export failed: {cause}")


def _child(manifest: Path, cache: FeatureCache, **environment: str) -> tuple[int, list[str]]:
    """Its exit status, and its standard error."""
    # -P: a file named torch.py or numpy.py in the user's folder must not be imported.
    command = [sys.executable, "-P", "-m", "feature_export"]
    command += [f"--manifest={manifest}", f"--cache_dir={cache.root}"]
    child = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=os.environ | environment
    )
    return child.returncode, child.stderr.strip().splitlines()
