"""Writes each format under limits on a file's size, in a process of its own.

The argument is how many limits to try. Each write must be whole, or fail and change nothing.
"""

import resource
import signal
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import rasterio
import xarray as xr

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Driver, Raster

PLACE = {"CRS": rasterio.CRS.from_epsg(32632), "transform": rasterio.Affine(9, 0, 1, 0, -9, 2)}
NAMES = "a.png a.tif a.img a.mat a.npy a.npz a.nii a.nii.gz a.nc a.zarr a"


def contents():
    return {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}


def cases(image):
    mapped = Raster(image, metadata=PLACE)
    yield from ((name, mapped) for name in NAMES.split())
    for name in ("a.mat", "a.nc", "a.zarr", "a"):  # these are written otherwise from their own kind
        yield f"copy_{name}", formats.read(Path(name))
    chunked = xr.DataArray(image, dims=("y", "x", "band")).to_dataset(name="v")
    (0 * chunked).to_zarr("chunked.zarr", encoding={"v": {"chunks": (20, 40, 3)}})
    yield "b.zarr", formats.read(Path("chunked.zarr"))
    extras = {**PLACE, "overviews": [2], "XMP": b"<x/>"}
    yield "overviews.tif", Raster(image, metadata=extras)
    yield "cog.tif", Raster(image, metadata={**extras, "cloud-optimised layout": True})
    yield "stack.tif", Raster(image[:, :, None])
    yield "a.jp2", replace(mapped, driver=Driver("JP2OpenJPEG", ".jp2"))
    yield "b.bil", replace(mapped, driver=Driver("EHdr", ".bil"))
    with h5py.File("hdf5.mat", "w", userblock_size=512) as file:
        file.create_dataset("x", data=0 * image.T, compression="gzip").attrs["MATLAB_class"] = (
            b"uint8"
        )
    with Path("hdf5.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    yield "b.mat", formats.read(Path("hdf5.mat"))


def main(count):
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    older, newer = np.random.default_rng(0).integers(0, 256, (2, 70, 80, 3), np.uint8)
    for name, like in cases(older):
        path, shape = Path(name), like.data.shape
        formats.write(path, newer.reshape(shape), like)
        files = [*formats.files_of(path), *path.rglob("*")]
        size = max(file.stat().st_size for file in files if file.is_file())
        formats.write(path, older.reshape(shape), like)
        before = contents()
        for limit in np.linspace(200, size - 1, count).astype(int).tolist():
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
            try:
                formats.write(path, newer.reshape(shape), like)
            except (OSError, InputError):  # the latter if a driver's trial file met the limit
                assert contents() == before, f"{name} changed under a limit of {limit}"
            else:
                raise AssertionError(f"{name} of {size} bytes passed under a limit of {limit}")
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert np.array_equal(whole(formats.read(path).data).ravel(), older.ravel()), name


if __name__ == "__main__":
    main(int(sys.argv[1]))
