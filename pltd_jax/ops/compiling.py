"""A `jit` that can be told to compile quickly. On a CPU, compiling is most of a small job."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from platform import machine
from typing import Any, Literal, TypeVar, cast

import jax

F = TypeVar("F", bound=Callable[..., Any])
Mode = Literal["plain", "quick", "ahead"]  # the last compiles as "quick" does, and runs nothing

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
IS_X86 = machine().lower() in ("x86_64", "amd64")

_mode: ContextVar[Mode] = ContextVar("mode", default="plain")


@contextmanager
def compiling(mode: Mode) -> Iterator[None]:
    """Only round code that is not being traced: XLA takes options for a whole program."""
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)


def quick_options(platform: str, light: bool) -> dict[str, Any] | None:
    """A program is `light` if it takes longer to compile well than to run."""
    if platform != "cpu" or EFFORT in os.environ.get("XLA_FLAGS", ""):
        return None
    return LEAST if light and IS_X86 else MODERATE


def jit(*static: str, light_below: float = 0) -> Callable[[F], F]:
    """`light_below` is in entries of its largest array."""

    def decorate(function: F) -> F:
        plain = jax.jit(function, static_argnames=static)

        @functools.cache
        def quick(light: bool) -> Any:
            options = quick_options(jax.default_backend(), light)
            return jax.jit(function, static_argnames=static, compiler_options=options)

        @functools.wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            if (mode := _mode.get()) == "plain":
                return plain(*arguments, **named)
            leaves = jax.tree.leaves((arguments, named))
            jitted = quick(max(getattr(leaf, "size", 0) for leaf in leaves) < light_below)
            with compiling("plain"):
                if mode == "ahead":
                    return jitted.lower(*arguments, **named).compile()
                return jitted(*arguments, **named)

        return cast(F, call)

    return decorate
