"""Compiles an algorithm for a batch: jit(shard_map(vmap(...))), with no traffic between devices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Bool, Float, Int, PyTree, UInt32

from pltd_jax.config import IterativeConfig
from pltd_jax.fitting.algorithm import Algorithm, Sample, Scalar, Tensor

LONGEST_CALL = 100  # steps


class Inputs(NamedTuple):
    """What tells the members of a batch apart. Every array has the batch as its first axis."""

    sample: Sample
    scalars: dict[str, Array]  # the config's floats, and its steps
    seed: UInt32[Array, " batch"]


class Members(NamedTuple):
    state: PyTree
    steps_taken: Int[Array, " batch"]
    converged: Bool[Array, " batch"]


class Program:
    """The three compiled functions that all batches of one structure share."""

    def __init__(
        self, algorithm: type[Algorithm[Any]], structure: IterativeConfig, mesh: Mesh, platform: str
    ) -> None:
        self._algorithm, self._structure, self._platform = algorithm, structure, platform
        each, same = PartitionSpec("batch"), PartitionSpec()
        self.sharding = NamedSharding(mesh, each)

        def compiled(function: Callable[..., Any], *specs: PartitionSpec, **options: Any) -> Any:
            # Left to themselves, accelerators round the operands of float32 products.
            exact = jax.default_matmul_precision("highest")(function)
            sharded = jax.shard_map(
                exact, mesh=mesh, in_specs=specs, out_specs=each, check_vma=False
            )
            # On a CPU, LLVM's higher levels cost seconds and gain nothing.
            effort = {"xla_backend_optimization_level": 1} if platform == "cpu" else None
            return jax.jit(sharded, compiler_options=effort, **options)

        self.start = compiled(_over_batch(self._start), each)
        self.advance = compiled(self._advance, each, each, same, donate_argnums=0)
        self.estimate = compiled(_over_batch(self._estimate), each, each)

    def count_parameters(self, members: Members) -> int:
        parameters = self._for(self._structure.scalars()).parameters(members.state)
        return sum(leaf.size // len(leaf) for leaf in jax.tree.leaves(parameters))

    def _for(self, scalars: dict[str, Any]) -> Algorithm[Any]:
        return self._algorithm(self._structure.with_scalars(scalars), self._platform)

    def _start(self, inputs: Inputs) -> Members:
        state = self._for(inputs.scalars).start(inputs.sample, jax.random.key(inputs.seed))
        return Members(state, jnp.zeros((), jnp.int32), jnp.zeros((), bool))

    def _estimate(self, member: Members, inputs: Inputs) -> Tensor:
        return self._for(inputs.scalars).estimate(member.state, inputs.sample)

    def _step(self, member: Members, inputs: Inputs) -> tuple[Members, Scalar]:
        index = member.steps_taken
        key = jax.random.fold_in(jax.random.key(inputs.seed), index)
        state, loss, converged = self._for(inputs.scalars).step(
            member.state, inputs.sample, index, key
        )
        if converged is None:
            return Members(state, index + 1, member.converged), loss
        # A member that has converged stands still while the others go on.
        keep_if_converged = functools.partial(jnp.where, member.converged)
        return jax.tree.map(keep_if_converged, member, Members(state, index + 1, converged)), loss

    def _advance(
        self, members: Members, inputs: Inputs, count: Int[Array, ""]
    ) -> tuple[Members, Float[Array, "batch longest_call"]]:
        def body(index: Array, carry: tuple[Members, Array]) -> tuple[Members, Array]:
            members, losses = _over_batch(self._step)(carry[0], inputs)
            return members, carry[1].at[:, index].set(losses)

        losses = jnp.zeros((len(inputs.seed), LONGEST_CALL), jnp.float32)
        return jax.lax.fori_loop(0, count, body, (members, losses))


@functools.lru_cache(maxsize=16)
def program_for(
    algorithm: type[Algorithm[Any]], structure: IterativeConfig, devices: tuple[Any, ...]
) -> Program:
    return Program(algorithm, structure, Mesh(np.array(devices), ("batch",)), devices[0].platform)


def _over_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """vmap. A batch of one goes without, since XLA's CPU kernels are faster with no batch axis."""

    def batched(*arguments: PyTree) -> PyTree:
        if len(jax.tree.leaves(arguments)[0]) > 1:
            return jax.vmap(function)(*arguments)
        result = function(*jax.tree.map(lambda leaf: leaf[0], arguments))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], result)

    return batched
