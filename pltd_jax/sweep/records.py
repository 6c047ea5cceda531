"""What is kept of a finished job."""

import functools
import math
import platform
from collections import defaultdict
from collections.abc import Iterable
from importlib import metadata
from typing import Any

import numpy as np

from pltd_jax.data.metrics import default_peak, psnr, score
from pltd_jax.data.observation import Observation, nearest_of_type
from pltd_jax.data.shapes import Cube, Image, ImageMask
from pltd_jax.data.uncertainty import NINETY_PERCENT, error_estimate, gap_sums
from pltd_jax.methods.base import Method
from pltd_jax.methods.config import typed
from pltd_jax.methods.descending import Descending
from pltd_jax.methods.optimizers import ARGUMENT
from pltd_jax.recipes.task import Fit
from pltd_jax.run.execute import Point
from pltd_jax.run.jobs import Done, Job, Result
from pltd_jax.sweep.images import Truth

Row = dict[str, Any]

CASE = ("image", "pattern", "sampling_rate", "seed", "operator", "noise")
VARIANT = ("method", "preset", "backbone", "optimizer", "learning_rate", "settings", "revision")
# A column for each swept setting follows these.
COLUMNS = (
    *("image", "pattern", "sampling_rate", "method", "preset", "backbone", "optimizer"),
    *("learning_rate", "settings", "seed", "steps", "psnr", "ssim", "sam", "parameters"),
    *("estimated_gap_psnr", "gap_psnr", "coverage", "seconds", "status", "device", "job"),
    *("fit_psnr", "final_loss", "revision", "operator", "noise"),
    *(WRAPPING := ("schedule", "clip", "beta2", "weight_decay", "optimizer_arguments")),
)


def fit_psnr(truth: Truth, seen: Observation, estimate: Cube, peak: float | None) -> float:
    if not np.isfinite(estimate).all():
        return math.nan
    return psnr(
        truth.image,
        _comparable(seen.completed(estimate), seen, truth),
        peak=peak,
        where=truth.valid,
    )


def _comparable(image: Image, seen: Observation, truth: Truth) -> Image:
    """In the truth's type, and with the outliers kept, as `restore` keeps them."""
    if seen.noisy:
        return nearest_of_type(image, truth.image.dtype)
    image.flat[list(seen.outliers)] = truth.image.flat[list(seen.outliers)]
    return image


def record_of(
    job: Job, done: Done, labels: Row, truth: Truth, peak: float | None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Its notes and its arrays. `labels` are the columns that the plan knows."""
    (seen, task, _, estimate), recipe, fit = done, job.recipe, done.estimate.fit
    result, config = job.result_of(done), recipe.config.resolved()
    steps, loss = len(result.history), float(result.history[-1]) if fit else None
    row = {
        **labels,
        **{name: getattr(result, name) for name in ("method", "preset", "backbone", "status")},
        **{name: config.get(name) for name in ("optimizer", "learning_rate")},
        "optimizer_arguments": _arguments(recipe.config),
        "steps": steps,
        "parameters": result.parameters,
        "seconds": round(result.seconds, 3),
        "device": fit.device if fit else "cpu",
        "job": job.key,
        "final_loss": loss,
    }
    curve = [Point(*point) for point in (fit.curve if fit else ()) if point[0] < steps]
    arrays = {"observed": seen.known, "loss": result.history}
    if seen.noisy:
        arrays["damaged"] = nearest_of_type(seen.data, truth.image.dtype)
    if result.image is not None:
        arrays["restored"] = _comparable(result.image, seen, truth)
        row |= vars(score(truth.image, arrays["restored"], peak=peak, where=truth.valid))
        row |= _trust(result, truth.image, truth.valid & ~seen.known, peak)
        row["fit_psnr"] = fit_psnr(
            truth,
            task.observation,
            estimate.cube if estimate.fitted is None else estimate.fitted,
            peak,
        )
        seconds = fit.seconds if fit else result.seconds
        curve.append(Point(steps, seconds, math.nan if loss is None else loss, row["fit_psnr"]))
    record = {
        "row": {column: row.get(column) for column in COLUMNS},
        "config": config | {"reference": True} if seen.reference else config,
        "data": job.source[:8],
        "tuning": result.tuning,
        "random_seed": job.seed,
        "backbone_revision": recipe.backbone and task.workspace.cache.revision(recipe.backbone),
        "versions": versions(),
        "curve": [_with_traces(point, fit) for point in curve],
    }
    return record, arrays


def _arguments(config: Method) -> str | None:
    """The optimizer's numbers that have no column of their own, with their defaults."""
    if not isinstance(config, Descending):
        return None
    named = {ARGUMENT + keyword for keyword in config.optimizer.keywords.values()}
    return " ".join(
        f"{name.removeprefix(ARGUMENT)}={typed(value)}"
        for name, value in config.resolved().items()
        if name.startswith(ARGUMENT) and name not in named and value is not None
    )


def _with_traces(point: Point, fit: Fit | None) -> Row:
    """The metrics are those of the last step taken, or at step 0 of the first."""
    if fit is None:
        return point._asdict()
    index = max(0, point.step - 1)
    objective, gradient_norm, _ = fit.traces[index].tolist()
    evaluations = float(fit.traces[: point.step, 2].sum(dtype=float))
    more = {"objective": objective, "gradient_norm": gradient_norm, "evaluations": evaluations}
    return point._replace(loss=float(fit.history[index]))._asdict() | more


def completed_rows(records: Iterable[dict[str, Any]], axes: Iterable[str]) -> list[Row]:
    """With a column for each axis, and with labels that no two different computations share."""
    pairs = [(dict.fromkeys(COLUMNS) | each["row"], _values(each)) for each in records]
    cells, differing = defaultdict(list), defaultdict[Any, set[str]](set)
    for row, values in pairs:
        row["revision"], row["noise"] = row["revision"] or "1", row["noise"] or 0.0
        row |= {name: values.get(name) for name in WRAPPING[:-1]}
        cells[tuple(map(row.get, VARIANT)), tuple(map(row.get, CASE))].append(values)
    for (variant, _), (first, *others) in cells.items():
        for other in others:
            differing[variant] |= {k for k in first.keys() & other.keys() if first[k] != other[k]}
    named = {word.partition("=")[0] for row, _ in pairs for word in row["settings"].split()}
    columns = [name for name in dict.fromkeys([*axes, *sorted(named)]) if name not in COLUMNS]
    for row, values in pairs:
        for name in sorted(differing[tuple(map(row.get, VARIANT))]):
            row["revision"] += f" {name}={typed(values.get(name))}"
        for name in columns:
            value = values.get(name)
            row[name] = typed(value) if isinstance(value, list | tuple) else value
    return [row for row, _ in pairs]


def _values(record: dict[str, Any]) -> Row:
    """What may tell it from a row with the same labels, as an edited mask's would have."""
    data = {"data": record["data"]} if "data" in record else {}
    return {"format": record.get("format", 1), **record["config"], **data}


def _trust(result: Result, clean: Image, gaps: ImageMask, peak: float | None) -> Row:
    """What a result expects of itself, beside what is true."""
    if result.image is None or result.uncertainty is None or not gaps.any():
        return {}
    expected = error_estimate(gap_sums(result.uncertainty, gaps), peak or default_peak(clean))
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
