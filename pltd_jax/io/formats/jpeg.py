"""JPEG, which is only read: saving one would change the observed entries."""

from pathlib import Path

import numpy as np
from PIL import ImageOps, JpegImagePlugin

from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import check_size
from pltd_jax.io.formats.grid import place_beside
from pltd_jax.io.formats.raster import Raster, Selection, present


def read(path: Path, selection: Selection) -> Raster:
    with JpegImagePlugin.JpegImageFile(path) as image:
        check_size((image.height, image.width, len(image.getbands())), np.uint8)
        if image.mode == "CMYK":
            raise InputError("it is CMYK; convert it to RGB.")
        # An editor shows the photograph upright, so that is how its mask was drawn.
        upright = ImageOps.exif_transpose(image)
    texts = {"Comment": upright.info.get("comment")}
    metadata = {
        "ICC profile": upright.info.get("icc_profile"),
        "EXIF": upright.info.get("exif"),
        "dpi": upright.info.get("dpi"),
        "text": {key: text.decode(errors="replace") for key, text in present(texts).items()},
        "XMP": upright.info.get("xmp"),
        "IPTC": "photoshop" in upright.info,
    }
    return Raster(np.array(upright), metadata=present(metadata) | place_beside(path))
