"""Runs the jobs of repairs, here or on a Dask cluster: first the pilots, then the tiles."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pltd_jax.recipes.workspace import Workspace
from pltd_jax.restoring.repair import Repair
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.execute import execute, export_features
from pltd_jax.run.jobs import Job
from pltd_jax.run.remote import execute_on
from pltd_jax.run.stored import adopt
from pltd_jax.run.workers import Outcome

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Runner:
    """Where and how jobs are run. None of this changes what they compute."""

    cache_dir: str | Path | None = None
    batch_size: int | None = None
    progress: bool = False
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    client: "Client | None" = None

    def repaired(
        self, repairs: Sequence[Repair], say: Callable[[Repair, str], None] = lambda *_: None
    ) -> Iterator[Repair]:
        """Fits their tiles in shared batches, and yields each once it is whole or has failed."""
        pending = {job.key for repair in repairs for job in repair.pending()}
        if any(not pending.issuperset(keys) for keys, _ in self.checkpoints.saved().values()):
            adopt(self.checkpoints, (each for repair in repairs for each in repair.earlier_keys()))
        pilots = {repair.pilot: repair for repair in repairs if repair.pilot and repair.pending()}
        with Workspace(self.cache_dir) as workspace:
            for job, outcome in self._run(list(pilots), workspace):
                pilots[job].learn(outcome)
                if choices := outcome.findings.choices:
                    say(pilots[job], in_words(job.recipe.method, choices))
            owner = {job: each for each in repairs if not each.failure for job in each.pending()}
            jobs, remaining = list(owner), Counter(owner.values())
            if self.client is None:
                export_features(jobs, workspace)
            yield from (repair for repair in repairs if not remaining[repair])
            tiles = self._run(jobs, workspace, self.progress, lambda job: not owner[job].failure)
            for job, (result, findings) in tiles:
                if result and not (repair := owner[job]).failure:
                    repair.record(job, result)
                    if findings.choices and len(repair.jobs) == 1 and not repair.pilot:
                        say(repair, in_words(job.recipe.method, findings.choices))
                    remaining[repair] -= 1
                    if repair.failure or not remaining[repair]:
                        yield repair

    def _run(
        self,
        jobs: Sequence[Job],
        workspace: Workspace,
        progress: bool = False,
        wanted: Callable[[Job], bool] = lambda job: True,
    ) -> Iterator[tuple[Job, Outcome]]:
        how = self.batch_size, progress, wanted
        if self.client is not None:
            cache_dir = self.cache_dir and workspace.cache.root.absolute()
            yield from execute_on(self.client, jobs, cache_dir, *how)
            return
        for job, done in execute(jobs, workspace, self.checkpoints, *how, prefetch=True):
            yield job, Outcome.of(job, done)


def in_words(method: str, choices: Mapping[str, Any]) -> str:
    """What a trial kept, and what it left out."""
    used, left_out = ["kriging" if "local_share" in choices else method], []
    for key, name in ("local_share", "local kriging"), ("fit_share", f"the {method} fit"):
        if choices.get(key):
            used.append(f"{name} ({choices[key]:.0%} of the blend)")
        elif key in choices:
            left_out.append(name)
    if rounds := len(choices.get("rounds", ())):
        used.append(f"{rounds} round{'s' * (rounds > 1)} of patches")
    elif "rounds" in choices:
        left_out.append("patches")
    rest = f" Left out: {', '.join(left_out)}." if left_out else ""
    return f"after a trial on held-out entries, it uses {', '.join(used)}.{rest}"
