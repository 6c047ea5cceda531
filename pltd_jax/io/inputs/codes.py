"""Which values a fill may take, by what a file says of its bands."""

from dataclasses import replace

import numpy as np

from pltd_jax.data.colour import band_count
from pltd_jax.data.gaps import holds_data
from pltd_jax.data.possible import Declared
from pltd_jax.data.scene import Scene, classes_refused
from pltd_jax.data.shapes import Image, strips
from pltd_jax.errors import require
from pltd_jax.io.formats.limits import FEW_CODES, UNLIMITED
from pltd_jax.io.formats.meaning import BITS, colour_table, full_scale
from pltd_jax.io.formats.packing import Packing
from pltd_jax.io.formats.raster import Raster

LARGEST_STEP = 48  # of 255, between neighbouring colours of a table that shows a quantity


def within_codes(scene: Scene, raster: Raster) -> Scene:
    """Refuses to fill classes, since a number between two codes is no class between them."""
    if BITS in raster.metadata:
        top = full_scale(raster)
        scene = replace(scene, highest=top - (top in scene.nodata))
    table, classes = colour_table(raster), sorted({*raster.class_bands} - {*scene.kept_bands})
    declared = declared_in(raster)
    may_be_classes = classes or table is not None or any(own.flags for own in declared)
    if may_be_classes and not scene.census.gaps:
        return scene
    if classes:
        raise classes_refused(classes[0])
    scene = replace(scene, declared=declared)
    if table is None:
        return scene
    patches = map(scene.patch, strips(scene.shape))
    codes = np.unique(np.concatenate([np.unique(patch.data[patch.known]) for patch in patches]))
    shades = table[max(0, int(codes[0])) : max(0, int(codes[-1])) + 1].astype(int)
    require(
        np.abs(np.diff(shades, axis=0)).max(initial=0) <= LARGEST_STEP,
        "its values are classes under a colour table, which cannot be interpolated. Expand a "
        "picture with gdal_translate -expand rgb; of a quantity, drop the table.",
    )
    return replace(scene, codes=codes)


def declared_in(raster: Raster) -> tuple[Declared, ...]:
    """A folder's bands are what the files of its first frame say. GDAL has attributes as tags."""
    bands = band_count(raster.data.shape)
    if members := raster.layout.get("members"):
        files = [declared_in(member.raster) for member in members[:bands]]
        is_split = band_count(members[0].raster.data.shape) < bands
        declared = tuple(each[0] for each in files) if is_split else files[0]
    else:
        declared = raster.declared or tuple(_tagged(raster, band) for band in range(bands))
    if len(set(raster.metadata.get("units", ()))) < 2:
        return declared
    numbered = enumerate(declared, start=1)
    return tuple(replace(own, variable=own.variable or f"band {n}") for n, own in numbered)


def _tagged(raster: Raster, band: int) -> Declared:
    metadata, tags = raster.metadata, raster.metadata.get("tags", {})
    names = {"scales": "scale_factor", "offsets": "add_offset", "units": "units"}
    own = {names[key]: metadata[key][band] for key in names.keys() & metadata.keys()}
    attributes = {**tags.get((0, None), {}), **tags.get((band + 1, None), {}), **own}

    def sample() -> Image:
        values = np.atleast_3d(raster.data[next(strips(raster.data.shape))])[:, :, band]
        return np.ma.getdata(values)[
            holds_data(values, () if raster.nodata is None else (raster.nodata,))
        ]

    packing = Packing.of(raster.data.dtype, attributes, sample)
    if (valid := (packing.low, packing.high)) == UNLIMITED:
        return packing.declared
    # Tags outlive the values that they were true of, so the range must leave out few.
    inside = packing.valid(np.unique(sample()))
    is_true = inside.any() and np.count_nonzero(~inside) <= FEW_CODES
    return replace(packing.declared, valid=valid if is_true else None)
