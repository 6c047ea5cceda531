"""The package's own loop, given tokens so that no backbone is needed."""

import resource
import time

import jax
import jax.numpy as jnp
from pltd_jax.fitting.algorithm import Sample

from experiments.speed import measure
from experiments.speed.workload import problem
from pltd_jax.core.model import PltdDescent
from pltd_jax.data.observation import Observation
from pltd_jax.methods import find_method
from pltd_jax.run.batching import form_batches
from pltd_jax.run.jobs import plan_job
from pltd_jax.run.loop import BatchedRun


def time_steps(
    repeats: int,
    preset: str,
    size: int,
    bands: int,
    jobs: int = 1,
    batch_size: int | None = None,
    **settings: object,
) -> measure.Timing:
    image, observed, tokens = problem(size, bands)
    seen = Observation.of(image, observed)
    job = plan_job(seen, "pltd", preset, {"steps": 100_000, **settings}, seed=0)
    sample = Sample(seen.values, seen.observed, seen.band_means, tokens)
    started = time.perf_counter()
    runs = [
        BatchedRun(
            PltdDescent, [sample] * len(seeds), [job.config] * len(seeds), seeds, batch.width
        )
        for batch in form_batches(
            [(seed, find_method(job.method).kind(job)) for seed in range(jobs)], batch_size
        )
        for seeds in [batch.members]
    ]
    compiling = time.perf_counter() - started

    def advance() -> None:
        for run in runs:
            run.advance()

    advance()
    count = runs[0].step
    step = measure.median_seconds(advance, repeats) / count / jobs
    host = measure.resident_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    peak = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", host)
    square = jnp.ones((measure.PRODUCT_SIDE,) * 2)
    rate = measure.product_rate(lambda: (square @ square).block_until_ready())
    first_loss = float(runs[0].histories()[0][0])
    return measure.Timing(step, compiling, first_loss, rate, runs[0].device, peak)
