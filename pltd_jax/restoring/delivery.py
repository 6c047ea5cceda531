"""From an input to its files: all checked before the fit, and written after it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Windowed
from pltd_jax.data.uncertainty import ErrorEstimate
from pltd_jax.io import formats
from pltd_jax.io.claims import hidden_beside
from pltd_jax.io.destination import LAYERS, Destination
from pltd_jax.io.formats import error_map
from pltd_jax.io.formats.other_dates import on_other_dates
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.inputs import alpha, seam
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.io.inputs.redating import delivered, frames_of
from pltd_jax.io.outputs import before_and_after, filled_layer
from pltd_jax.io.preview import encode_png
from pltd_jax.recipes.recipe import Recipe
from pltd_jax.restoring.options import Options
from pltd_jax.restoring.repair import Repair
from pltd_jax.restoring.running import Runner
from pltd_jax.restoring.store import TileStore
from pltd_jax.run.checkpoints import Checkpoints

CHECKPOINT_SECONDS = 120


@dataclass(frozen=True)
class Written:
    """What became of one input. A path is None unless that file was written."""

    status: Literal["ok", "diverged"]
    gaps: int  # how many entries were to be filled
    remarks: tuple[str, ...]  # what the command says, before the fit and after it
    recipe: Recipe
    output: Path | None = None
    filled: Path | None = None
    uncertainty: Path | None = None
    preview: Path | None = None
    error: ErrorEstimate | None = None  # what the fit expects of itself on the gaps


class Delivery:
    """`inputs` and `outputs` are those of the whole run, none of which may be harmed."""

    def __init__(
        self,
        paths: Sequence[Path],
        output: Path,
        options: Options,
        inputs: Sequence[Path],
        outputs: Sequence[Path],
    ) -> None:
        scene, raster, remarks, doubts, _ = open_scene(paths, options)
        self._raster = self._like = raster  # that of the scene, and that of the output
        if schedule := scene.schedule:
            self._raster = replace(raster, data=frames_of(raster.data, schedule.nearest))
            self._like, lost = on_other_dates(raster, delivered(scene, self._raster.data), schedule)
            doubts += lost
        self.output = output
        wanted = [name for name in LAYERS if getattr(options, name)]
        self._place = place = Destination(output, wanted, [*inputs, *options.files], outputs)
        self.warnings = [*doubts, *place.warnings(), *formats.check_writable(output, self._like)]
        store = TileStore(hidden_beside(output, "tiles"))
        self.repair = Repair(scene, options.choices, store)
        self.remarks = (*self.repair.remarks(), *remarks, *self.warnings)

    def prepare(self) -> None:
        """Once the output is claimed: tidies up after a killed run, and tries the writers."""
        place, output = self._place, self.output
        place.clear_drafts()
        self.repair.take_over_tiles()
        if self.repair.pending():
            blanks = [(path, _blank(layer.data), layer) for path, layer in self._layers()]
            place.rehearse([*blanks, (output, self._like.data, self._like)])

    def write(self) -> Written:
        repair, gaps = self.repair, self.repair.scene.census.gaps
        if repair.failure:
            return Written("diverged", gaps, self.remarks, repair.recipe)
        scene, mosaic = self._scene(), self._uncut(repair.mosaic())
        restored = delivered(scene, alpha.as_stored(mosaic, scene, self._raster))
        outputs = [(path, layer.data, layer) for path, layer in self._layers()]
        self._place.write(
            [*outputs, (self.output, restored, self._like)],
            lambda: encode_png(before_and_after(scene, mosaic)),
        )
        preview, errors, filled = map(self._place.layers.get, LAYERS)
        paths = self.output, filled, errors, preview
        written = Written(
            "ok", gaps, (*self.remarks, *repair.findings()), repair.recipe, *paths, repair.error()
        )
        repair.store.discard()
        return written

    def _scene(self) -> Scene:
        return seam.from_column(self.repair.scene, -self.repair.scene.first_column)

    def _uncut(self, image: Windowed) -> Windowed:
        return seam.rolled(image, -self.repair.scene.first_column)

    def _layers(self) -> Iterator[tuple[Path, Raster]]:
        if path := self._place.layers.get("uncertainty"):
            errors = self._uncut(self.repair.error_mosaic())
            yield path, error_map.raster_for(path, delivered(self.repair.scene, errors), self._like)
        if path := self._place.layers.get("filled"):
            refilled = self._uncut(self.repair.suspects()) if self.repair.scene.refilled else None
            marks = delivered(self.repair.scene, filled_layer(self._scene(), refilled))
            yield path, error_map.raster_for(path, marks, self._like, in_units=False)


def _blank(like: Windowed) -> Windowed:
    return np.broadcast_to(np.zeros((), like.dtype), like.shape)


def fitted(
    deliveries: Sequence[Delivery],
    options: Options,
    checkpoint_seconds: float,
    client: Any = None,
    say: Callable[[Delivery, str], None] = lambda *_: None,
) -> Iterator[Delivery]:
    """Each as soon as it can be written. The checkpoints go once all have been."""
    if not deliveries:
        return
    owner, first = {each.repair: each for each in deliveries}, deliveries[0].output
    checkpoints = Checkpoints(hidden_beside(first, "checkpoints"), checkpoint_seconds)
    runner = Runner(options.cache_dir, options.batch_size, options.progress, checkpoints, client)
    for repair in runner.repaired(list(owner), lambda each, text: say(owner[each], text)):
        yield owner[repair]
    checkpoints.discard()
