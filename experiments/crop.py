"""Writes the centre of an image, with evenly spaced bands, under a name that says its size.

    python -m experiments.crop --data_dir=DATA --size=32x32x16 pavia.npy

That reads DATA/pavia.npy and writes DATA/pavia_32x32x16.npy. A size of 32x32 keeps every band.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import app, flags

from pltd_jax import InputError
from pltd_jax.data.shapes import Image, whole
from pltd_jax.errors import require
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Raster


def cropped(image: Image, size: str) -> Image:
    require(
        re.fullmatch(r"[1-9]\d*(x[1-9]\d*){1,2}", size),
        f"the size is '{size}'; give HEIGHTxWIDTH or HEIGHTxWIDTHxBANDS.",
    )
    height, width, *bands = sides = [int(side) for side in size.split("x")]
    require(
        len(sides) <= image.ndim and np.all(np.less_equal(sides, image.shape[: len(sides)])),
        f"an image of shape {image.shape} has no crop of {size}.",
    )
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    centre = image[top : top + height, left : left + width]
    if not bands:
        return centre
    return centre[:, :, np.linspace(0, image.shape[2] - 1, bands[0]).round().astype(int)]


def write_crop(source: Path, size: str, data_dir: Path) -> Path:
    crop = cropped(whole(formats.read(source).data), size)
    target = data_dir / f"{source.stem}_{'x'.join(map(str, crop.shape))}.npy"
    formats.write(target, crop, Raster(crop))
    return target


def main(argv: Sequence[str]) -> None:
    if len(argv) < 2:
        raise app.UsageError("name at least one image.")
    data_dir = Path(flags.FLAGS.data_dir).expanduser()
    try:
        for name in argv[1:]:
            print(write_crop(data_dir / Path(name).expanduser(), flags.FLAGS.size, data_dir))
    except InputError as error:
        sys.exit(f"crop: {error}")


if __name__ == "__main__":
    flags.DEFINE_string(
        "data_dir", None, "Where crops go; names are relative to it.", required=True
    )
    flags.DEFINE_string("size", None, "HEIGHTxWIDTH or HEIGHTxWIDTHxBANDS.", required=True)
    app.run(main)
