"""A `jit` that can be told to compile quickly. On a CPU, compiling is most of a small job."""

import functools
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import jax

F = TypeVar("F", bound=Callable[..., Any])

EFFORT = "xla_backend_optimization_level"
# The products and transforms are in libraries, so LLVM's higher levels gain little.
MODERATE = {
    EFFORT: 1,
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": min(32, 2 * (os.cpu_count() or 1)),
}
# Four times as quick again, and half as fast. At this level LLVM's code for AVX can be wrong.
LEAST = MODERATE | {EFFORT: 0, "xla_cpu_max_isa": "SSE4_2"}
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

_outermost = ContextVar("outermost", default=False)


@contextmanager
def compiling_quickly(wanted: bool = True) -> Iterator[None]:
    """Only for code that is not being traced: XLA takes options for a whole program."""
    token = _outermost.set(wanted)
    try:
        yield
    finally:
        _outermost.reset(token)


def jit(*static: str, light_below: float = 0) -> Callable[[F], F]:
    """On arrays of under `light_below` entries, it takes longer to compile well than to run."""

    def decorate(function: F) -> F:
        plain, moderate, least = (
            jax.jit(function, static_argnames=static, compiler_options=options)
            for options in (None, MODERATE, LEAST if IS_X86 else MODERATE)
        )

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            theirs = EFFORT in os.environ.get("XLA_FLAGS", "")
            if not _outermost.get() or theirs or jax.default_backend() != "cpu":
                return plain(*arguments, **named)
            leaves = jax.tree.leaves((arguments, named))
            light = max(getattr(leaf, "size", 0) for leaf in leaves) < light_below
            with compiling_quickly(False):
                return (least if light else moderate)(*arguments, **named)

        return cast(F, call)

    return decorate
