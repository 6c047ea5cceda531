"""Nodata as GDAL's datasets declare it, in the forms that rasterio does not pass on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.io import MemoryFile

from pltd_jax.data.gaps import nodata_from
from pltd_jax.io.formats import nodata
from pltd_jax.io.formats.raster import Raster


def declared(raster: Raster, dataset: Any) -> Raster:
    values = dataset.nodatavals
    # rasterio rounds to a float, and gives None for what was rounded out of the type's range.
    if dataset.dtypes[0].endswith("int64") or (None in values and raster.data.dtype.kind == "f"):
        values = _exact_values(dataset)
    raster = nodata.declaring(raster, values)
    colour = [nodata_from(text) for text in dataset.tags().get(nodata.OF_PIXELS, "").split()]
    if len(colour) != dataset.count:
        return raster
    return nodata.declaring(raster, colour, nodata.OF_PIXELS)


def write_beside(path: Path, values: Sequence[float | None]) -> None:
    """A TIFF holds one value for all its bands, so GDAL keeps several in a sidecar."""
    root = ElementTree.Element("PAMDataset")
    for band, value in enumerate(values, start=1):
        if value is not None:
            entry = ElementTree.SubElement(root, "PAMRasterBand", band=str(band))
            ElementTree.SubElement(entry, "NoDataValue").text = str(value)
    Path(f"{path}.aux.xml").write_bytes(ElementTree.tostring(root))


def _exact_values(dataset: Any) -> list[float | None]:
    """A VRT of the dataset spells them out."""
    with MemoryFile(ext=".vrt") as file:
        rasterio.shutil.copy(dataset, file.name, driver="VRT")
        root = ElementTree.fromstring(file.read().decode("latin-1"))
    texts = (band.findtext("NoDataValue") for band in root.iterfind("VRTRasterBand"))
    return [None if text is None else nodata_from(text) for text in texts]
