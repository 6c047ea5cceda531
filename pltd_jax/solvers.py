"""The compared methods as solvers for `core.solve`: pure JAX, under jit and vmap.

Each takes the method's settings as keywords. The others are its authors' for the problem's shape.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
from jaxtyping import PRNGKeyArray, PyTree

from pltd_jax.core import Metrics, Problem, Solver, State
from pltd_jax.data.survey import Survey
from pltd_jax.errors import require_known
from pltd_jax.methods import find_method
from pltd_jax.methods.base import FinishSettings
from pltd_jax.ops.precision import single_precision
from pltd_jax.ops.tensors import Tensor


@dataclass(frozen=True, eq=False)
class _Configured(Solver):
    method: str
    settings: dict[str, Any]

    @single_precision()
    def init(self, problem: Problem, key: PRNGKeyArray, params: PyTree = None) -> State:
        solver, flat = self._prepared(problem, key)
        return solver.init(flat, key, params)

    @single_precision()
    def step(self, state: State, problem: Problem) -> tuple[State, Metrics]:
        solver, flat = self._prepared(problem, state.key)
        return solver.step(state, flat)

    @single_precision()
    def estimate(self, state: State, problem: Problem) -> Tensor:
        solver, flat = self._prepared(problem, state.key)
        return solver.estimate(state, flat).reshape(problem.values.shape)

    def _prepared(self, problem: Problem, key: PRNGKeyArray) -> tuple[Solver, Problem]:
        flat, shape = problem.merged(), problem.values.shape
        facts = Survey(shape, flat.shape[2], 0, 0, False, 0, 0)  # these methods go by the shape
        config: Any = find_method(self.method)[1].configure(facts, "paper").changed(self.settings)
        config.check(facts)
        return config.solver(jax.default_backend()), replace(
            flat, extra=config.traced_extra(flat, shape, key)
        )


def _factory(method: str) -> Callable[..., Solver]:
    def solver(**settings: Any) -> Solver:
        own = [
            name for name in find_method(method)[1].names() if name not in FinishSettings.names()
        ]
        for name in settings:
            require_known("setting", name, own)
        return _Configured(method, settings)

    solver.__name__ = solver.__qualname__ = method
    return solver


tnn, ftnn, trlrf, fctn, mttd, tctv = map(_factory, ("tnn", "ftnn", "trlrf", "fctn", "mttd", "tctv"))
hlrtf, s2ntnn, dtr = map(_factory, ("hlrtf", "s2ntnn", "dtr"))
