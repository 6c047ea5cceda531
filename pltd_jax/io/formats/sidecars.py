"""The small files beside a raster that GIS programs lay over it."""

import glob
from pathlib import Path

from pltd_jax.io.formats.suffixes import named_format

AFTER_NAME = (".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".sta", ".enp")
AFTER_STEM = (".wld", ".prj", ".tab", ".aux", ".rrd", ".rpb", "_rpc.txt", ".sta")
WITH_SIDECARS = ("png", "jpeg", "tiff", "envi", "netcdf", None)


def sidecars_of(path: Path) -> list[Path]:
    """Those that exist."""
    if named_format(path) not in WITH_SIDECARS and path.suffix:
        return []
    suffix = path.suffix.lower()
    worlds = (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w") if suffix else ()
    ends = [(path.name, end) for end in AFTER_NAME]
    ends += [(path.stem, end) for end in (*worlds, *AFTER_STEM) if suffix]
    files = (path.with_name(start + case) for start, end in ends for case in (end, end.upper()))
    return [file for file in dict.fromkeys(files) if file != path and file.is_file()]


def stale_beside(path: Path) -> list[Path]:
    """Those that would describe a new file of this name, and that no other file needs."""
    if not (found := sidecars_of(path)):
        return []
    namesakes = {
        file
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*")
        if file.stem == path.stem and file.suffix.lower() != ".hdr"
    }
    needed = {file for other in namesakes - {path, *found} for file in sidecars_of(other)}
    return [file for file in found if file not in needed]
