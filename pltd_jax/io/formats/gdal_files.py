"""Opens files through GDAL, but none that would have it reach beyond this machine."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from pltd_jax.errors import InputError

# These fetch from servers, or follow links to other datasets that are not checked here.
NOT_LOCAL = {
    *("HTTP", "WCS", "WMS", "WMTS", "OGCAPI", "NGW", "DAAS", "EEDA", "EEDAI", "PLMOSAIC"),
    *("PLSCENES", "PostGISRaster", "GeoRaster", "JPIPKAK", "TileDB", "STACIT", "STACTA", "GTI"),
    *("KMLSUPEROVERLAY", "MRF", "DERIVED", "GDALG", "MAP", "MEM"),
}
SOURCES = ("sourcefilename", "sourcedataset")


class Unrecognised(InputError):
    """No driver takes the file."""


def open_local(path: Path, part: str | None = None) -> Any:
    """The file's raster, or one of its subdatasets by GDAL's name for it."""
    _check_sources(path, ())
    return _open(part or str(path.absolute()))


def open_tiff(path: Path, mode: str = "r", raw: bool = False, **profile: Any) -> Any:
    """`raw` keeps GDAL from turning CMYK into RGBA."""
    # An absolute path and a fixed driver, so that GDAL takes nothing for a URL or another format.
    name = f"GTIFF_RAW:{path.absolute()}" if raw else path.absolute()
    return rasterio.open(name, mode, driver="GTiff", **profile)


def _open(name: str) -> Any:
    with rasterio.Env() as environment:
        drivers = [driver for driver in environment.drivers() if driver not in NOT_LOCAL]
        try:
            return DatasetReader(name, driver=drivers)
        except RasterioIOError as error:
            if "not recognized" in str(error):
                raise Unrecognised("GDAL does not read it as a local raster.") from error
            raise


def _check_sources(path: Path, parents: tuple[Path, ...]) -> None:
    """Before GDAL sees a VRT, since it opens the sources of some at once."""
    with path.open("rb") as file:
        if b"<VRTDataset" not in file.read(2**12):
            return
    if path.resolve() in parents:
        raise InputError(f"{path.name} is its own source.")
    root = ElementTree.parse(path).getroot()
    raw = {
        source for band in root.iterfind(".//*[@subClass='VRTRawRasterBand']") for source in band
    }
    for element in root.iter():
        if element.tag.rpartition("}")[2].lower() not in SOURCES:
            continue
        is_relative = {key.lower(): value for key, value in element.items()}.get("relativetovrt")
        source = Path(path.parent if is_relative == "1" else "", element.text or "")
        if "://" in (element.text or "") or not source.is_file():
            raise InputError(f"its source {element.text} is not a local file.")
        _check_sources(source, (*parents, path.resolve()))
        if element not in raw:
            _open(str(source.absolute())).close()
