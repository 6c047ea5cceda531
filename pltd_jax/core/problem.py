"""What is known of one image."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int, PyTree

from pltd_jax.errors import require
from pltd_jax.ops.tensors import Tensor
from pltd_jax.plugins import needs_two


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Problem:
    """A pytree: stack several to batch them. The defaults suit values from 0 to 1.

    With an `operator`, the estimate has the static `shape`, and `operator(estimate)` is fitted to
    the values, which may then have any shape and be complex. One that needs a second argument
    gets the problem, so that it can read arrays of `extra`, which differ under vmap.
    """

    values: Inexact[Array, "*measured"]  # height x width x bands [x time]; gaps may hold anything
    observed: Bool[Array, "*measured"]
    tokens: Float[Array, "rows columns width"] | None = None  # features, on a grid of any size
    _: KW_ONLY
    times: Float[Array, " time"] | None = None  # days, for the last axis
    reference: Float[Array, "height width *guides"] | None = None  # other images; NaN in their gaps
    reference_times: Float[Array, " passes"] | None = None  # days, for its own last axis
    outside: Bool[Array, "..."] | None = None  # what nobody wants filled; broadcast to the values
    operator: Callable[..., Array] | None = field(default=None, metadata={"static": True})
    shape: Any = field(default=None, metadata={"static": True})  # None: that of the values
    band_means: Float[Array, "1 1 *bands"] | None = None  # None: those of the observed values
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
            len(shape) in (3, 4) and min(shape) > 0,
            f"the estimate would have shape {shape}, which is not height x width x bands "
            "[x time]. Use jax.vmap for a batch, and give shape= with an operator.",
        )
        measured = jax.eval_shape(self.measure, jax.ShapeDtypeStruct(shape, jnp.float32)).shape
        require(
            measured == values.shape,
            f"values has shape {values.shape}, but an estimate of shape {shape} gives {measured} "
            f"{'through the' if self.operator else 'with no'} operator.",
        )
        require(
            self.times is None or jnp.shape(self.times) == shape[-1:],
            f"times has shape {getattr(self.times, 'shape', None)}, "
            f"but the last axis of the values has {shape[-1]} frames.",
        )
        require(
            self.reference is None or jnp.shape(self.reference)[:2] == shape[:2],
            f"reference has shape {getattr(self.reference, 'shape', None)}, "
            f"but the values have {shape[0]} x {shape[1]} pixels.",
        )
        values = jnp.where(observed, values, 0).astype(jnp.complex64 if is_complex else jnp.float32)
        means, tokens = self.band_means, self.tokens
        if means is None and values.shape[2:] == shape[2:] and not is_complex:
            means = values.sum(axis=(0, 1)) / jnp.maximum(observed.sum(axis=(0, 1)), 1)
        means = jnp.broadcast_to(jnp.float32(0 if means is None else means), (1, 1, *shape[2:]))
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

    def merged(self) -> Self:
        """Cleaned, and with the frames of a fourth axis as further bands."""
        whole = self.cleaned()
        require(not self.operator, "only PLTD and other modules can be fitted through an operator.")

        def merge(array: Any) -> Any:
            if array is None:
                return None
            return jnp.broadcast_to(array, whole.shape).reshape(*whole.shape[:2], -1)

        names = "values", "observed", "outside", "weights"
        parts = {name: merge(getattr(whole, name)) for name in names}
        means = jnp.reshape(whole.band_means, (1, 1, -1))  # type: ignore[arg-type]
        return replace(whole, **parts, band_means=means, times=None, shape=parts["values"].shape)

    def as_series(self) -> Self:
        """Cleaned, with four axes, and with times: frames that have none are a day apart."""
        whole, flat = self.cleaned(), self.merged()
        frames = whole.shape[-1] if len(whole.shape) == 4 or self.times is not None else 1
        shape = *whole.shape[:2], flat.shape[2] // frames, frames
        names = "values", "observed", "outside", "weights", "band_means"
        parts = jax.tree.map(
            lambda part: part.reshape(*part.shape[:2], *shape[2:]),
            {name: getattr(flat, name) for name in names},
        )
        times = jnp.arange(frames) if self.times is None else jnp.asarray(self.times)
        return replace(flat, **parts, shape=shape, times=times.astype(jnp.float32))

    @property
    def gaps(self) -> Bool[Array, "*measured"]:
        """The entries to fill."""
        return jnp.logical_not(
            self.observed if self.outside is None else self.observed | self.outside
        )

    @property
    def size(self) -> Int[Array, " 2"]:
        """Without the last rows and columns that are wholly outside: those are padding."""
        inside = (self.observed | self.gaps).reshape(*self.observed.shape[:2], -1).any(axis=2)
        lines = inside.any(axis=1), inside.any(axis=0)
        return jnp.stack([len(line) - jnp.argmax(line[::-1]) for line in lines])

    def measure(self, estimate: Tensor) -> Inexact[Array, "*measured"]:
        """The values that this estimate would give."""
        if self.operator is None:
            return estimate
        return self.operator(estimate, *[self] * needs_two(self.operator))
