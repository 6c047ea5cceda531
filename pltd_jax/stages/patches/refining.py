"""Improves a whole estimate by one pass over its patches: lays them out for the compiled pass."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int

from pltd_jax.data.shapes import Cube, CubeMask, Noise
from pltd_jax.ops.blas import one_blas_thread
from pltd_jax.stages.patches.styles import Patching, Style

if TYPE_CHECKING:
    from pltd_jax.stages.patches.conditioning import Blocks

BANDS_AT_ONCE = 36
WHOLE_PIXEL_COMPONENTS = 6
COLOURS = 4  # the principal components of the bands that are compared
BLOCK = 4  # patches along a side of a block
BLOCKS_ON_A_CPU, BLOCKS_ON_AN_ACCELERATOR = 1, 32  # at once
# Sides, and a patch's observed entries, are rounded up to multiples of these, to compile less.
SIDE_STEP, ENTRY_STEP = 32, 8


class Evidence(NamedTuple):
    values: Cube
    observed: CubeMask
    noise: Noise | None = None  # None: the observed values are exact, and are kept


def refined(
    estimate: Cube, evidence: Evidence, patching: Patching, shift: int, style: Style
) -> Cube:
    """One pass. Each `shift` lays the patches out differently."""
    values, observed, noise = evidence
    bands = values.shape[2]
    with one_blas_thread():
        how = estimate @ _leading_components(estimate, COLOURS), patching, shift, style
        if _has_components(observed):
            # Every component is then observed wherever the bands are, and a few hold the detail.
            basis = _leading_components(estimate, WHOLE_PIXEL_COMPONENTS)
            mask = observed[..., :WHOLE_PIXEL_COMPONENTS]
            reduced = Evidence(values @ basis, mask, None if noise is None else noise @ basis**2)
            start = estimate @ basis
            return estimate + (_passed(start, reduced, *how) - start) @ basis.T
        result = np.empty_like(estimate)
        for group in np.array_split(np.arange(bands), math.ceil(bands / BANDS_AT_ONCE)):
            part = Evidence(
                values[..., group], observed[..., group], None if noise is None else noise[group]
            )
            result[..., group] = _passed(estimate[..., group], part, *how)
        return result


def bands_per_pass(observed: CubeMask) -> float:
    bands = observed.shape[2]
    return (
        WHOLE_PIXEL_COMPONENTS
        if _has_components(observed)
        else bands / math.ceil(bands / BANDS_AT_ONCE)
    )


def _has_components(observed: CubeMask) -> bool:
    """Whether there are many bands, and each pixel has all of them or none."""
    return observed.shape[2] > WHOLE_PIXEL_COMPONENTS and bool(
        (observed == observed[..., :1]).all()
    )


def _passed(
    estimate: Cube, evidence: Evidence, colours: Cube, patching: Patching, shift: int, style: Style
) -> Cube:
    import jax

    from pltd_jax.stages.patches.conditioning import Canvas, conditioned

    (height, width, bands), (values, observed, noise) = estimate.shape, evidence
    entries, margins = (
        patching.side**2 * bands,
        [(0, -size % SIDE_STEP) for size in (height, width)],
    )
    seen = _window_sums(observed.sum(axis=2), patching.side)
    needy = seen < entries + (noise is not None)
    most = min(entries, ENTRY_STEP * math.ceil(seen.max(where=needy, initial=1) / ENTRY_STEP))
    cubes: Any = (
        np.pad(cube, [*margins, (0, 0)], "symmetric")
        for cube in (estimate, colours, values, observed)
    )
    variances = np.zeros(bands, np.float32) if noise is None else np.float32(noise)
    rest: Any = np.array([height, width], np.int32), variances, _band_covariance(estimate)
    canvas, on_cpu = Canvas(*cubes, *rest), jax.default_backend() == "cpu"
    at_once = BLOCKS_ON_A_CPU if on_cpu else BLOCKS_ON_AN_ACCELERATOR
    blocks = _blocks(needy, patching.side, shift, canvas.estimate.shape[:2], at_once)
    with jax.enable_x64(False):  # the tables come from NumPy in float64
        result = np.asarray(conditioned(canvas, blocks, patching, style, most))[:height, :width]
    return np.where(observed, values, result) if noise is None else result


def _blocks(
    needy: Bool[np.ndarray, "rows columns"],
    side: int,
    shift: int,
    padded: tuple[int, ...],
    at_once: int,
) -> "Blocks":
    """Patches that overlap by about half. Blocks that need nothing come last, and do not run."""
    from pltd_jax.stages.patches.conditioning import Blocks

    stride = (side + 1) // 2

    def along(axis: int, offset: int) -> tuple[np.ndarray, np.ndarray]:
        """The corners in rows of a block each, and which of them are not repeats."""
        count = BLOCK * math.ceil((padded[axis] // stride + 2) / BLOCK)
        starts = (stride * (np.arange(count) - 1) + offset % stride).clip(0, needy.shape[axis] - 1)
        starts = np.unique(starts)
        filled, new = (
            np.pad(starts, (0, count - len(starts)), "edge"),
            np.arange(count) < len(starts),
        )
        return filled.reshape(-1, 1, BLOCK, 1), new.reshape(-1, 1, BLOCK, 1)

    rows, new_rows = along(0, shift)
    columns, new_columns = (a.transpose(1, 0, 3, 2) for a in along(1, shift + shift // stride))
    corners = np.stack(np.broadcast_arrays(rows, columns), axis=4).reshape(-1, BLOCK**2, 2)
    wanted = (needy[rows, columns] & new_rows & new_columns).reshape(-1, BLOCK**2)
    busy = wanted.any(axis=1)
    order = np.resize(np.argsort(~busy, kind="stable"), at_once * math.ceil(len(busy) / at_once))
    wanted = wanted[order] & (np.arange(len(order)) < len(busy))[:, None]
    parts: Any = (
        np.int32(corners[order]).reshape(-1, at_once, BLOCK**2, 2),
        wanted.reshape(-1, at_once, BLOCK**2),
        np.int32(math.ceil(busy.sum() / at_once)),
    )
    return Blocks(*parts)


def _window_sums(
    counts: Int[np.ndarray, "height width"], side: int
) -> Int[np.ndarray, "rows columns"]:
    table = np.pad(counts.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    return table[side:, side:] - table[side:, :-side] - table[:-side, side:] + table[:-side, :-side]


def _leading_components(image: Cube, count: int) -> Float32[np.ndarray, "bands components"]:
    """The directions in which the pixels vary most, as orthonormal columns."""
    centred = (image - image.mean(axis=(0, 1))).reshape(-1, image.shape[2])
    return np.linalg.eigh(centred.T @ centred)[1][:, -count:]


def _band_covariance(image: Cube) -> Float32[np.ndarray, "bands bands"]:
    """Of the image's differences, flattened somewhat, with a mean diagonal of 1."""
    bands = image.shape[2]
    steps = np.concatenate([np.diff(image, axis=axis).reshape(-1, bands) for axis in (0, 1)])
    variances, components = np.linalg.eigh(steps.T @ steps)
    variances = np.maximum(variances, 1e-12) ** 0.7
    return (components * (variances / variances.mean() + 0.002)) @ components.T
