"""How a map of standard errors, or of the filled entries, is saved beside a restored file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pltd_jax.data.observation import nearest_of_type
from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.io import formats
from pltd_jax.io.formats.meaning import full_scale
from pltd_jax.io.formats.raster import OnDisk, Raster
from pltd_jax.io.formats.series import Member

# What places the entries, and what scales them. An offset or a nodata value would falsify a map.
PLACING = (
    *("CRS", "transform", "ground control points", "RPCs", "band names", "coordinates"),
    *("affine and NIfTI header", "EXIF", "resolution", "dpi"),
)
UNITS = ("scales", "units", "scale_factor", "ENVI data units", "ENVI reflectance scale factor")
STORAGE = ("planarconfig", "compression", "volumetric", "tile")
OME_TYPES = {"float32": "float", "uint8": "uint8"}
HOLDING_ANY_LAYER = ("tiff", "envi", "mat", "npy", "npz", "nifti", "netcdf", "zarr")


def path_beside(output: Path, layer: str = "uncertainty") -> Path:
    if not output.suffix:
        return output.with_name(f"{output.name}_{layer}")
    suffix = output.name[-7:] if output.name.lower().endswith(".nii.gz") else output.suffix
    return output.with_name(f"{output.name.removesuffix(suffix)}.{layer}{suffix}")


def raster_for(path: Path, layer: Windowed, like: Raster, *, in_units: bool = True) -> Raster:
    """In the layer's type. A PNG is opaque, and holds floats in the picture's own type."""
    shared = (*PLACING, *UNITS) if in_units else PLACING
    metadata = {name: like.metadata[name] for name in shared if name in like.metadata}
    if scaling := like.metadata.get("slope and intercept"):
        metadata["slope and intercept"] = abs(scaling[0]) if in_units else 1.0, 0.0
    if image := metadata.get("affine and NIfTI header"):
        metadata["affine and NIfTI header"] = _without_display_range(image)
    raster = replace(like, data=layer, nodata=None, metadata=metadata, layout={})
    match formats.named_format(path):
        case "png":
            return _as_picture(raster, like, in_units)
        case "tiff" if "pages" in like.layout:
            raster = _as_stack(raster, like)
        case "folder" if "members" in like.layout:
            members = [_member(each, layer.dtype, in_units) for each in like.layout["members"]]
            raster = replace(raster, layout={"members": members})
    return replace(raster, alpha_band=None)


def _as_picture(raster: Raster, like: Raster, in_units: bool) -> Raster:
    layer = raster.data
    dtype = like.data.dtype if in_units else layer.dtype
    # As the picture itself is stretched from an odd depth.
    gain = np.iinfo(dtype).max / full_scale(like) if in_units and dtype.kind == "u" else 1

    def rounded(window: tuple[slice, slice]) -> Image:
        values = nearest_of_type(layer[window].astype(np.float64) * gain, dtype)
        if like.alpha_band:
            values[:, :, like.alpha_band - 1] = np.iinfo(values.dtype).max
        return values

    return replace(raster, data=OnDisk(layer.shape, dtype, rounded))


def _as_stack(raster: Raster, like: Raster) -> Raster:
    """With the input's pages and axes."""
    text = re.sub(r"^(min|max)=.*\n?", "", like.metadata.get("description", ""), flags=re.M)
    kind = OME_TYPES[raster.data.dtype.name]
    text = re.sub(r'(<(?:\w+:)?Pixels\b[^>]*\sType=")\w+', rf"\g<1>{kind}", text)
    text = re.sub(r'\sSignificantBits="\d+"', "", text)
    own = like.layout["pages"]
    pages = {"photometric": "minisblack", **{name: own[name] for name in STORAGE if name in own}}
    return replace(
        raster,
        metadata={**raster.metadata, **({"description": text} if text else {})},
        layout={"pages": pages, "arrangement": like.layout["arrangement"]},
    )


def _member(member: Member, dtype: np.dtype[Any], in_units: bool) -> Member:
    """Under its own name, but as a TIFF if its format may not hold the layer."""
    name, like = Path(member.name), member.raster
    kind = formats.named_format(name)
    if kind not in HOLDING_ANY_LAYER and (kind != "png" or in_units or like.alpha_band):
        name = name.with_suffix(".tif")
    blank = np.broadcast_to(np.zeros((), dtype), like.data.shape)
    return Member(str(name), raster_for(name, blank, like, in_units=in_units), member.place)


def _without_display_range(image: Any) -> Any:
    header = image.header.copy()
    header["cal_min"] = header["cal_max"] = 0
    if "glmin" in header:
        header["glmin"] = header["glmax"] = 0
    return type(image)(image.dataobj, None, header)
