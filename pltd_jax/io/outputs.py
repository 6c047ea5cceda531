"""Where outputs go, the checks that keep them from harming inputs, and what goes beside them."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from feature_export.atomic import DRAFT_PREFIX
from pltd_jax.data.gaps import holds_data
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.errors import InputError
from pltd_jax.io import formats, preview
from pltd_jax.io.formats.raster import OnDisk
from pltd_jax.io.inputs.options import File, path_of
from pltd_jax.io.protection import Inputs

SHOWN_DATES = 6


def grouped(inputs: Sequence[Path], series: bool) -> list[list[Path]]:
    """The files of each scene."""
    return [list(inputs)] if series else [[path] for path in inputs]


def outputs_for(inputs: Sequence[Path], output: File, series: bool) -> list[Path]:
    """One for each scene."""
    path = path_of(output)
    if path.name in ("", ".."):  # its name is needed
        path = path.resolve()
    elif ".." in path.parts and not path.parent.is_dir():  # new folders would change it
        path = Path(os.path.realpath(path.parent), path.name)
    if series:
        return [path]
    if len(inputs) == 1:
        names_folder = path.is_dir() or os.fspath(output).endswith(("/", "\\"))
        if not names_folder or _is_store(path) or inputs[0].is_dir():
            return [path]
    elif path.is_file() or _is_store(path) or (path.suffix and not path.is_dir()):
        raise InputError(f"with several inputs, --output must be a folder, not {path}.")
    outputs = [path / formats.output_name(source) for source in inputs]
    if len(set(outputs)) < len(outputs):
        raise InputError("two inputs have the same name, so one output would replace the other.")
    return outputs


def preview_of(output: Path, outputs: Sequence[Path]) -> Path:
    namesakes = any(other.stem == output.stem and other != output for other in outputs)
    return output.with_name(f"{output.name if namesakes else output.stem}.preview.png")


def filled_layer(scene: Scene, also: Windowed | None = None) -> Windowed:
    """Shaped like the data: 1 at the entries that are filled, and 0 at all others."""

    def read(area: tuple[slice, slice]) -> Image:
        gaps = scene.patch(area).gaps
        marks = np.zeros((*gaps.shape[:2], *scene.data.shape[2:]), np.uint8)
        marks[np.s_[:, :, scene.active_bands] if scene.kept_bands else ...] = gaps
        return marks if also is None else marks | also[area]

    return OnDisk(scene.data.shape, np.dtype(np.uint8), read)


def check_destination(path: Path, inputs: Inputs | None = None) -> None:
    """Refuses a path that cannot be written, or whose writing would touch an input."""
    try:
        if inputs:
            inputs.check([path, *formats.files_of(path)])
        if path.is_dir() and path.suffix and not _is_store(path):
            raise InputError(f"{path} is a folder; choose another name.")
        existing = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
        tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=existing).cleanup()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error


def _is_store(path: Path) -> bool:
    """Whether it is one output, though a folder."""
    return formats.named_format(path) == "zarr"


def before_and_after(scene: Scene, restored: Windowed) -> preview.Picture:
    """The scene with its gaps in black, beside its repair. Of slices or a video, the middle.

    Of a series, several dates from left to right, with the repair below.
    """
    longest = preview.LONGEST_SIDE // (2 if scene.times else 1)
    before, after, filled = (
        scene.delivered(preview.thinned(image, longest))
        for image in (scene.data, restored, filled_layer(scene))
    )
    before, after = (
        np.where(holds_data(image, scene.nodata) & shown, image, np.nan)
        for image, shown in ((before, filled == 0), (after, True))
    )
    if scene.times is None:
        middle = [scene.active_bands[len(scene.active_bands) // 2] + 1] * 3
        bands = middle if scene.volume else colour_bands(scene)
        rows = [[preview.colours(image, bands) for image in (before, after)]]
    else:
        frames = shown_frames(scene.delivered(np.array(scene.times)), filled)
        rows = [[frame_colours(scene, image, at) for at in frames] for image in (before, after)]
    repaired = np.concatenate(rows[-1] if scene.times else rows[-1][1:])
    limits = preview.display_limits(repaired, scene.data.dtype)
    return preview.in_rows([[preview.picture(each, limits) for each in row] for row in rows])


def shown_frames(days: Float[np.ndarray, " frames"], marked: Image) -> list[int]:
    """A few in order of time, spread over those that have a mark if there are many."""
    order = np.argsort(days, kind="stable")
    has_marks = marked.reshape(-1, len(days))[:, order].any(axis=0)
    order = order[has_marks] if len(order) > SHOWN_DATES and has_marks.any() else order
    steps = np.linspace(0, len(order) - 1, min(SHOWN_DATES, len(order)))
    return order[steps.round().astype(int)].tolist()


def frame_colours(scene: Scene, series: Image, frame: int) -> preview.Colours:
    return preview.colours(series[..., frame], colour_bands(scene) if series.ndim == 4 else None)


def colour_bands(scene: Scene) -> list[int]:
    """Red, green and blue among all its bands, counted from 1."""
    return [scene.active_bands[band - 1] + 1 for band in scene.rgb]
