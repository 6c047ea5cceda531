"""The small files beside a raster that GIS programs lay over it."""

import glob
import re
from pathlib import Path

from pltd_jax.io.formats.suffixes import named_format

AFTER_NAME = (".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".sta", ".enp")
WORLD = rb"\A(?:\xef\xbb\xbf)?(?:\s*[-+]?[.,]?\d[\d.,]*(?:[ed][-+]?\d+)?(?!\S)){6}\s*\Z"
# After the stem alone, a suffix may be a table's or a thesis's, so the content must agree.
AFTER_STEM = {
    ".wld": WORLD,
    ".prj": rb"\A\W*(?:[a-z_]+C(?:R)?S\s*\[|Projection\s)",
    ".tab": rb'(?s)\A\W*!table.*Type\s+"RASTER"',
    ".aux": rb"\AEHFA_HEADER_TAG",
    ".rrd": rb"\AEHFA_HEADER_TAG",
    ".rpb": rb"lineOffset\s*=",
    "_rpc.txt": rb"LINE_OFF\s*:",
    ".sta": rb"\A(?:BENJ|JNEB|AMLJ|JLMA)",
}
MADE_BY_A_GIS = rb"\A(?:\W*<PAMDataset|II[*+]\0|MM\0[*+]|EHFA_HEADER_TAG)"
WITH_SIDECARS = ("png", "jpeg", "tiff", "envi", "netcdf", None)
WITH_PRJ = ("png", "jpeg", "envi", None)  # the others hold their own CRS
SNIFFED_BYTES = 2**12


def sidecars_of(path: Path) -> list[Path]:
    """Those that exist."""
    if (format := named_format(path)) not in WITH_SIDECARS and path.suffix:
        return []
    suffix, signs = path.suffix.lower(), dict(AFTER_STEM)
    if format not in WITH_PRJ:
        del signs[".prj"]
    ends = [(path.name, end, b"") for end in AFTER_NAME]
    if suffix:
        signs |= dict.fromkeys((f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w"), WORLD)
        ends += [(path.stem, end, sign) for end, sign in signs.items()]
    files = {
        path.with_name(start + case): sign
        for start, end, sign in ends
        for case in (end, end.upper())
    }
    return [file for file, sign in files.items() if file != path and _shows(file, sign)]


def unshared_sidecars(path: Path) -> list[Path]:
    """Those that no other file needs."""
    if not (found := sidecars_of(path)):
        return []
    namesakes = {
        file
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*")
        if file.stem == path.stem and file.suffix.lower() not in (".hdr", *AFTER_STEM)
    }
    needed = {file for other in namesakes - {path, *found} for file in sidecars_of(other)}
    return [file for file in found if file not in needed]


def stale_beside(path: Path) -> list[Path]:
    """Those that are known to describe an older file of this name, and nothing else."""
    found = unshared_sidecars(path)
    if path.is_file():
        return found
    # What is left of a deleted one is known only by its whole name and its content.
    return [f for f in found if f.name.startswith(f"{path.name}.") and _shows(f, MADE_BY_A_GIS)]


def _shows(file: Path, sign: bytes) -> bool:
    try:
        if not file.is_file():
            return False
        with file.open("rb") as content:
            return bool(re.search(sign, content.read(SNIFFED_BYTES), re.IGNORECASE))
    except OSError:  # such as a name that is too long to exist
        return False
