"""Arrays or files in, restored ones out."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool
from numpy.typing import ArrayLike

from feature_export.cache import Tokens
from pltd_jax.data.quality import listed
from pltd_jax.data.shapes import Image, whole
from pltd_jax.data.survey import survey
from pltd_jax.errors import InputError, require, require_known
from pltd_jax.io.claims import claimed
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.io.inputs.axes import AxisOrder, doubt_about
from pltd_jax.io.inputs.options import File, path_of
from pltd_jax.io.inputs.quality import Quality
from pltd_jax.io.outputs import outputs_for
from pltd_jax.recipes.choices import Choices
from pltd_jax.recipes.choose import check, choose
from pltd_jax.recipes.features import Features
from pltd_jax.recipes.task import Task
from pltd_jax.recipes.workspace import Workspace
from pltd_jax.restoring.delivery import CHECKPOINT_SECONDS, Delivery, Written, fitted
from pltd_jax.restoring.options import Options
from pltd_jax.restoring.pilot import observation_of
from pltd_jax.restoring.repair import Repair
from pltd_jax.restoring.running import Runner
from pltd_jax.restoring.store import TileStore
from pltd_jax.restoring.tiles import check_tile_size
from pltd_jax.run.jobs import Result
from pltd_jax.run.remote import connected

OF_EACH_IMAGE = (
    "data",
    "observed",
    "outside",
    "times",
    "reference",
    "reference_times",
    "weights",
    "at",
)


def restore(
    data: ArrayLike,
    observed: ArrayLike | None = None,
    *,
    outside: ArrayLike | None = None,
    times: ArrayLike | Sequence[object] | None = None,
    reference: ArrayLike | Sequence[ArrayLike] | None = None,
    reference_times: ArrayLike | Sequence[object] | None = None,
    weights: ArrayLike | None = None,
    at: ArrayLike | Sequence[object] | None = None,
    every: object = None,
    band_axis: int | None = None,
    time_axis: int | None = None,
    nodata: float | None = None,
    method: object = "auto",
    preset: str | None = None,
    backbone: object = None,
    steps: int | None = None,
    optimizer: object = None,
    learning_rate: float | None = None,
    settings: Mapping[str, object] | None = None,
    time_budget: float | None = None,
    denoise: bool = False,
    suspect: str = "keep",
    uncertainty: bool = False,
    seed: int = 0,
    tile_size: int | None = None,
    cache_dir: str | Path | None = None,
    progress: bool = False,
) -> Result:
    """Fills the gaps of one image from its other entries.

    Args:
        data: height x width [x bands [x frames]], of integers or floats. NaN, infinity and the
            masked entries of a masked array are gaps.
        observed: nonzero where an entry is known; height x width, or the data's shape. For all
            the bands of a series, it may be height x width x frames.
        outside: nonzero where an entry is neither to be filled nor used; shaped likewise.
        times: one date, duration or number of days for each frame, in any order. With them, the
            third axis of a cube is time.
        reference: another image of the same place on the same grid, or a list of them, with any
            bands and with gaps of its own. It is only learned from.
        reference_times: the reference's own dates, one for each of its frames, given as `times`
            are. For several references, a list of such lists, with None for one without dates.
        weights: how far each entry is to be trusted, from 0, which makes it a gap, to 1. It is
            shaped like a mask.
        at: the dates that the result is to have, in place of `times` and given likewise.
        every: or a step between them, from the first date on: `"10d"`, `"12h"`, `"2w"`, `"1mo"`, a
            duration or a number of days.
        band_axis: where the bands are, counted from 0, if not third. Masks and references come in
            the data's order of axes, and the result goes back in it.
        time_axis: where the frames are, if not last.
        nodata: a value that marks gaps, in a reference too. No filled entry takes it.
        method: `auto` is `pltd` for scattered gaps, and `kriging` for areas and series. Or a name
            that `pltd restore --help` lists, or your own: see docs/sweeps.md.
        preset: `fast`; `best`, which tunes itself and estimates its error; or `paper` for the
            published settings. By default `fast`, unless an option that needs `best` is given.
        backbone: a published name, a folder or your own function, in place of the preset's.
        steps: in place of the preset's.
        optimizer: a name, `module:function`, a function from a learning-rate schedule to an Optax
            transformation, or such a transformation.
        learning_rate: in place of the optimizer's default.
        settings: any further fields of the method's config, by name.
        time_budget: the seconds that `best` may spend on fitting, per image.
        denoise: whether `best` is to replace the observed entries with its estimates too.
        suspect: what becomes of a series' observed entries that the other dates contradict:
            `keep` them but learn nothing from them, `fill` them too, or `trust` them.
        uncertainty: whether to return each entry's standard error.
        seed: of the fit's starting values.
        tile_size: the longest side that is fitted in one piece.
        cache_dir: where features are kept; by default the user's cache folder.
        progress: whether to show a progress bar.

    Raises:
        InputError: for bad data, masks or settings, before any fit. A fit that diverges raises
            nothing: its result has that status, and no image.
    """
    options = dict(locals())  # so far, only the arguments
    for name in OF_EACH_IMAGE:
        options[name] = [options[name]]
    return restore_many(**options)[0]


def restore_many(
    data: Sequence[ArrayLike],
    observed: Sequence[ArrayLike | None] | None = None,
    *,
    outside: Sequence[ArrayLike | None] | None = None,
    times: Sequence[ArrayLike | Sequence[object] | None] | None = None,
    reference: Sequence[ArrayLike | Sequence[ArrayLike] | None] | None = None,
    reference_times: Sequence[ArrayLike | Sequence[object] | None] | None = None,
    weights: Sequence[ArrayLike | None] | None = None,
    at: Sequence[ArrayLike | Sequence[object] | None] | None = None,
    every: object = None,
    band_axis: int | Sequence[int | None] | None = None,
    time_axis: int | Sequence[int | None] | None = None,
    nodata: float | None = None,
    method: object = "auto",
    preset: str | None = None,
    backbone: object = None,
    steps: int | None = None,
    optimizer: object = None,
    learning_rate: float | None = None,
    settings: Mapping[str, object] | None = None,
    time_budget: float | None = None,
    denoise: bool = False,
    suspect: str = "keep",
    uncertainty: bool = False,
    seed: int = 0,
    tile_size: int | None = None,
    batch_size: int | None = None,
    cache_dir: str | Path | None = None,
    progress: bool = False,
) -> list[Result]:
    """`restore` for several images of any sizes, with one mask or None for each.

    So it is with `times`, `reference`, `reference_times`, `weights` and `at`. An axis is given once
    for all, or once for each.

    Images of one shape are fitted together, `batch_size` at a time; by default as many as suit the
    device. Each result is that of the image restored alone, up to rounding.
    """
    choices = choices_in(locals())  # so far, only the arguments
    count = len(data)
    axes = [
        axis if isinstance(axis, Sequence) else [axis] * count for axis in (band_axis, time_axis)
    ]
    lists: dict[str, Any] = {
        "masks": observed,
        "masks as outside": outside,
        "lists of times": times,
        "references": reference,
        "band axes": axes[0],
        "time axes": axes[1],
        "nodata values": [nodata] * count,
        "lists of reference times": reference_times,
        "arrays of weights": weights,
        "lists of output dates": at,
        "steps": [every] * count,
    }
    for name, each in lists.items():
        if each is not None and len(each) != count:
            raise InputError(f"there are {count} images, so give {count} {name}, or None.")
    columns = [[None] * count if each is None else each for each in lists.values()]
    opened = [scene_of(*given) for given in zip(data, *columns, strict=True)]
    orders = {Repair(scene, choices, TileStore()): order for scene, order in opened}
    repairs = list(orders)
    for repair in repairs:
        for warning in repair.warnings():
            warnings.warn(warning, stacklevel=2)
    results = {}
    for repair in Runner(cache_dir, batch_size, progress).repaired(repairs):
        results[repair] = repair.failure or _result(repair, orders[repair])
        repair.store.discard()
    return [results[repair] for repair in repairs]


def arguments_of(*given: Any, **named: Any) -> dict[str, Any]:
    """All those of a call of `restore`, by name."""
    bound = inspect.signature(restore).bind(*given, **named)
    bound.apply_defaults()
    return bound.arguments


def choices_in(arguments: Mapping[str, Any]) -> Choices:
    """From all the arguments of `restore`, by name."""
    named = "backbone", "steps", "optimizer", "learning_rate", "time_budget"
    given = {name: arguments[name] for name in named if arguments[name] is not None}
    others = "method", "preset", "seed", "tile_size", "denoise", "uncertainty", "suspect"
    settings = {**(arguments["settings"] or {}), **given}
    check(choices := Choices(settings=settings, **{name: arguments[name] for name in others}))
    check_tile_size(choices.tile_size)
    return choices


def restore_file(input: File | Sequence[File], output: File, **options: Any) -> Written:
    """Does what `pltd restore` does, for one scene or series.

    Args:
        input: a file or folder, or a list of files that are the dates of one series.
        output: its suffix chooses the format; with none, it is a folder.
        **options: named as the flags that `pltd restore --help` lists. A flag's list is a Python
            list, `--set` is the mapping `settings`, and `times` may also be as in `restore`.
            `scheduler` may also be a Dask Client, which is left open.

    Raises:
        InputError: for bad files or options, or if another restore is writing the output, before
            any fit. A fit that diverges raises nothing: its result has that status, and nothing is
            written.
        OSError: if a write fails. Older outputs are then as they were.
    """
    for name in options:
        require_known("option", name, (field.name for field in fields(Options)))
    inputs = [path_of(file) for file in listed(input)]
    require(inputs, "the list of files to restore is empty.")
    chosen = Options(**{"series": len(inputs) > 1, **options})
    require(chosen.series or len(inputs) == 1, "several files are a series; restore others singly.")
    outputs = outputs_for(inputs, output, chosen.series)
    with connected(chosen.scheduler) as client:
        delivery = Delivery(inputs, outputs[0], chosen, inputs, outputs)
        for warning in filter(
            None,
            (
                delivery.repair.scene.warning(),
                *delivery.repair.recipe.remarks(),
                *delivery.warnings,
            ),
        ):
            warnings.warn(warning, stacklevel=2)
        with claimed(delivery.output):
            delivery.prepare()
            finished = fitted([delivery], chosen, CHECKPOINT_SECONDS, client)
            [written] = (each.write() for each in finished)
    return written


def observed_from_qa(
    qa: ArrayLike,
    product: str | None = None,
    classes: str | Sequence[str] = (),
    *,
    bits: int | Sequence[int] = (),
    values: int | Sequence[int] = (),
    grow: int = 0,
    band_axis: int | None = None,
    time_axis: int | None = None,
) -> Bool[np.ndarray, "*shape"]:
    """The `observed` of `restore`, from a band of quality flags: True where an entry is usable.

    Args:
        qa: height x width [x time], of whole numbers. NaN and masked entries are gaps.
        product: `landsat`, `sentinel2`, `hls`, `modis` or another type in docs/formats.md. What
            it marks as never measured is always a gap. A `planet` QA has its 8 bands third.
        classes: those that are gaps, by name. With no classes, bits or values: the product's
            clouds, cirrus and shadows, and its unusable values.
        bits: further gaps, wherever one of these bits is set; counted from 0.
        values: further gaps, wherever the QA equals one of these.
        grow: the pixels by which those gaps are widened, within each date.
        band_axis: as in `restore`, so that `grow` finds the height and the width.
        time_axis: likewise.
    """
    quality = Quality.of(product, classes, bits, values)
    given: np.ndarray = np.ma.asarray(qa)
    require(given.size and given.ndim >= 2, f"the QA has shape {given.shape}; it must be an image.")
    order = AxisOrder.of(given.shape, band_axis, time_axis)
    if grow and band_axis is time_axis is None and (doubt := doubt_about(given.shape)):
        warnings.warn(doubt, stacklevel=2)
    return order.as_given(quality.flagged(order.arranged(given)).observed(grow))


def tokens(
    values: ArrayLike,
    observed: ArrayLike | None = None,
    *,
    backbone: object = None,
    guide_bands: tuple[int, int, int] | None = None,
    stride: int = 16,
    cache_dir: str | Path | None = None,
) -> Tokens:
    """A backbone's features of one damaged image, rows x columns x width, for a `core.Problem`.

    They are those that `restore` uses, from the same cache. This is not JAX: call it outside `jit`.
    """
    settings = {"backbone": backbone, "guide_bands": guide_bands, "stride": stride}
    scene, _ = scene_of(values, observed)
    if warning := scene.warning():
        warnings.warn(warning, stacklevel=2)
    seen = observation_of(scene, tuple(map(slice, scene.shape)))
    config: Any = choose(survey(seen), Choices("pltd", "fast", settings)).config
    with Workspace(cache_dir) as workspace:
        return Features(config).tokens(Task(lambda: seen, seen.digest, 0, workspace))


def _result(repair: Repair, order: AxisOrder) -> Result:
    scene = repair.scene
    image = order.as_given(_plain_if_whole(scene.delivered(whole(repair.mosaic()))))
    result = replace(repair.result(image), times=scene.schedule.times if scene.schedule else None)
    result = replace(result, suspect=order.as_given(scene.delivered(np.asarray(result.suspect))))
    for finding in repair.findings():
        warnings.warn(finding, stacklevel=3)
    if result.uncertainty is None:
        return result
    return replace(result, uncertainty=order.as_given(scene.delivered(result.uncertainty)))


def _plain_if_whole(image: Image) -> Image:
    """A masked array stays one only if entries outside the scene are still masked."""
    return image if np.ma.is_masked(image) else np.ma.getdata(image)
