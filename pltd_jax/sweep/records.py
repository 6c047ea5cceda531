"""What is kept of a finished job."""

import functools
import platform
from importlib import metadata
from typing import Any, NamedTuple

from pltd_jax.jobs import Result
from pltd_jax.metrics import score
from pltd_jax.sweep.images import Truth
from pltd_jax.sweep.plan import Planned

Row = dict[str, Any]

COLUMNS = (
    *("image", "pattern", "sampling_rate", "method", "preset", "backbone", "optimizer"),
    *("learning_rate", "settings", "seed", "steps", "psnr", "ssim", "sam", "parameters"),
    *("seconds", "status", "device", "job"),
)


class Point(NamedTuple):
    """One look at a fit under way. The PSNR is for the curves alone: no fit ever sees it."""

    step: int
    seconds: float
    loss: float
    psnr: float


def row_of(planned: Planned, result: Result, truth: Truth, peak: float | None, device: str) -> Row:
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
    return {column: row.get(column) for column in COLUMNS}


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
