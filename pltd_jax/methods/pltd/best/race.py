"""Fits several configs to one observation side by side, and can drop some on the way."""

import dataclasses
from collections.abc import Iterator, Sequence

from feature_export.cache import FeatureCache
from pltd_jax.fitting.batching import form_batches
from pltd_jax.fitting.run import diverged
from pltd_jax.methods import find_method
from pltd_jax.methods.base import Job
from pltd_jax.methods.pltd.best.blending import Judge
from pltd_jax.methods.pltd.best.clock import Clock
from pltd_jax.methods.pltd.config import PltdConfig
from pltd_jax.shapes import Cube, Curve

# Leads over the default, in standard errors. With few held-out entries, small ones are chance.
LEAD_TO_JOIN, LEAD_TO_REPLACE = 1.5, 3.0


class Race:
    """The configs share one batch where that pays on the device. The first is the default."""

    def __init__(
        self, job: Job[PltdConfig], configs: Sequence[PltdConfig], cache: FeatureCache, clock: Clock
    ) -> None:
        method, self._clock = find_method(job.method), clock
        jobs = (dataclasses.replace(job, config=config) for config in configs)
        batches = list(form_batches(((each, method.kind(each)) for each in jobs), None))
        self.runs = [method.begin(batch.members, batch.width, cache) for batch in batches]
        self._members = [[each.config for each in batch.members] for batch in batches]
        self.kept = list(configs)

    def advance(self, until: float = 1) -> Iterator[float]:
        """Up to a share of the steps. Yields the share that is done."""
        while due := [
            run
            for run, members in zip(self.runs, self._members, strict=True)
            if set(members) & set(self.kept) and not run.finished and run.step < until * run.steps
        ]:
            with self._clock.running():
                for run in due:
                    run.advance()
            yield due[0].step / due[0].steps

    def outcomes(self) -> dict[PltdConfig, tuple[Cube, Curve]]:
        """The estimate and the losses of each config that is kept and has not diverged."""
        return {
            config: (estimate, history)
            for run, members in zip(self.runs, self._members, strict=True)
            for config, estimate, history in zip(
                members, run.estimates(), run.histories(), strict=True
            )
            if config in self.kept and not diverged(estimate, history)
        }

    def drop_poor(self, judge: Judge) -> None:
        """Keeps the default, its strongest rival, or both."""
        estimates = {config: estimate for config, (estimate, _) in self.outcomes().items()}
        self.kept = list(estimates)
        if len(self.kept) > 1:
            default, *rivals = self.kept
            rival = min(rivals, key=lambda config: judge.error(estimates[config]))
            lead = judge.lead(estimates[rival], estimates[default])
            self.kept = [default] * (lead < LEAD_TO_REPLACE) + [rival] * (lead > LEAD_TO_JOIN)
