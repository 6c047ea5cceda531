"""Which format a name stands for, and which a file that exists is in."""

from pathlib import Path

FORMATS = {
    "png": (".png",),
    "jpeg": (".jpg", ".jpeg"),
    "tiff": (".tif", ".tiff", ".gtif", ".gtiff", ".geotiff"),
    "envi": (".hdr", ".img", ".dat", ".raw", ".bin", ".bil", ".bip", ".bsq", ".hyspex"),
    "mat": (".mat",),
    "npy": (".npy",),
    "npz": (".npz",),
    "nifti": (".nii", ".nii.gz"),
    "netcdf": (".nc", ".nc4", ".cdf"),
    "zarr": (".zarr",),
    "folder": (),
    "gdal": (),  # any other file
}


def named_format(path: Path) -> str | None:
    """The format that the suffix stands for."""
    name = path.name.lower()
    known = (format for format, suffixes in FORMATS.items() if name.endswith(suffixes))
    return next(known, None if path.suffix else "folder")


def found_format(path: Path) -> str | None:
    named = named_format(path)
    if path.is_dir():
        return "zarr" if named == "zarr" or is_zarr(path) else "folder"
    if not path.is_file():
        return named
    if named in ("folder", None):
        return "envi" if is_envi_header(Path(f"{path}.hdr")) or _is_vendors(path) else "gdal"
    # ERDAS, ESRI and others share ENVI's suffixes.
    if named == "envi" and path.suffix.lower() != ".hdr":
        headers = Path(f"{path}.hdr"), path.with_suffix(".hdr"), path.with_suffix(".HDR")
        return "envi" if any(map(is_envi_header, headers)) else "gdal"
    return named


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def _is_vendors(path: Path) -> bool:
    """Whether it is ENVI's data under a suffix that no other format claims."""
    if not any(is_envi_header(path.with_suffix(suffix)) for suffix in (".hdr", ".HDR")):
        return False
    from rasterio.drivers import raster_driver_extensions

    return path.suffix[1:].lower() not in raster_driver_extensions()


def is_envi_header(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"ENVI" in file.read(20).replace(b"\0", b"")
