"""usage: pltd restore INPUT... --output=PATH [--missing=MASK | --observed=MASK]

Repairs files. NaN and a file's declared nodata are gaps without any flag.
A mask is height x width, or the data's full shape.
"""

import functools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from absl import flags

from feature_export.atomic import drafted
from pltd_jax.cli import shared_flags
from pltd_jax.cli.parsing import say
from pltd_jax.cli.shared_flags import (
    BOOL,
    FLOAT,
    INTEGER,
    LIST,
    STRING,
    Flag,
    numbers,
    optional_path,
)
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats import error_map
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.preview import encode_png
from pltd_jax.io.scenes.files import Damage, before_and_after, check_destination, open_scene
from pltd_jax.io.scenes.repair import Choices, Repair, repaired
from pltd_jax.io.scenes.store import TileStore
from pltd_jax.methods import METHODS, PRESETS
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.run.checkpoints import Checkpoints
from pltd_jax.run.jobs import SHARED_SETTINGS

CHECKPOINT_SECONDS = 120
_METHODS = "\n".join(f"{name}: {advice}" for name, (_, advice) in METHODS.items())
_COLLAR = functools.partial(flags.DEFINE_enum, enum_values=["auto", "keep", "fill"])
FLAGS: list[Flag] = [
    (STRING, "output", None, "Its suffix chooses the format. With several inputs, a folder."),
    (STRING, "missing", None, "A mask that is nonzero where entries are to be filled."),
    (STRING, "observed", None, "A mask that is nonzero where entries are to be kept."),
    (STRING, "outside", None, "A mask that is nonzero where entries are neither filled nor used."),
    (STRING, "method", "pltd", f"{_METHODS}\nOr module:function."),
    (STRING, "preset", None, f"{', '.join(PRESETS)}. Default: fast, unless a flag needs best."),
    (STRING, "backbone", None, "Such as dinov3-vits16, or a folder. Default: the preset's."),
    (STRING, "optimizer", None, f"One of {', '.join(OPTIMIZERS)}; or module:function."),
    (FLOAT, "nodata", None, "A value that marks gaps, besides any in the file."),
    (LIST, "keep_bands", [], "Bands to copy through, counted from 1."),
    (LIST, "guide_bands", [], "The red, green and blue that the backbone sees."),
    (FLOAT, "learning_rate", None, "In place of the optimizer's default."),
    (INTEGER, "seed", 0, "Of the fit's starting values."),
    (INTEGER, "tile_size", None, "The longest side fitted in one piece."),
    (BOOL, "preview", False, "Also write OUTPUT.preview.png: before and after."),
    (BOOL, "uncertainty", False, "With best: also write each entry's error bar."),
    (BOOL, "denoise", False, "With best: estimate the observed entries too."),
    (_COLLAR, "collar", "auto", "The empty area round a scene. auto keeps it in a mapped scene."),
    *shared_flags.SELECTION,
    *shared_flags.FITTING,
]


class Delivery(NamedTuple):
    source: Path
    raster: Raster
    output: Path
    preview: Path | None
    uncertainty: Path | None


def run(values: flags.FlagValues, inputs: list[Path]) -> int:
    choices, damage = choices_from(values), damage_from(values)
    if not inputs or not values.output:
        raise InputError("give a file to repair and where to put it: pltd restore IN --output=OUT.")
    tasks: dict[Repair, Delivery] = {}
    outputs = _outputs(inputs, values.output)
    for source, output in zip(inputs, outputs, strict=True):
        with _skipping_if_bad(source):
            scene, raster = open_scene(source, damage)
            preview = _preview_of(output, outputs) if values.preview else None
            uncertainty = error_map.path_beside(output) if values.uncertainty else None
            if uncertainty in outputs:
                raise InputError(f"its error map would replace the output {uncertainty}.")
            for path in filter(None, (output, preview, uncertainty)):
                check_destination(path, [*inputs, *damage.masks])
            warnings = formats.check_writable(output, raster)
            store = TileStore(output.with_name(f".{output.name}.tiles"))
            repair = Repair(scene, choices, store)
            if uncertainty:
                like = error_map.raster_for(uncertainty, repair.error_mosaic(), raster)
                formats.check_writable(uncertainty, like)
            for remark in (*repair.remarks(), *warnings):
                say(f"{source}: {remark}")
            tasks[repair] = Delivery(source, raster, output, preview, uncertainty)
    folder, handled = outputs[0].with_name(f".{outputs[0].name}.checkpoints"), 0
    running = Checkpoints(folder, CHECKPOINT_SECONDS), values.batch_size, values.progress
    for repair in repaired(list(tasks), values.cache_dir, *running):
        with _skipping_if_bad(tasks[repair].source):
            _deliver(repair, tasks[repair])
            handled += 1
    if handled:
        shutil.rmtree(folder, ignore_errors=True)
    return 2 if handled < len(inputs) else int(any(repair.failure for repair in tasks))


def choices_from(values: flags.FlagValues) -> Choices:
    settings = {name: values[name].value for name in SHARED_SETTINGS}
    settings |= {"guide_bands": values.guide_bands or None, **shared_flags.assignments(values)}
    wishes = values.denoise, values.uncertainty
    return Choices(values.method, values.preset, settings, values.seed, values.tile_size, *wishes)


def damage_from(values: flags.FlagValues) -> Damage:
    return Damage(
        missing=optional_path(values.missing),
        observed=optional_path(values.observed),
        outside=optional_path(values.outside),
        nodata=values.nodata,
        collar=values.collar,
        kept_bands=numbers("keep_bands", values.keep_bands, int),
        selection=shared_flags.selection(values),
    )


def _outputs(inputs: list[Path], output: str) -> list[Path]:
    path = Path(output).expanduser()
    path = path.resolve() if path.name in ("", "..") else path  # its name is needed
    if len(inputs) == 1:
        into_folder = (path.is_dir() or output.endswith(("/", "\\"))) and not inputs[0].is_dir()
        if not into_folder:
            return [path]
    elif path.is_file() or (path.suffix and not path.is_dir()):
        raise InputError(f"with several inputs, --output must be a folder, not {path}.")
    outputs = [path / formats.output_name(source) for source in inputs]
    if len(set(outputs)) < len(outputs):
        raise InputError("two inputs have the same name, so one output would replace the other.")
    return outputs


def _preview_of(output: Path, outputs: list[Path]) -> Path:
    namesakes = any(other.stem == output.stem and other != output for other in outputs)
    return output.with_name(f"{output.name if namesakes else output.stem}.preview.png")


@contextmanager
def _skipping_if_bad(source: Path) -> Iterator[None]:
    """One bad file does not cost the others."""
    try:
        yield
    except InputError as error:
        say(f"pltd: {error}" if str(source) in str(error) else f"pltd: {source}: {error}")


def _deliver(repair: Repair, task: Delivery) -> None:
    if repair.failure:
        say(f"pltd: {task.source}: the fit diverged, so nothing is written. Lower --learning_rate.")
        return
    formats.write(task.output, repair.mosaic(), task.raster)
    if task.preview:
        with drafted(task.preview) as draft:
            draft.write_bytes(encode_png(before_and_after(repair.scene, repair.mosaic())))
    if task.uncertainty:
        like = error_map.raster_for(task.uncertainty, repair.error_mosaic(), task.raster)
        formats.write(task.uncertainty, like.data, like)
    if error := repair.error():
        say(f"{task.source}: estimated error on the gaps: {error}.")
    repair.store.discard()
    print(task.output, flush=True)
