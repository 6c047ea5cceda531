"""The stage that fills by kriging, with what a trial has learned."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Cube
from pltd_jax.methods.kriging.channels import Channels
from pltd_jax.methods.kriging.relevance import is_unrelated
from pltd_jax.stages.judge import Judge, blend
from pltd_jax.stages.task import Stage, Task, Work

if TYPE_CHECKING:
    from pltd_jax.methods.kriging.local import Weights

LAST_ROUNDS = 3  # of learning, once the held-out entries are back
DRAWS = 3  # for the standard errors


@dataclass(frozen=True, eq=False)
class Krige(Stage):
    error_bars: bool
    brief: bool = False  # for a scene of many tiles
    covariances: Mapping[Any, Any] = field(default_factory=dict)
    learned_on: str = ""  # the digest of that observation
    local: "Weights | None" = None
    local_share: float = 0.0
    guided: bool = True  # by the reference, if there is one

    def apply(self, task: Task) -> Cube:
        from pltd_jax.methods.kriging import local

        seen = task.observation if self.guided else replace(task.observation, reference=None)
        self._stationary(task, seen, LAST_ROUNDS if task.digest == self.learned_on else 0)
        if self.local is None or not self.local_share:
            return task.estimate[..., : seen.shape[2]]
        other = local.refilled(Channels.of(seen), task.estimate, seen.gaps, self.local)
        return blend(task.estimate, [other], [self.local_share])[..., : seen.shape[2]]

    def tune(self, trial: Task, judge: Judge) -> Work[Stage]:
        from pltd_jax.methods.kriging import local

        seen, guided = trial.observation, True
        if seen.reference:
            guided = trial.choices["reference_used"] = not is_unrelated(seen, seen.reference)
        seen = seen if guided else replace(seen, reference=None)
        channels, own = Channels.of(seen), seen.shape[2]
        weights, share = None, 0.0
        with trial.timed():
            covariances = self._stationary(trial, seen, 0)
            filled, trial.estimate = trial.estimate, trial.estimate[..., :own]
            if len(set(channels.frames)) > 1:
                weights = local.learned(channels, filled, judge.values, judge.held)
            if weights is not None:
                other = local.refilled(channels, filled, judge.held, weights)[..., :own]
                [share] = judge.weights(trial.estimate, [other], 0.5)
                trial.estimate = blend(trial.estimate, [other], [share := min(share, 1)])
        trial.choices["local_share"] = share
        yield from ()
        digest = (trial.whole or trial).digest
        return Krige(self.error_bars, self.brief, covariances, digest, weights, share, guided)

    def _stationary(self, task: Task, seen: Observation, rounds: int) -> Mapping[Any, Any]:
        """Leaves an estimate that has the references' channels too."""
        from pltd_jax.methods.kriging.stationary import stationary_fill

        kriged = stationary_fill(
            seen, self.covariances, rounds, DRAWS * self.error_bars, self.brief
        )
        task.estimate, own = kriged.mean, np.s_[..., : seen.shape[2]]
        task.coarse, task.spread = kriged.mean[own], kriged.variance[own]
        return kriged.covariances
