"""What is known of one image."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, PyTree

from pltd_jax.errors import require
from pltd_jax.ops.tensors import Tensor


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Problem:
    """A pytree: stack several to batch them. The defaults suit values from 0 to 1.

    With an `operator`, the estimate has the static `shape`, and `operator(estimate)` is fitted to
    the values, which may then have any shape and be complex.
    """

    values: Inexact[Array, "*measured"]  # height x width x bands; the gaps may hold anything
    observed: Bool[Array, "*measured"]
    tokens: Float[Array, "rows columns width"] | None = None  # features, on a grid of any size
    _: KW_ONLY
    operator: Callable[[Tensor], Array] | None = field(default=None, metadata={"static": True})
    shape: Any = field(default=None, metadata={"static": True})  # None: that of the values
    band_means: Float[Array, "1 1 bands"] | None = None  # None: those of the observed values
    weights: Float[Array, "..."] | None = None  # of the entries' losses; broadcast to the values
    extra: PyTree = None  # whatever else your module reads

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "shape", tuple(self.shape))

    def cleaned(self) -> Self:
        """As a module sees it: checked, in single precision, complete, and zero in the gaps."""
        values, observed = jnp.asarray(self.values), jnp.asarray(self.observed)
        is_complex, shape = jnp.iscomplexobj(values), self.shape or values.shape
        require(
            jnp.issubdtype(values.dtype, jnp.inexact if self.operator else jnp.floating),
            f"values has dtype {values.dtype}; it must be float32, scaled to about 0..1.",
        )
        require(observed.dtype == bool, f"observed has dtype {observed.dtype}; it must be bool.")
        require(
            observed.shape == values.shape,
            f"observed has shape {observed.shape}, but values has shape {values.shape}.",
        )
        require(
            len(shape) == 3 and min(shape) > 0,
            f"the estimate would have shape {shape}, which is not height x width x bands. "
            "Use jax.vmap for a batch, and give shape= with an operator.",
        )
        measured = jax.eval_shape(self.measure, jax.ShapeDtypeStruct(shape, jnp.float32)).shape
        require(
            measured == values.shape,
            f"values has shape {values.shape}, but an estimate of shape {shape} gives {measured} "
            f"{'through the' if self.operator else 'with no'} operator.",
        )
        values = jnp.where(observed, values, 0).astype(jnp.complex64 if is_complex else jnp.float32)
        means, tokens = self.band_means, self.tokens
        if means is None and values.shape[2:] == shape[2:] and not is_complex:
            means = values.sum(axis=(0, 1)) / jnp.maximum(observed.sum(axis=(0, 1)), 1)
        means = jnp.broadcast_to(jnp.float32(0 if means is None else means), (1, 1, shape[2]))
        if tokens is not None:
            tokens = jnp.asarray(tokens)
            require(
                tokens.ndim == 3 and tokens.size and jnp.issubdtype(tokens.dtype, jnp.floating),
                f"tokens has shape {tokens.shape} and dtype {tokens.dtype}; "
                "it must be rows x columns x width, of floats.",
            )
            tokens = tokens.astype(jnp.float32)
        return replace(
            self, values=values, observed=observed, tokens=tokens, shape=shape, band_means=means
        )

    def measure(self, estimate: Tensor) -> Inexact[Array, "*measured"]:
        """The values that this estimate would give."""
        return self.operator(estimate) if self.operator else estimate
