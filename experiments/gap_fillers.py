"""Compares our methods with the two gap fillers in common use, on gaps whose truth is known.

    python -m experiments.gap_fillers --data_dir=DATA

A Landsat 7 scene, known by the NaN in its scan-line gaps, keeps those, and a shifted copy of them
is hidden and scored. A photograph is scored under text and under holes, which hide 10 %.
About 8 minutes on two CPU cores. Expect pltd to lead.
"""

from collections.abc import Iterator

import numpy as np
from rasterio.fill import fillnodata
from skimage.restoration import inpaint_biharmonic

from experiments.harness import Setup, run
from pltd_jax import draw_mask, restore, score
from pltd_jax.data.shapes import Cube, CubeMask
from pltd_jax.sweep.records import Row

REFLECTANCE_BANDS = 6  # the quality band follows them
HALF_A_SCAN = 16  # rows: the gaps recur every 32


def masks(clean: Cube) -> dict[str, CubeMask]:
    if not (known := np.isfinite(clean)).all():
        return {"scan lines": known & np.roll(known, HALF_A_SCAN, axis=0)}
    return {pattern: draw_mask(pattern, clean.shape, 0.9) for pattern in ("text", "holes")}


def fills(image: Cube, observed: CubeMask, setup: Setup) -> Iterator[tuple[Row, Cube]]:
    bands = zip(np.moveaxis(image, 2, 0), np.moveaxis(observed, 2, 0), strict=True)
    by_gdal = [fillnodata(band.copy(), known.astype(np.uint8)) for band, known in bands]
    yield {"method": "fillnodata"}, np.dstack(by_gdal)
    holes = ~observed.all(axis=2)
    yield {"method": "inpaint_biharmonic"}, inpaint_biharmonic(image, holes, channel_axis=2)
    for method in ("gaussian", "pltd"):
        result = restore(image, observed, method=method, backbone=setup.backbone, steps=setup.steps)
        made = {name: getattr(result, name) for name in ("method", "preset", "backbone")}
        yield made | {"steps": len(result.history)}, result.image


def measure(setup: Setup) -> Iterator[Row]:
    for name, image in setup.arrays().items():
        bands = image[..., :REFLECTANCE_BANDS]
        clean = (bands / np.nanmax(bands)).astype(np.float32)
        for pattern, observed in masks(clean).items():
            hidden = np.isfinite(clean) & ~observed
            for made, filled in fills(np.where(observed, clean, 0), observed, setup):
                psnr = score(clean, filled, where=hidden).psnr
                yield {"image": name, "pattern": pattern, **made, "gap_psnr": psnr}


if __name__ == "__main__":
    run(measure, images="landsat.tif,butterfly.png,airplane.png,peppers.png,house.png")
