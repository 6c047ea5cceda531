"""Compiles a solver for a batch: jit(shard_map(vmap(...))), with no traffic between devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, PyTree, UInt32

from pltd_jax.core import Problem, Solver, State
from pltd_jax.methods.base import Iterative
from pltd_jax.ops.compiling import quick_options
from pltd_jax.ops.tensors import Index, Tensor

LONGEST_CALL = 100  # steps
TRACED = (
    "loss",
    "gradient_norm",
    "evaluations",
)  # the Metrics kept of each step besides the misfit


class Inputs(NamedTuple):
    """What tells the members of a batch apart. Every array has the batch as its first axis."""

    problem: Problem
    scalars: dict[str, Any]  # the config's floats, and its steps
    seed: UInt32[Any, " batch"]


class Program:
    """The three compiled functions that all batches of one structure share.

    Their states have no key, since that follows from the seed.
    """

    def __init__(self, structure: Iterative, mesh: Mesh, platform: str) -> None:
        self._structure, self._platform = structure, platform
        each, same = PartitionSpec("batch"), PartitionSpec()
        self.sharding = NamedSharding(mesh, each)

        def compiled(
            function: Callable[..., Any], *specs: PartitionSpec, light: bool = False, **options: Any
        ) -> Any:
            # Left to themselves, accelerators round the operands of float32 products.
            exact = jax.default_matmul_precision("highest")(function)
            sharded = jax.shard_map(
                exact, mesh=mesh, in_specs=specs, out_specs=each, check_vma=False
            )
            quick = quick_options(platform, light)
            return jax.jit(sharded, compiler_options=quick, **options)

        self.start = compiled(_over_batch(self._start), each, light=True)
        self.advance = compiled(self._advance, each, each, same, donate_argnums=0)
        self.estimate = compiled(_over_batch(self._estimate), each, each)

    def _solver(self, inputs: Inputs) -> Solver:
        return self._structure.with_scalars(inputs.scalars).solver(self._platform)

    def _start(self, inputs: Inputs) -> State:
        state = self._solver(inputs).init(inputs.problem, jax.random.key(inputs.seed))
        # A weakly typed leaf would come back strong from the loop, which would then compile again.
        return jax.tree.map(_strong, _keyed(state, None))

    def _estimate(self, state: State, inputs: Inputs) -> Tensor:
        return self._solver(inputs).estimate(_keyed(state, inputs.seed), inputs.problem)

    def _step(self, state: State, inputs: Inputs) -> tuple[State, Float[Array, " 4"]]:
        state, metrics = self._solver(inputs).step(_keyed(state, inputs.seed), inputs.problem)
        noted = (getattr(metrics, name) for name in ("misfit", *TRACED))
        return _keyed(state, None), jnp.float32([jnp.nan if x is None else x for x in noted])

    def _advance(
        self, states: State, inputs: Inputs, count: Index
    ) -> tuple[State, Float[Array, "batch longest_call 4"]]:
        def body(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
            states, losses = _over_batch(self._step)(carry[0], inputs)
            return states, carry[1].at[:, index].set(losses)

        losses = jnp.zeros((len(inputs.seed), LONGEST_CALL, 1 + len(TRACED)), jnp.float32)
        return jax.lax.fori_loop(0, count, body, (states, losses))


@functools.lru_cache(maxsize=32)
def program_for(structure: Iterative, devices: tuple[Any, ...]) -> Program:
    return Program(structure, Mesh(np.array(devices), ("batch",)), devices[0].platform)


def _strong(leaf: Any) -> Array:
    weak = jax.typeof(leaf).weak_type
    return jax.lax.convert_element_type(leaf, jax.typeof(leaf).dtype) if weak else leaf


def _keyed(state: State, seed: Any) -> State:
    key: Any = None if seed is None else jax.random.key(seed)
    return state._replace(key=key)


def _over_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """vmap. A batch of one goes without, since XLA's CPU kernels are faster with no batch axis."""

    def batched(*arguments: PyTree) -> PyTree:
        if len(jax.tree.leaves(arguments)[0]) > 1:
            return jax.vmap(function)(*arguments)
        result = function(*jax.tree.map(lambda leaf: leaf[0], arguments))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], result)

    return batched
