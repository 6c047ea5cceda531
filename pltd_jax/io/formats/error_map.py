"""How a map of standard errors, or of the filled entries, is saved beside a restored file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import OnDisk, Raster

# What places the entries, and what scales them. An offset or a nodata value would falsify a map.
PLACING = (
    *("CRS", "transform", "ground control points", "RPCs", "band names", "coordinates"),
    *("ENVI map info", "ENVI coordinate system string"),
    *("affine and NIfTI header", "EXIF", "resolution"),
)
SHARED_METADATA = (*PLACING, "scales", "units", "scale_factor")


def path_beside(output: Path, layer: str = "uncertainty") -> Path:
    if not output.suffix:
        return output.with_name(f"{output.name}_{layer}")
    suffix = output.name[-7:] if output.name.lower().endswith(".nii.gz") else output.suffix
    return output.with_name(f"{output.name.removesuffix(suffix)}.{layer}{suffix}")


def raster_for(path: Path, layer: Windowed, like: Raster, *, in_units: bool = True) -> Raster:
    """In the layer's type. A PNG is opaque, and holds floats in the picture's own type."""
    shared = SHARED_METADATA if in_units else PLACING
    metadata = {name: like.metadata[name] for name in shared if name in like.metadata}
    if scaling := like.metadata.get("slope and intercept"):
        metadata["slope and intercept"] = abs(scaling[0]) if in_units else 1.0, 0.0
    raster = replace(like, data=layer, nodata=None, metadata=metadata, layout={})
    if formats.named_format(path) != "png":
        return replace(raster, alpha_band=None)
    dtype = like.data.dtype if in_units else layer.dtype

    def rounded(window: tuple[slice, slice]) -> Image:
        values = nearest_of_type(layer[window].astype(np.float64), dtype)
        if like.alpha_band:
            values[:, :, like.alpha_band - 1] = np.iinfo(values.dtype).max
        return values

    return replace(raster, data=OnDisk(layer.shape, dtype, rounded))
