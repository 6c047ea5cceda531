"""What a GeoTIFF says besides its values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import tifffile
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags

from pltd_jax.io.formats.meaning import BITS, INVERTED
from pltd_jax.io.formats.raster import Raster, present
from pltd_jax.io.formats.tiff_tags import GDAL_METADATA
from pltd_jax.io.formats.wavelengths import in_nanometres

Tags = dict[tuple[int, str | None], dict[str, str]]  # by band (0 is the dataset) and namespace

GEOREFERENCING = ("CRS", "transform", "ground control points", "RPCs")
ATTRIBUTES = {
    "CRS": "crs",
    "transform": "transform",
    "ground control points": "gcps",
    "RPCs": "rpcs",
    "scales": "scales",
    "offsets": "offsets",
    "units": "units",
    "band names": "descriptions",
}
KEPT = (*ATTRIBUTES, "tags", "colour map", "mask", "overviews")
DERIVED_NAMESPACES = ("IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "RPC")
STATISTICS = "STATISTICS_"  # no longer true once the gaps are filled
COG = "cloud-optimised layout"
RESERVED = ("ns", "bidx")  # rasterio takes tags as keywords beside these
BLACK_AND_WHITE = {0: (0, 0, 0, 255), 1: (255, 255, 255, 255)}


def read(dataset: Any, known: Mapping[str, Any]) -> dict[str, Any]:
    """`known` is what the file's own tags say of its samples."""
    colours = dataset.colorinterp[0] == ColorInterp.palette and dataset.colormap(1)
    if INVERTED in known or colours == BLACK_AND_WHITE:  # GDAL makes these tables up
        colours = None
    xml = {name for name in dataset.tag_namespaces() if name.startswith("xml:")}
    points, points_crs = dataset.gcps
    structure = dataset.tags(ns="IMAGE_STRUCTURE") | dataset.tags(1, ns="IMAGE_STRUCTURE")
    colour_space = structure.get("SOURCE_COLOR_SPACE", "YCbCr")  # which JPEG uses for RGB
    return present(
        {
            "CRS": dataset.crs,
            "transform": not dataset.transform.is_identity and dataset.transform,
            "ground control points": points and (points, points_crs or CRS()),
            "RPCs": dataset.rpcs,
            "scales": set(dataset.scales) != {1} and dataset.scales,
            "offsets": any(dataset.offsets) and dataset.offsets,
            "units": any(dataset.units) and [unit or "" for unit in dataset.units],
            "band names": any(dataset.descriptions) and dataset.descriptions,
            "tags": _tags(dataset),
            "colour map": colours,
            "mask": dataset.mask_flag_enums[0] == [MaskFlags.per_dataset],
            "overviews": dataset.overviews(1),
            "band statistics": any(key.startswith(STATISTICS) for key in dataset.tags(1)),
            "XML metadata": bool(xml - {"xml:XMP"} if "XMP" in known else xml),
            COG: structure.get("LAYOUT") == "COG",
            f"{structure.get('NBITS')}-bit depth": "NBITS" in structure and BITS not in known,
            f"{colour_space} colour space": colour_space != "YCbCr",
        }
    )


def wavelengths(dataset: Any) -> tuple[float, ...] | None:
    """From GDAL's own imagery tags, or else from those that it takes over from ENVI."""
    imagery = [dataset.tags(band, ns="IMAGERY") for band in dataset.indexes]
    plain = [
        {key.lower(): value for key, value in (dataset.tags() | dataset.tags(band)).items()}
        for band in dataset.indexes
    ]
    own = in_nanometres([tags.get("CENTRAL_WAVELENGTH_UM", "") for tags in imagery], "um")
    centres = [tags.get("wavelength", "") for tags in plain]
    return own or in_nanometres(centres, plain[0].get("wavelength_units"))


def has_centred_points(like: Raster) -> bool:
    """Whether control points count from a pixel's centre, which GDAL writes a pixel off."""
    kind = like.metadata.get("tags", {}).get((0, None), {}).get("AREA_OR_POINT", "")
    return kind.lower() == "point" and "ground control points" in like.metadata


def write(dataset: Any, like: Raster) -> None:
    for (band, namespace), tags in like.metadata.get("tags", {}).items():
        plain = {key: value for key, value in tags.items() if key not in RESERVED}
        dataset.update_tags(band, ns=namespace, **plain)
    for name, attribute in ATTRIBUTES.items():
        if name in like.metadata:
            setattr(dataset, attribute, like.metadata[name])
    if has_centred_points(like):
        points, crs = like.metadata["ground control points"]
        moved = [GroundControlPoint(p.row - 0.5, p.col - 0.5, p.x, p.y, p.z) for p in points]
        dataset.gcps = moved, crs
    if "colour map" in like.metadata:
        dataset.write_colormap(1, like.metadata["colour map"])
    if like.wavelengths and "tags" not in like.metadata:
        for band, centre in enumerate(like.wavelengths, start=1):
            dataset.update_tags(band, wavelength=centre, wavelength_units="Nanometers")


def remaining_tags(path: Path, like: Raster) -> dict[int, Any]:
    """GDAL's own TIFF tag in a finished file, with what `write` could not put in it."""
    items = []
    for (band, namespace), tags in like.metadata.get("tags", {}).items():
        for key in tags.keys() & RESERVED:
            place = present(
                {"name": key, "sample": band > 0 and str(band - 1), "domain": namespace}
            )
            items.append(ElementTree.Element("Item", place))
            items[-1].text = escape(tags[key])  # GDAL unescapes it twice
    if not items:
        return {}
    with tifffile.TiffFile(path) as file:
        root = ElementTree.fromstring(
            file.pages.first.tags.valueof(GDAL_METADATA, "<GDALMetadata/>")
        )
    root.extend(items)
    return {GDAL_METADATA: ElementTree.tostring(root).decode()}


def _tags(dataset: Any) -> Tags:
    found = {
        (band, namespace): {
            key: value
            for key, value in dataset.tags(band, ns=namespace).items()
            if not key.startswith(STATISTICS)
        }
        for band in (0, *dataset.indexes)
        for namespace in (None, *dataset.tag_namespaces(band))
        if namespace not in DERIVED_NAMESPACES and not (namespace or "").startswith("xml:")
    }
    return {place: tags for place, tags in found.items() if tags}
