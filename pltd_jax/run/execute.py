"""The one scheduler: it groups jobs, runs their stages in batches, and checkpoints."""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from feature_export.cache import digest
from feature_export.client import export_missing
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.errors import refusing_backbones
from pltd_jax.methods.fills import Kriging
from pltd_jax.recipes.task import Call, Fit, Task
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.run.batching import Batch, form_batches
from pltd_jax.run.checkpoints import Checkpoint, Checkpoints
from pltd_jax.run.jobs import Done, Job
from pltd_jax.run.memory import naming_shortage
from pltd_jax.run.prefetch import Prefetcher
from pltd_jax.run.warmup import compiling_beside, warm_up

if TYPE_CHECKING:
    from pltd_jax.run.elastic import ElasticRun

Watch = Callable[[Job, Observation, Cube], float]  # scores a fit under way; no fit sees the score

CURVE_POINTS, LEAST_STEPS_PER_POINT = 25, 20
FITS_IN_A_TUNED_JOB = 5  # for the progress bar: at most so many, with the patches' time


class Point(NamedTuple):
    step: int
    seconds: float
    loss: float
    psnr: float


def export_features(jobs: Sequence[Job], workspace: Workspace, to_fit: bool = True) -> int:
    """Caches the tokens of all these jobs, and returns how many grids were missing."""
    tasks = ((job, Task(job.load, job.source, job.seed, workspace, shared=True)) for job in jobs)
    guides = (guide for job, task in tasks for guide in job.guides(task))
    with refusing_backbones():
        return export_missing(
            guides, workspace.cache, lambda: warm_up(jobs, workspace) if to_fit else None
        )


def batches_of(
    jobs: Sequence[Job], checkpoints: Checkpoints, batch_size: int | None
) -> Iterator[Batch[Job]]:
    """First those that a killed run left, then new ones."""
    fresh, resumed = {job.key: job for job in jobs}, set[Job]()
    for keys, width in checkpoints.saved().values():
        if len(set(keys) & set(fresh)) == len(keys):
            resumed.update(members := tuple(map(fresh.pop, keys)))
            yield Batch(members, members[0].kind, width)
    yield from form_batches(((job, job.kind) for job in jobs if job not in resumed), batch_size)


def execute(
    jobs: Sequence[Job],
    workspace: Workspace,
    checkpoints: Checkpoints,
    batch_size: int | None = None,
    progress: bool = False,
    wanted: Callable[[Job], bool] = lambda job: True,
    watch: Watch | None = None,
    prefetch: bool = False,
) -> Iterator[tuple[Job, Done]]:
    """Yields each job that is still `wanted` when its turn comes, as soon as it is done."""
    uses, done = Counter(job.source for job in jobs), 0
    with progress_bar(len(jobs), progress and bool(jobs)) as bar, Prefetcher() as ahead:
        batches = list(batches_of(jobs, checkpoints, batch_size))
        for batch, following in itertools.zip_longest(batches, batches[1:]):
            tasks = {}
            for job in filter(wanted, batch.members):
                load = ahead.take(job) if prefetch else job.load
                tasks[job] = Task(load, job.source, job.seed, workspace, uses[job.source] > 1)
            ahead.start(filter(wanted, following.members if prefetch and following else ()))
            checkpoint = checkpoints.of([job.key for job in tasks], batch.width)
            with ExitStack() as meanwhile:
                if tasks and len(jobs) == 1 and isinstance(jobs[0].recipe.config, Kriging):
                    meanwhile.enter_context(compiling_beside(jobs[0], tasks[jobs[0]]))
                for finished in _Group(tasks, batch, checkpoint, bar, watch, batch_size).work():
                    ahead.rest()  # the caller may now write a file
                    yield finished
            checkpoint.discard()
            done += len(batch.members)
            bar.update(done - bar.n)


class _Group(NamedTuple):
    """Jobs of one kind, whose fits wait for each other. The first jobs' calls go first."""

    tasks: dict[Job, Task]
    batch: Batch[Job]
    checkpoint: Checkpoint
    bar: tqdm
    watch: Watch | None
    batch_size: int | None  # that the user asked for

    def work(self) -> Iterator[tuple[Job, Done]]:
        works = {job: job.work(task) for job, task in self.tasks.items()}
        asked: dict[Job, list[Any]] = {job: [] for job in works}
        while asked:
            for job in [job for job in asked if not asked[job]]:
                try:
                    with naming_shortage():
                        asked[job] = next(works[job])
                except StopIteration as end:
                    del works[job], asked[job], self.tasks[job]
                    self.bar.clear()
                    yield job, end.value
            due = {each: job for job in asked for each in asked[job]}
            if calls := [each for each in due if isinstance(each, Call)]:
                from pltd_jax.run.calls import calls_at_once, run_calls

                due = {each: due[each] for each in calls[: calls_at_once(self.batch_size)]}
                with naming_shortage():
                    run_calls(list(due))
            elif due:
                self._run(due)
            asked |= {job: [] for job in due.values()}

    def _run(self, due: dict[Fit, Job]) -> None:
        from pltd_jax.run.elastic import ElasticRun
        from pltd_jax.run.loop import kind_of

        plain = self.batch.kind.batched
        tried = any(job.has_trial or job.recipe.screening for job in due.values())
        kinds = ((fit, kind_of(fit, self.batch.kind.member_bytes)) for fit in due)
        for fits, _, width in form_batches(kinds, self.batch.width if plain else None):
            run = ElasticRun(fits, max(width, self.batch.width))
            # What a trial asks for depends on the clock and the device, so it must be checked.
            asked = [(fit.config.as_json(), fit.until, fit.problem.observed.sum()) for fit in fits]
            self.checkpoint.attach(run, f"-{digest(asked)[:8]}" if tried else "")
            pace = len(fits) / run.steps / (1 if plain else FITS_IN_A_TUNED_JOB)
            shown, watch = fits[0].step, None if tried else self.watch
            if watch and not run.step:
                self._look(run, [due[fit] for fit in fits], watch)
            while not run.finished:
                loss = run.advance()
                self.bar.set_postfix_str(f"loss {loss:.2e}", refresh=False)
                self.bar.update(min(pace * (run.step - shown), self.bar.total - self.bar.n))
                shown = run.step
                if not run.finished:
                    if watch:
                        self._look(run, [due[fit] for fit in fits], watch)
                    self.checkpoint.save_if_due()
            run.deliver()

    def _look(self, run: "ElasticRun", jobs: Sequence[Job], watch: Watch) -> None:
        interval = max(LEAST_STEPS_PER_POINT, math.ceil(run.steps / CURVE_POINTS))
        if not run.looks or run.step >= run.looks[-1][0][0] + interval:
            look = []
            for job, estimate, losses in zip(jobs, run.estimates(), run.histories(), strict=True):
                psnr = watch(job, self.tasks[job].observation, estimate)
                loss = float(losses[-1]) if len(losses) else math.nan
                look.append(Point(run.step, run.seconds / len(jobs), loss, psnr))
            run.looks.append(look)


def progress_bar(jobs: int, shown: bool) -> tqdm:
    layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} fits [{elapsed}<{remaining}{postfix}]"
    # In a log file every refresh stays, so there they are rare.
    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(total=jobs, disable=not shown, bar_format=layout, mininterval=interval, miniters=0)
