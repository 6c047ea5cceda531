"""Arrays in, restored arrays out."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feature_export.cache import Tokens
from pltd_jax.data.gaps import check_image, mask_for
from pltd_jax.data.observation import Observation
from pltd_jax.data.shapes import Image, whole
from pltd_jax.errors import InputError
from pltd_jax.io.scenes.repair import Choices, Repair, repaired
from pltd_jax.io.scenes.scene import Scene
from pltd_jax.io.scenes.store import TileStore
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.jobs import Result, Variant
from pltd_jax.stages.features import Features
from pltd_jax.stages.task import Task
from pltd_jax.stages.workspace import Workspace


def restore(
    data: ArrayLike,
    observed: ArrayLike | None = None,
    *,
    outside: ArrayLike | None = None,
    nodata: float | None = None,
    method: object = "pltd",
    preset: str | None = None,
    backbone: object = None,
    steps: int | None = None,
    optimizer: object = None,
    learning_rate: float | None = None,
    settings: Mapping[str, object] | None = None,
    time_budget: float | None = None,
    denoise: bool = False,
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
        observed: nonzero where an entry is known; height x width, or the data's shape.
        outside: nonzero where an entry is neither to be filled nor used; shaped likewise.
        nodata: a value that marks gaps. No filled entry takes it.
        method: a name that `pltd restore --help` lists, or your own: see docs/plugins.md.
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
        uncertainty: whether `best` is to return each entry's standard error.
        seed: of the fit's starting values.
        tile_size: the longest side that is fitted in one piece.
        cache_dir: where features are kept; by default the user's cache folder.
        progress: whether to show a progress bar.

    Raises:
        InputError: for bad data, masks or settings, before any fit. A fit that diverges raises
            nothing: its result has that status, and no image.
    """
    options = dict(locals())  # so far, only the arguments
    images, masks, outsides = ([options.pop(name)] for name in ("data", "observed", "outside"))
    return restore_many(images, masks, outside=outsides, **options)[0]


def restore_many(
    data: Sequence[ArrayLike],
    observed: Sequence[ArrayLike | None] | None = None,
    *,
    outside: Sequence[ArrayLike | None] | None = None,
    nodata: float | None = None,
    method: object = "pltd",
    preset: str | None = None,
    backbone: object = None,
    steps: int | None = None,
    optimizer: object = None,
    learning_rate: float | None = None,
    settings: Mapping[str, object] | None = None,
    time_budget: float | None = None,
    denoise: bool = False,
    uncertainty: bool = False,
    seed: int = 0,
    tile_size: int | None = None,
    batch_size: int | None = None,
    cache_dir: str | Path | None = None,
    progress: bool = False,
) -> list[Result]:
    """`restore` for several images of any sizes, with one mask or None for each.

    Images of one shape are fitted together, `batch_size` at a time; by default as many as suit the
    device. Each result is that of the image restored alone, up to rounding.
    """
    named = {
        "backbone": backbone,
        "steps": steps,
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "time_budget": time_budget,
    }
    given = {name: value for name, value in named.items() if value is not None}
    settings = {**(settings or {}), **given}
    choices = Choices(method, preset, settings, seed, tile_size, denoise, uncertainty)
    masks = [[None] * len(data) if each is None else each for each in (observed, outside)]
    if any(len(each) != len(data) for each in masks):
        raise InputError(f"there are {len(data)} images, so give {len(data)} masks, or None.")
    scenes = [_scene(nodata, *arrays) for arrays in zip(data, *masks, strict=True)]
    repairs = [Repair(scene, choices, TileStore()) for scene in scenes]
    for scene in scenes:
        if warning := scene.warning():
            warnings.warn(warning, stacklevel=2)
    results = {}
    for repair in repaired(repairs, cache_dir, Checkpoints(), batch_size, progress):
        results[repair] = repair.failure or repair.result(_plain_if_whole(whole(repair.mosaic())))
        repair.store.discard()
    return [results[repair] for repair in repairs]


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
    scene = _scene(None, values, observed, None)
    if warning := scene.warning():
        warnings.warn(warning, stacklevel=2)
    seen = Observation.of(*scene.patch(tuple(map(slice, scene.shape)))[:2])
    config: Any = Variant("pltd", "fast", settings).configs(seen)[-1]
    config.check(seen)
    with Workspace(cache_dir) as workspace:
        return Features(config).tokens(Task(lambda: seen, seen.digest, 0, workspace))


def _plain_if_whole(image: Image) -> Image:
    """A masked array stays one only if entries outside the scene are still masked."""
    return image if np.ma.is_masked(image) else np.ma.getdata(image)


def _scene(
    nodata: float | None, data: ArrayLike, observed: ArrayLike | None, outside: ArrayLike | None
) -> Scene:
    array = np.asarray(data)
    if isinstance(data, np.ma.MaskedArray):
        array = np.ma.masked_array(array, np.ma.getmaskarray(data))  # a hard mask would stay on
    check_image(array)
    known, beyond = (
        None if mask is None else mask_for(array.shape, mask) for mask in (observed, outside)
    )
    return Scene(array, known, beyond, () if nodata is None else (nodata,))
