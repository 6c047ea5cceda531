"""Fits the tiles of many repairs in shared batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from feature_export.cache import FeatureCache
from pltd_jax.fitting.batching import form_batches
from pltd_jax.jobs import guides_of, results_of
from pltd_jax.latents import export_missing
from pltd_jax.methods import find_method
from pltd_jax.methods.base import Job
from pltd_jax.progress import progress_bar
from pltd_jax.scenes.repair import Repair


def export_features(repairs: Sequence[Repair], cache: FeatureCache) -> int:
    """Caches the tokens of all pending tiles, and returns how many grids were missing."""
    jobs = (repair.job(repair.tiles[index]) for repair in repairs for index in repair.pending())
    return export_missing(guides_of(jobs), cache)


def fit_tiles(
    repairs: Sequence[Repair], cache: FeatureCache, batch_size: int | None, progress: bool
) -> Iterator[Repair]:
    """Yields each repair as soon as its last tile is done."""
    work = [(repair, index) for repair in repairs for index in repair.pending()]
    remaining = Counter(repair for repair, _ in work)

    def job_of(repair: Repair, index: int) -> Job[Any]:
        return repair.job(repair.tiles[index])

    if work:
        method = find_method(job_of(*work[0]).method)
        with ThreadPoolExecutor(1) as background:  # JAX loads while the child loads torch
            loading = background.submit(method.load)
            export_features(repairs, cache)
            loading.result()
    yield from (repair for repair in repairs if not remaining[repair])
    kinds = (((repair, index), repair.kinds[index]) for repair, index in work)
    with progress_bar(len(work), progress and bool(work)) as bar:
        for batch in form_batches(kinds, batch_size):
            members = [(repair, index) for repair, index in batch.members if not repair.failure]
            if jobs := [job_of(*member) for member in members]:
                run = method.begin(jobs, batch.width, cache)
                for _ in bar.advancing(run, len(jobs)):
                    pass
                for (repair, index), result in zip(members, results_of(jobs, run), strict=True):
                    repair.record(index, result)
            for repair, _ in batch.members:
                remaining[repair] -= 1
                if not remaining[repair]:
                    bar.clear()
                    yield repair
