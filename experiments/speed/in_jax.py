"""The package's own loop, given tokens so that no backbone is needed."""

import resource
import time

import jax
import jax.numpy as jnp

from experiments.speed import measure
from experiments.speed.workload import problem
from pltd_jax.core import Problem
from pltd_jax.data.observation import Observation
from pltd_jax.data.survey import survey
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import choose
from pltd_jax.recipes.task import Fit
from pltd_jax.run.batching import form_batches
from pltd_jax.run.jobs import Job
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
    recipe = choose(survey(seen), Choices("pltd", preset, {"steps": 100_000, **settings}))
    config, kind = recipe.config.alone(), Job.of(seen, lambda: seen, recipe, 0).kind
    given = Problem(seen.values, seen.observed, tokens, band_means=seen.band_means)
    fits = [(Fit(config, given, seed, until=100_000), kind) for seed in range(jobs)]
    started = time.perf_counter()
    runs = [BatchedRun(batch.members, batch.width) for batch in form_batches(fits, batch_size)]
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
    return measure.Timing(
        step, compiling, first_loss, rate, jax.local_devices()[0].device_kind, peak
    )
