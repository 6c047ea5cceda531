"""Compares the default with the two gap fillers in common use, on gaps whose truth is known.

usage: python -m experiments.gap_fillers [--landsat=SCENE.tif] [--photographs=A.png,B.png]

The Landsat 7 scene keeps its real scan-line gaps, and a shifted copy of them is hidden and scored.
The photographs are scored under text and holes that hide 10 %. About 4 minutes on two CPU cores.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from absl import app, flags, logging
from rasterio.fill import fillnodata
from skimage.restoration import inpaint_biharmonic

from experiments.markdown import heading, row
from pltd_jax import draw_mask, formats, restore, score
from pltd_jax.cli.process import tune_process
from pltd_jax.shapes import Cube, CubeMask, whole

LANDSAT = flags.DEFINE_string("landsat", None, "A GeoTIFF with NaN in its scan-line gaps.")
PHOTOGRAPHS = flags.DEFINE_list("photographs", [], "Clean 8-bit colour images.")
REFLECTANCE_BANDS = 6  # the quality band follows them
HALF_A_SCAN = 16  # rows: the gaps recur every 32


def by_gdal(image: Cube, observed: CubeMask) -> Cube:
    bands = zip(np.moveaxis(image, 2, 0), np.moveaxis(observed, 2, 0), strict=True)
    return np.dstack([fillnodata(band.copy(), known.astype(np.uint8)) for band, known in bands])


FILLERS: dict[str, Callable[[Cube, CubeMask], Cube]] = {
    "`fillnodata`": by_gdal,
    "`inpaint_biharmonic`": lambda image, observed: inpaint_biharmonic(
        image, ~observed.all(axis=2), channel_axis=2
    ),
    "`gaussian`": lambda image, observed: restore(image, observed, method="gaussian").image,
    "`pltd`": lambda image, observed: restore(image, observed).image,
}


def compare(name: str, clean: Cube, observed: CubeMask) -> None:
    hidden, damaged = np.isfinite(clean) & ~observed, np.where(observed, clean, 0)
    scores = (score(clean, fill(damaged, observed), where=hidden) for fill in FILLERS.values())
    row(name, *(f"{each.psnr:.2f}" for each in scores))


def read_scaled(path: str, bands: int) -> Cube:
    image = whole(formats.read(Path(path)).data)[..., :bands]
    return (image / np.nanmax(image)).astype(np.float32)


def main(_argv: Sequence[str]) -> None:
    tune_process(None)
    logging.set_verbosity(logging.WARNING)
    heading("PSNR on the hidden entries", *FILLERS)
    if LANDSAT.value:
        scene = read_scaled(LANDSAT.value, REFLECTANCE_BANDS)
        known = np.isfinite(scene)
        compare("Landsat 7, stripes", scene, known & np.roll(known, HALF_A_SCAN, axis=0))
    for path in PHOTOGRAPHS.value:
        photo = read_scaled(path, 3)
        for pattern in ("text", "holes"):
            compare(f"{Path(path).stem}, {pattern}", photo, draw_mask(pattern, photo.shape, 0.9))


if __name__ == "__main__":
    app.run(main)
