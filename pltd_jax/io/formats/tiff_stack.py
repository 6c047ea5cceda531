"""A TIFF of several pages. Grey pages are a volume's slices, and colour pages are frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage, imwrite

from pltd_jax.data.shapes import Windowed, whole
from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import check_size
from pltd_jax.io.formats.raster import Raster, present

UNKEPT_TAGS = {
    *("Artist", "Copyright", "DateTime", "Make", "Model", "PageName", "XMP", "ExifTag"),
    *("IJMetadata", "GDAL_METADATA", "ColorMap", "InterColorProfile"),
}


def read(pages: Sequence[TiffPage]) -> Raster:
    first = pages[0]
    if any((page.shape, page.dtype) != (first.shape, first.dtype) for page in pages):
        raise InputError(f"its {len(pages)} pages differ in size or type; save one on its own.")
    if first.is_geotiff:
        raise InputError(f"it has {len(pages)} mapped pages; split it with gdal_translate -sds.")
    check_size((*first.shape, len(pages)), np.dtype(first.dtype))
    stack = np.stack([page.asarray() for page in pages], axis=-1)
    is_planar = first.axes.startswith("S")
    has_alpha = first.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    is_decoded_to_rgb = first.photometric == PHOTOMETRIC.YCBCR
    tags = {tag.name for page in pages for tag in page.tags}
    metadata = {
        "description": first.description,  # ImageJ and OME keep their axes and spacing here
        "resolution": "XResolution" in tags and (first.resolution, first.resolutionunit),
        **{f"TIFF tag {name}": True for name in sorted(tags & UNKEPT_TAGS)},
    }
    options = {
        "photometric": "rgb" if is_decoded_to_rgb else first.photometric,
        "extrasamples": first.extrasamples,
    }
    if first.photometric == PHOTOMETRIC.PALETTE:
        options["photometric"] = "minisblack"
    return Raster(
        np.moveaxis(stack, 0, 2) if is_planar else stack,
        nodata=first.nodata if "GDAL_NODATA" in tags else None,
        alpha_band=first.samplesperpixel if has_alpha else None,
        volume=stack.ndim == 3,
        metadata=present(metadata),
        layout={"pages": present(options), "is_planar": is_planar},
    )


def check(like: Raster) -> list[str]:
    check_size(like.data.shape, like.data.dtype)
    return like.dropped(["description", "resolution"])


def write(path: Path, data: Windowed, like: Raster) -> None:
    pages = np.moveaxis(np.ma.getdata(whole(data)), -1, 0)
    is_rgb = pages.ndim == 4 and pages.shape[3] == 3
    options = {"photometric": "rgb" if is_rgb else "minisblack", **like.layout.get("pages", {})}
    if like.layout.get("is_planar"):
        pages, options["planarconfig"] = np.moveaxis(pages, 3, 1), PLANARCONFIG.SEPARATE
    elif pages.ndim == 4 and pages.shape[3] > 1:
        options["planarconfig"] = PLANARCONFIG.CONTIG
    resolution, unit = like.metadata.get("resolution", (None, None))
    # Uncompressed, as ImageJ expects of a stack that carries its description.
    imwrite(
        path,
        pages,
        description=like.metadata.get("description", "").encode() or None,
        resolution=resolution,
        resolutionunit=unit,
        metadata=None,
        **options,
    )
