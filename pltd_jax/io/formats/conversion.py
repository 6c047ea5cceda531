"""A raster as the writer of another format can best take it."""

from dataclasses import replace

from pltd_jax.data.shapes import Image, Windowed
from pltd_jax.io.formats.meaning import as_shown
from pltd_jax.io.formats.raster import OnDisk, Raster

LABELLED = ("netcdf", "zarr")
WITH_TIME = ("folder", *LABELLED)
GDAL_NAMES = {"scale_factor": "scales", "add_offset": "offsets"}


def converted(data: Windowed, like: Raster, format: str) -> tuple[Windowed, Raster]:
    if like.format == format:
        return data, like
    like = replace(like, layout={})
    if format in LABELLED:
        return data, like
    metadata = {GDAL_NAMES.get(name, name): value for name, value in like.metadata.items()}
    like = replace(like, metadata=metadata)
    if like.format in WITH_TIME and format not in WITH_TIME and data.shape[2:-1] == (1,):
        data, like = _frames_as_bands(data), with_frames_as_bands(like)
    return as_shown(data, like) if format == "png" else (data, like)


def with_frames_as_bands(like: Raster) -> Raster:
    """A series of one band fits one GeoTIFF, with the dates as the names of its bands."""
    metadata, frames = dict(like.metadata), like.data.shape[3]
    for name in metadata.keys() & {"scales", "offsets", "units", "band names"}:
        metadata[name] = list(metadata[name]) * frames
    if like.dates:
        metadata["band names"] = like.dates
    return replace(
        like,
        data=_frames_as_bands(like.data),
        wavelengths=like.wavelengths and like.wavelengths * frames,
        times=None if like.dates else like.times,
        metadata=metadata,
    )


def _frames_as_bands(data: Windowed) -> Windowed:
    def read(window: tuple[slice, slice]) -> Image:
        return data[window][:, :, 0]

    return OnDisk((*data.shape[:2], data.shape[3]), data.dtype, read)
