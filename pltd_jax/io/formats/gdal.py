"""Any other raster that GDAL reads. It is written by its own driver if that loses no value."""

import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio.shutil

from pltd_jax.data.shapes import Image, Windowed, strips
from pltd_jax.errors import InputError
from pltd_jax.io.formats import geotiff, geotiff_writing, tiff
from pltd_jax.io.formats.checks import NUMBERS, check_holds, silenced
from pltd_jax.io.formats.gdal_files import Unrecognised, open_local
from pltd_jax.io.formats.grid import even_grid_of
from pltd_jax.io.formats.raster import Driver, Raster, Selection
from pltd_jax.io.formats.suffixes import named_format

LOSSLESS_OPTIONS: dict[str, dict[str, object]] = {
    "JP2OpenJPEG": {"quality": 100, "reversible": "yes"},
    "WEBP": {"lossless": "yes"},
    "AAIGrid": {"significant_digits": 17},
}
WITH_OWN_OVERVIEWS = ("JP2OpenJPEG",)
TRIAL_SIDE = 64


def read(path: Path, selection: Selection) -> Raster:
    with _quietly():
        try:
            part = _subdataset(path, selection)
        except Unrecognised:
            if named_format(path) == "envi":
                raise InputError(
                    f"its ENVI header, {path.stem}.hdr, is missing or damaged."
                ) from None
            raise InputError("it is in no known format, nor one that GDAL reads locally.") from None
        with open_local(path, part) as dataset:
            if len(set(dataset.dtypes)) > 1:
                raise InputError(f"its bands differ in type ({', '.join(dataset.dtypes)}).")
            # A VRT holds no values, and a subdataset is only a part of its file.
            is_whole = dataset.driver != "VRT" and not part and path.suffix
            driver = Driver(dataset.driver, path.suffix.lower()) if is_whole else None
            is_tiff = dataset.driver == "GTiff"
        if is_tiff:
            return replace(tiff.read(path, selection), driver=driver)
        return replace(geotiff.read(path, partial(open_local, part=part)), driver=driver)


def files_of(path: Path) -> list[Path]:
    with suppress(Exception), _quietly(), open_local(path) as dataset:
        return [path, *map(Path, dataset.files)]
    return [path]


def keeps_suffix(path: Path) -> bool:
    """Whether its restored copy can be in the same format."""
    with suppress(Exception):
        check(path, read(path, Selection()))
        return True
    return False


def check(path: Path, like: Raster) -> list[str]:
    """Drivers do not declare all that they round or drop, so a small file is tried."""
    if like.driver is None:
        raise InputError("this format is only read; use .tif.")
    if like.driver.name == "GTiff":
        return tiff.check(path, like)
    check_holds(like.driver.name, like.data, NUMBERS, most_axes=3)
    noise = _noise(like)
    with tempfile.TemporaryDirectory() as folder:
        back = _write_and_verify(Path(folder, path.name), noise, replace(like, data=noise))
    return _dropped(like, back)


def write(path: Path, data: Windowed, like: Raster) -> None:
    if like.driver and like.driver.name == "GTiff":
        return tiff.write(path, data, like)
    try:
        back = _write_and_verify(path, data, like)
    except _Inexact as error:  # though the trial was exact
        raise OSError(error.__cause__ or "it does not read back as it was written") from error
    if _dropped(like, back) != check(path, like):
        raise OSError("its metadata does not read back as it was written")
    return None


class _Inexact(InputError):
    """A file does not hold what was written to it."""


def _dropped(like: Raster, back: Raster) -> list[str]:
    fields = [name for name in ("nodata", "wavelengths") if getattr(back, name) is not None]
    # Whether such a driver makes any depends on the image's size, so a small trial cannot tell.
    inherent = ["overviews"] if like.driver and like.driver.name in WITH_OWN_OVERVIEWS else []
    return like.dropped([*fields, *back.metadata.keys() - {"overviews"}, *inherent])


def _write_and_verify(path: Path, data: Windowed, like: Raster) -> Raster:
    assert like.driver
    name = like.driver.name
    refusal = _Inexact(f"{name} cannot hold these {data.dtype} values exactly; use .tif.")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, _quietly():
        # Most drivers can only copy a finished dataset.
        metadata = {key: value for key, value in like.metadata.items() if key != "overviews"}
        like = replace(like, metadata=metadata, layout={"colours": like.layout.get("colours")})
        geotiff_writing.write(plain := Path(folder, "plain.tif"), data, like)
        try:
            rasterio.shutil.copy(plain, path.absolute(), name, **LOSSLESS_OPTIONS.get(name, {}))
            is_same = _same(geotiff.read(plain), back := read(path, Selection()))
        except Exception as error:  # GDAL's own errors have no public class
            raise refusal from error
        if not is_same:
            raise refusal
        return back


def _same(wanted: Raster, back: Raster) -> bool:
    if (back.data.shape, back.data.dtype) != (wanted.data.shape, wanted.data.dtype):
        return False
    grid, found = even_grid_of(wanted), even_grid_of(back)
    if (
        grid
        and found
        and not grid.matches(grid._replace(transform=found.transform), back.data.shape)
    ):
        return False
    return all(
        np.array_equal(wanted.data[strip], back.data[strip], equal_nan=True)
        for strip in strips(wanted.data.shape)
    )


def _noise(like: Raster) -> Image:
    """Values over the type's whole range, or with all its digits."""
    shape, dtype = like.data.shape, like.data.dtype
    shape = (*(min(side, TRIAL_SIDE) for side in shape[:2]), *shape[2:])
    random = np.random.default_rng(0)
    if dtype.kind == "f":
        return random.normal(0, 1000, shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def _subdataset(path: Path, selection: Selection) -> str | None:
    """In a container such as HDF5, the one that --variable names."""
    with open_local(path) as dataset:
        if dataset.count:
            return None
        parts = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if "_NAME" in key]
    named = {re.sub(r'^"?:/*', "", part.rpartition(path.name)[2]): part for part in parts}
    if selection.variable not in named:
        raise InputError(f"it holds several rasters; set --variable to: {', '.join(named)}.")
    return named[selection.variable]


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), silenced("rasterio._env"), rasterio.Env():
        yield
