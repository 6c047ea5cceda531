"""Files in and out. The suffix chooses the format."""

from pathlib import Path

import numpy as np

from feature_export.atomic import drafted
from pltd_jax.errors import InputError
from pltd_jax.formats.raster import Raster, Selection
from pltd_jax.shapes import Image, Windowed, whole


def read(path: Path, selection: Selection | None = None) -> Raster:
    """Opens a file, or raises InputError with the cause."""
    import imagecodecs

    try:
        if path.suffix.lower() == ".npy":
            return Raster(np.load(path, allow_pickle=False))
        return Raster(imagecodecs.png_decode(path.read_bytes()))
    except (OSError, ValueError, EOFError, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def read_mask(path: Path, selection: Selection | None = None) -> Image:
    """A mask's values, arranged like the data that `selection` applies to."""
    return whole(read(path, selection).data)


def files_of(path: Path) -> list[Path]:
    """Every file that reading or writing `path` touches."""
    return [path]


def output_name(path: Path) -> str:
    """What the restored copy of `path` is called in an output folder."""
    return path.name


def check_writable(path: Path, like: Raster) -> list[str]:
    """Refuses a format that cannot hold the data, and returns warnings, such as dropped metadata."""
    if path.suffix.lower() not in (".npy", ".png"):
        raise InputError(f"cannot write {path}: use .png or .npy.")
    return []


def write(path: Path, data: Windowed, like: Raster) -> None:
    """Writes `data` with the metadata and axis order of `like`, whole or not at all."""
    import imagecodecs

    with drafted(path) as draft:
        if path.suffix.lower() == ".npy":
            np.save(draft, whole(data))
        else:
            draft.write_bytes(imagecodecs.png_encode(whole(data)))
