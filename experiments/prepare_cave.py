"""Turns CAVE's scenes into the 256x256x31 cubes of the PLTD paper.

    python -m experiments.prepare_cave --data_dir=DATA complete_ms_data.zip

Takes zip archives of one scene or of many, and unpacked folders. Each band is resized by
antialiased bicubic interpolation, and each cube is scaled to its maximum.
"""

import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from absl import app, flags
from PIL import Image as Pillow

from pltd_jax import InputError
from pltd_jax.data.shapes import Image, whole
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Raster

SIDE, BANDS = 256, 31
PAPERS_NAMES = {
    "chart_and_stuffed_toy": "toy",
    "egyptian_statue": "statue",
    "fake_and_real_beers": "beers",
    "jelly_beans": "jelly",
    "oil_painting": "painting",
}


def prepared(scene: Path) -> Image:
    stack = whole(formats.read(scene).data)
    if stack.ndim == 4:  # grey bands that were saved as colour
        stack = stack[:, :, 0]
    if stack.shape[2] != BANDS:
        raise InputError(f"{scene.name} has {stack.shape[2]} bands, not {BANDS}.")
    bands = (Pillow.fromarray(band.astype(np.float32)) for band in np.moveaxis(stack, 2, 0))
    cube = np.dstack([band.resize((SIDE, SIDE), Pillow.Resampling.BICUBIC) for band in bands])
    return np.rint(cube.clip(0) / cube.max() * 65535).astype(np.uint16)


def prepare(source: Path, data_dir: Path) -> Iterator[Path]:
    """Yields each file that it writes."""
    with tempfile.TemporaryDirectory() as unpacked:
        folder = source
        if zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as archive:
                archive.extractall(folder := Path(unpacked))
        firsts = sorted(folder.rglob("[!.]*_ms_01.png"))
        if not firsts:
            raise InputError(f"{source} is no zip archive or folder with a NAME_ms_01.png in it.")
        for first in firsts:
            name = first.name.removesuffix("_ms_01.png")
            cube, target = prepared(first.parent), data_dir / f"{PAPERS_NAMES.get(name, name)}.npy"
            formats.write(target, cube, Raster(cube))
            yield target


def main(argv: Sequence[str]) -> None:
    if len(argv) < 2:
        raise app.UsageError("name at least one archive or folder.")
    try:
        for source in argv[1:]:
            for target in prepare(Path(source), Path(flags.FLAGS.data_dir).expanduser()):
                print(target)
    except (InputError, zipfile.BadZipFile) as error:
        sys.exit(f"prepare_cave: {error}")


if __name__ == "__main__":
    flags.DEFINE_string("data_dir", None, "Where the cubes go.", required=True)
    app.run(main)
