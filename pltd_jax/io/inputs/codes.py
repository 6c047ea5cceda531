"""Which values a fill may take, where a file's are codes or have an odd depth."""

from dataclasses import replace

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import strips
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats.meaning import BITS, colour_table, full_scale
from pltd_jax.io.formats.raster import Raster

LARGEST_STEP = 48  # of 255, between neighbouring colours of a table that shows a quantity


def within_codes(scene: Scene, raster: Raster) -> Scene:
    """Refuses to fill classes, since a number between two codes is no class between them."""
    if BITS in raster.metadata:
        top = full_scale(raster)
        scene = replace(scene, highest=top - (top in scene.nodata))
    table, classes = colour_table(raster), sorted({*raster.class_bands} - {*scene.kept_bands})
    if not (classes or table is not None) or not scene.census.gaps:
        return scene
    if classes or table is None:
        raise InputError(
            f"band {classes[0]} holds classes or labels, which cannot be interpolated. Among other "
            "bands, name it in --keep_bands."
        )
    patches = map(scene.patch, strips(scene.shape))
    codes = np.unique(np.concatenate([np.unique(patch.data[patch.known]) for patch in patches]))
    shades = table[max(0, int(codes[0])) : max(0, int(codes[-1])) + 1].astype(int)
    require(
        np.abs(np.diff(shades, axis=0)).max(initial=0) <= LARGEST_STEP,
        "its values are classes under a colour table, which cannot be interpolated. Expand a "
        "picture with gdal_translate -expand rgb; of a quantity, drop the table.",
    )
    return replace(scene, codes=codes)
