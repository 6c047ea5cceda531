"""A TIFF of several planes: the slices of a volume, frames, channels, or all of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, imwrite

from pltd_jax.data.gaps import nodata_from
from pltd_jax.data.shapes import Windowed, whole
from pltd_jax.errors import InputError
from pltd_jax.io.formats import meaning, tiff_tags
from pltd_jax.io.formats.checks import check_size
from pltd_jax.io.formats.raster import Raster, present
from pltd_jax.io.formats.tiff_axes import Arrangement

UNKEPT_TAGS = {"PageName", "GDAL_METADATA"}
LOSSLESS = ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD", "LZMA")
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def read(file: TiffFile, pages: Sequence[TiffPage]) -> Raster:
    first = pages[0]
    if any((page.shape, page.dtype) != (first.shape, first.dtype) for page in pages):
        raise InputError(f"its {len(pages)} pages differ in size or type; save one on its own.")
    if any(page.photometric != first.photometric for page in pages):
        raise InputError(f"its {len(pages)} pages differ in colour space; save one on its own.")
    if first.is_geotiff:
        raise InputError(f"it has {len(pages)} mapped pages; split it with gdal_translate -sds.")
    plane = first.imagelength, first.imagewidth
    check_size((*plane, first.imagedepth, first.samplesperpixel, len(pages)), np.dtype(first.dtype))
    arrangement = Arrangement.of(file, pages)
    stack = arrangement.arranged(np.stack([page.asarray() for page in pages]))
    further, tags = arrangement.further, {tag.name for page in pages for tag in page.tags}
    has_alpha = bool(first.extrasamples) and first.extrasamples[-1] in ALPHAS
    if has_alpha and len(further) > 2:
        raise InputError(
            f"it has alpha and the axes {arrangement.axes}; save each time on its own."
        )
    describes_one_page = first.is_shaped and len(file.series) > 1
    metadata = {
        # ImageJ and OME keep their axes and spacing here.
        "description": not describes_one_page and first.description,
        "resolution": "XResolution" in tags and (first.resolution, first.resolutionunit),
        meaning.COLOUR_MAP: first.photometric == PHOTOMETRIC.PALETTE and _colours(first),
        **{f"TIFF tag {name}": True for name in sorted(tags & UNKEPT_TAGS)},
    }
    nodata = first.tags.valueof(tiff_tags.GDAL_NODATA)
    return Raster(
        stack,
        nodata=None if nodata is None else nodata_from(nodata),
        alpha_band=first.samplesperpixel if has_alpha else None,
        volume=further[0] not in "CS" and (stack.ndim == 3 or further == "ZT"),
        metadata=present(metadata),
        layout={"pages": _storage(first), "arrangement": arrangement},
    )


def check(like: Raster) -> list[str]:
    check_size(like.data.shape, like.data.dtype)
    ycbcr = ["YCbCr colour space"] if "pages" in like.layout else []
    kept = ["nodata", "description", "resolution", *tiff_tags.KEPT, *meaning.MEANINGS, *ycbcr]
    return like.dropped(kept)


def write(path: Path, data: Windowed, like: Raster) -> None:
    image, metadata = np.ma.getdata(whole(data)), like.metadata
    if arrangement := like.layout.get("arrangement"):
        pages, options = arrangement.pages(image), like.layout["pages"]
    else:
        pages, options = np.moveaxis(image, -1, 0), _usual_storage(like)
        pages = pages[..., 0] if pages.shape[3] == 1 else pages
    if bits := metadata.get(meaning.BITS):  # tifffile packs no samples that it compresses
        options = {**options, "bitspersample": bits, "compression": None, "predictor": None}
        pages = pages.astype(bool) if bits == 1 else pages
    resolution, unit = metadata.get("resolution", (None, None))
    nodata = (
        [] if like.nodata is None else [(tiff_tags.GDAL_NODATA, "s", 0, str(like.nodata), False)]
    )
    imwrite(
        path,
        pages,
        description=metadata.get("description", "").encode() or None,
        resolution=resolution,
        resolutionunit=unit,
        metadata=None,
        extratags=nodata,
        **options,
    )
    tiff_tags.add(path, tiff_tags.of_metadata(metadata))


def _colours(page: TiffPage) -> dict[int, tuple[int, ...]]:
    table = np.asarray(page.colormap)
    return dict(enumerate(map(tuple, (table >> 8 if table.max() > 255 else table).T.tolist())))


def _storage(page: TiffPage) -> dict[str, Any]:
    """As tifffile's options."""
    is_lossless = getattr(page.compression, "name", "") in LOSSLESS
    is_decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and not is_lossless
    tile = (page.tiledepth, page.tilelength, page.tilewidth)
    return present(
        {
            "photometric": "rgb" if is_decoded_to_rgb else page.photometric,
            "extrasamples": page.extrasamples,
            "planarconfig": page.samplesperpixel > 1 and page.planarconfig,
            "compression": page.compression if is_lossless else COMPRESSION.ADOBE_DEFLATE,
            "predictor": is_lossless and page.predictor > 1,
            "volumetric": page.imagedepth > 1,
            "tile": page.is_tiled and tile[page.imagedepth == 1 :],
        }
    ) | ({"colormap": page.colormap} if page.photometric == PHOTOMETRIC.PALETTE else {})


def _usual_storage(like: Raster) -> dict[str, Any]:
    """For frames from another format."""
    bands, metadata = like.data.shape[2], like.metadata
    has_alpha = like.alpha_band == bands
    spaces = {meaning.INVERTED: "miniswhite", meaning.CMYK: "separated"}
    usual = "rgb" if bands - has_alpha == 3 else "minisblack"
    options = {
        "photometric": next((spaces[name] for name in spaces if name in metadata), usual),
        "planarconfig": bands > 1 and "contig",
        "extrasamples": has_alpha and [ALPHAS[meaning.PREMULTIPLIED not in metadata]],
    }
    if (table := meaning.colour_table(like)) is None:
        return present(options)
    return {"photometric": "palette", "colormap": table.T.astype(np.uint16) * 257}
