"""How a map of standard errors is saved beside a restored file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import OnDisk, Raster

# What places the entries in space, or scales them. An offset or a nodata value would falsify it.
SHARED_METADATA = (
    *("CRS", "transform", "ground control points", "RPCs", "scales", "units", "band names"),
    *("ENVI map info", "ENVI coordinate system string"),
    *("affine and NIfTI header", "EXIF", "resolution"),
)


def path_beside(output: Path) -> Path:
    if not output.suffix:
        return output.with_name(f"{output.name}_uncertainty")
    suffix = output.name[-7:] if output.name.lower().endswith(".nii.gz") else output.suffix
    return output.with_name(f"{output.name.removesuffix(suffix)}.uncertainty{suffix}")


def raster_for(path: Path, deviations: Windowed, like: Raster) -> Raster:
    """In float32; in a PNG, which has no floats, in the picture's own type and opaque."""
    metadata = {name: like.metadata[name] for name in SHARED_METADATA if name in like.metadata}
    if scaling := like.metadata.get("slope and intercept"):
        metadata["slope and intercept"] = abs(scaling[0]), 0.0
    raster = replace(like, data=deviations, nodata=None, metadata=metadata, layout={})
    if formats.named_format(path) != "png":
        return replace(raster, alpha_band=None)

    def rounded(window: tuple[slice, slice]) -> Image:
        values = nearest_of_type(deviations[window].astype(np.float64), like.data.dtype)
        if like.alpha_band:
            values[:, :, like.alpha_band - 1] = np.iinfo(values.dtype).max
        return values

    return replace(raster, data=OnDisk(deviations.shape, like.data.dtype, rounded))
