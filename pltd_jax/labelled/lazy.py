"""The repair of a chunked DataArray as a Dask graph: plan -> the tiles of each cell -> blocks.

Which tiles there are depends on the data, and a graph is made before any is read. So the graph
follows a fixed grid of cells, none smaller than a tile. A tile belongs to the cell that holds its
first pixel, and can reach only into the next cells down and to the right.
"""

import copy
import itertools
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
from dask.delayed import delayed

from pltd_jax import api
from pltd_jax.data.schedule import Schedule
from pltd_jax.errors import DIVERGED
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.formats.unpacked import as_safely_saved
from pltd_jax.io.inputs.redating import on_schedule
from pltd_jax.labelled.parts import Area, part_of, persisted
from pltd_jax.labelled.windows import ChunkedScene
from pltd_jax.recipes.choices import Choices
from pltd_jax.restoring.repair import Repair
from pltd_jax.restoring.store import RestoredTile, TileStore
from pltd_jax.restoring.tiles import largest_side
from pltd_jax.run.workers import perform, with_arrays

Tiles = dict[str, RestoredTile]  # by their jobs' keys


class PlannedScene(NamedTuple):
    image: LabelledImage
    repair: Repair  # its jobs have the pilot's findings


def restore_lazily(
    image: LabelledImage, schedule: Schedule | None, options: dict[str, Any]
) -> xr.DataArray:
    """`options` are those of `restore`."""
    given = api.arguments_of(None, **options)
    choices, cache_dir, references = api.choices_in(given), given["cache_dir"], given["reference"]
    masks = [given[name] for name in ("observed", "outside", "weights")]
    layout = {name: given[name] for name in ("times", "band_axis", "time_axis", "nodata")}
    source = ChunkedScene.of(image, masks, references, given["reference_times"], **layout)

    side = largest_side(on_schedule(source.scene, schedule), choices.tile_size)
    rows, columns = (
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for size in image.shape[:2]
    )
    # In partials, so that Dask neither searches the arguments nor computes the arrays in them.
    plan = delayed(partial(_plan, source, schedule, choices, cache_dir))()
    cells = {
        (i, j): delayed(partial(_tiles, (row, column), cache_dir))(plan)
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns))
    }
    blocks = {}
    for i, j in cells:
        near = [cells[at] for at in itertools.product((i - 1, i), (j - 1, j)) if at in cells]
        blocks[i, j] = delayed(partial(_block, (rows[i], columns[j]), choices))(plan, *near)
    if chunks := persisted([image.array, *masks, *references]):
        blocks = _keeping(chunks, blocks)

    array, (y, x) = image.on_dates(schedule).array, image.axes[:2]

    def layer(index: int, dtype: Any) -> da.Array:
        def piece(i: int, j: int) -> da.Array:
            sizes = {y: rows[i].stop - rows[i].start, x: columns[j].stop - columns[j].start}
            shape = tuple(sizes.get(dim, size) for dim, size in array.sizes.items())
            return da.from_delayed(blocks[i, j][index], shape, dtype)

        down, across = array.get_axis_num([y, x])
        strips = ([piece(i, j) for j in range(len(columns))] for i in range(len(rows)))
        whole = da.concatenate([da.concatenate(strip, across) for strip in strips], down)
        return whole.rechunk(array.chunks)

    restored = as_safely_saved(array).copy(data=layer(0, array.dtype))
    if not choices.uncertainty:
        return restored
    return restored.assign_coords(
        standard_error=(array.dims, layer(1, np.float32), image.units),
        filled=(array.dims, layer(2, bool)),
    )


def _keeping(chunks: Sequence[Any], blocks: Mapping[Any, Any]) -> dict[Any, Any]:
    """A cluster frees the chunks that no task waits for, so one waits for each until the end."""
    after = delayed(lambda value, *_: value)
    done = after(None, *(after(None, block) for block in blocks.values()))
    freed = after(None, *(after(None, chunk, done) for chunk in chunks))
    return {cell: after(block, freed) for cell, block in blocks.items()}


def _plan(
    source: ChunkedScene, schedule: Schedule | None, choices: Choices, cache_dir: str | Path | None
) -> PlannedScene:
    source.check_values()
    source = source.settled()
    repair = Repair(on_schedule(source.scene, schedule), choices, TileStore())
    for warning in repair.warnings():
        warnings.warn(warning, stacklevel=1)
    if repair.pilot and repair.jobs:
        repair.learn(*perform(with_arrays([repair.pilot]), cache_dir))
    if repair.failure:
        raise FloatingPointError(DIVERGED)
    return PlannedScene(source.image.on_dates(schedule), repair)


def _tiles(cell: Area, cache_dir: str | Path | None, plan: PlannedScene) -> Tiles:
    def starts_here(window: Sequence[slice]) -> bool:
        pairs = zip(cell, window, strict=False)
        return all(own.start <= span.start < own.stop for own, span in pairs)

    repair = _holding(plan.repair, [])
    pairs = zip(repair.tiles, repair.jobs, strict=True)
    jobs = list({job.key: job for tile, job in pairs if starts_here(tile.window)}.values())
    outcomes = perform(with_arrays(jobs), cache_dir) if jobs else []
    for job, (result, *_) in zip(jobs, outcomes, strict=True):
        if result is None or result.image is None:
            raise FloatingPointError(DIVERGED)
        repair.record(job, result)
    return {job.key: repair.store[job.key] for job in jobs}


def _block(cell: Area, choices: Choices, plan: PlannedScene, *tiles: Tiles) -> list[np.ndarray]:
    """The values, and if asked for their standard errors and which are filled."""
    repair, part = _holding(plan.repair, tiles), part_of(plan.image, cell)
    layers = [part.with_values(repair.scene.delivered(repair.mosaic()[cell])).values]
    if choices.uncertainty:
        refilled = repair.scene.refilled and repair.suspects()[cell]
        extras = repair.error_mosaic()[cell], repair.scene.patch(cell).gaps | refilled
        layers += [part.layer(repair.scene.delivered(extra)).values for extra in extras]
    return layers


def _holding(repair: Repair, tiles: Sequence[Tiles]) -> Repair:
    """A copy with a store of its own, since tasks share the plan."""
    repair = copy.copy(repair)
    repair.store = TileStore()
    for key, tile in itertools.chain.from_iterable(each.items() for each in tiles):
        repair.store[key] = tile
    return repair
