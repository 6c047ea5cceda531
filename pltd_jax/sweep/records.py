"""What is kept of a finished job."""

import functools
import platform
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.jobs import Result
from pltd_jax.metrics import default_peak, psnr, score
from pltd_jax.shapes import Image, ImageMask
from pltd_jax.sweep.images import Truth
from pltd_jax.sweep.plan import Planned
from pltd_jax.trust import NINETY_PERCENT, error_estimate

Row = dict[str, Any]

COLUMNS = (
    *("image", "pattern", "sampling_rate", "method", "preset", "backbone", "optimizer"),
    *("learning_rate", "settings", "seed", "steps", "psnr", "ssim", "sam", "parameters"),
    *("estimated_gap_psnr", "gap_psnr", "coverage", "seconds", "status", "device", "job"),
)


class Point(NamedTuple):
    """One look at a fit under way. The PSNR is for the curves alone: no fit ever sees it."""

    step: int
    seconds: float
    loss: float
    psnr: float


def row_of(
    planned: Planned,
    result: Result,
    truth: Truth,
    known: ImageMask,
    peak: float | None,
    device: str,
) -> Row:
    config = result.config.as_json()
    further = (name for name in planned.changes if name in planned.variant.settings)
    row = {
        **planned.case._asdict(),
        "method": result.method,
        "preset": result.preset,
        "backbone": result.backbone,
        "optimizer": config.get("optimizer"),
        "learning_rate": config.get("learning_rate"),
        "settings": " ".join(
            f"{name}={_typed(config[name])}"
            for name in further
            if name not in ("backbone", "optimizer", "learning_rate")
        ),
        "steps": len(result.history),
        "parameters": result.parameters,
        "seconds": round(result.seconds, 3),
        "status": result.status,
        "device": device,
        "job": planned.id,
    }
    if result.image is not None:
        row |= vars(score(truth.image, result.image, peak=peak, where=truth.valid))
        row |= _trust(result, truth.image, truth.valid & ~known, peak)
    return {column: row.get(column) for column in COLUMNS}


def _trust(result: Result, clean: Image, gaps: ImageMask, peak: float | None) -> Row:
    """What a result expects of itself, beside what is true."""
    if result.image is None or result.uncertainty is None or not gaps.any():
        return {}
    expected = error_estimate([(result.uncertainty, gaps)], peak or default_peak(clean))
    misses = np.abs(clean[gaps] - result.image[gaps].astype(float))
    return {
        "estimated_gap_psnr": expected and expected.psnr,
        "gap_psnr": psnr(clean, result.image, peak=peak, where=gaps),
        "coverage": float(np.mean(misses <= NINETY_PERCENT * result.uncertainty[gaps])),
    }


@functools.cache
def versions() -> dict[str, str]:
    packages = ("pltd-jax", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "scikit-image")
    return {
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }


def _typed(value: object) -> str:
    """As --set takes it."""
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
