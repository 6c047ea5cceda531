"""Which header goes with which data file."""

import glob
from pathlib import Path

from pltd_jax.errors import InputError
from pltd_jax.io.formats.sidecars import AFTER_STEM
from pltd_jax.io.formats.suffixes import FORMATS, found_format, named_format

DATA_SUFFIXES = [suffix for suffix in FORMATS["envi"] if suffix != ".hdr"]
NOTES = (".txt", ".log", ".xml", ".json", ".csv", ".md", ".pdf", ".enp", ".ovr", *AFTER_STEM)


def header_file(path: Path) -> Path:
    if path.suffix.lower() == ".hdr":
        return path
    usual = path.with_suffix(".hdr")
    return next(filter(Path.is_file, [Path(f"{path}.hdr"), path.with_suffix(".HDR")]), usual)


def data_files(header: Path) -> list[Path]:
    """Those that a reader could pair with a header: of the usual suffixes, or else a vendor's."""
    stem = header.stem
    files = sorted(filter(Path.is_file, header.parent.glob(f"{glob.escape(stem)}*")))
    usual = [file for file in files if file.name.removeprefix(stem).lower() in ("", *DATA_SUFFIXES)]
    return usual or [
        file
        for file in files
        if file.stem == stem
        and file.suffix.lower() not in NOTES
        and named_format(file) is None
        and found_format(file) == "envi"
    ]


def only_data_file(header: Path, length: int) -> Path:
    """`length` is what the header needs, which tells a vendor's data from its other files."""
    found = data_files(header)
    if not found:
        raise InputError(f"its data file, such as {header.stem}.img, is missing.")
    if named_format(found[0]) is None:
        found = [file for file in found if file.stat().st_size >= length] or found
    if len(found) > 1:
        names = " or ".join(file.name for file in found)
        raise InputError(f"its data could be {names}; give that file in place of the header.")
    return found[0]


def output_data_file(path: Path, own_suffix: str) -> Path:
    """`own_suffix` is that of the input's data."""
    if path.suffix.lower() != ".hdr":
        return path
    suffixes = [*DATA_SUFFIXES, own_suffix.lower() or ".img"]
    earlier = [file for file in data_files(path) if file.suffix.lower() in ("", *suffixes)]
    if path.exists() and earlier:
        return earlier[0]
    if Path(path.stem).suffix.lower() in suffixes:
        return path.with_suffix("")
    return path.with_suffix(own_suffix or ".img")
