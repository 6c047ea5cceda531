"""Files on one grid as the frames of a series, which is read by windows."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.data.colour import band_count
from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError
from pltd_jax.io.formats.checks import MOST_BYTES_BY_WINDOWS, check_size, spelled
from pltd_jax.io.formats.dated_names import dates_of
from pltd_jax.io.formats.grid import grid_of
from pltd_jax.io.formats.meaning import COLOUR_MAP, MEANINGS
from pltd_jax.io.formats.packing import Packing
from pltd_jax.io.formats.providers import provider_of, seen_by
from pltd_jax.io.formats.raster import OnDisk, Raster, present

SCALING = {"scales": 1.0, "offsets": 0.0, "scale_factor": 1.0, "add_offset": 0.0}


class Member(NamedTuple):
    """One file of a folder."""

    name: str  # in an output folder
    raster: Raster
    place: tuple[int | slice, ...]  # among the bands and frames


def joined(
    frames: Sequence[Mapping[str, Path]],
    open_file: Callable[[Path], Raster],
    output_name: Callable[[Path], str],
) -> Raster:
    """Each frame is one file under any label, or one file for each band under that band's name."""
    opened = [{file: open_file(file) for file in frame.values()} for frame in frames]
    _check_alike(opened)
    rasters = list(opened[0].values())
    first, is_split = rasters[0], len(rasters) > 1
    bands = len(rasters) if is_split else band_count(first.data.shape)
    shape = (*first.data.shape[:2], bands, len(frames))
    dtype = np.result_type(*(raster.data.dtype for raster in rasters))
    check_size(shape, dtype, MOST_BYTES_BY_WINDOWS)
    members = [
        Member(output_name(file), raster, (band if is_split else slice(None), index))
        for index, frame in enumerate(opened)
        for band, (file, raster) in enumerate(frame.items())
    ]
    # Where the files disagree on the value that marks a gap, each one's gaps are masked.
    agree = len({str(member.raster.nodata) for member in members}) == 1

    def read_window(window: tuple[slice, slice]) -> Image:
        parts = [member.raster.data[window] for member in members]
        if not agree:
            parts = [_masked(part, m.raster) for part, m in zip(parts, members, strict=True)]
        join = np.ma.dstack if any(map(np.ma.isMaskedArray, parts)) else np.dstack
        return join(parts).reshape(*parts[0].shape[:2], len(frames), bands).swapaxes(2, 3)

    dates = dates_of([next(iter(frame)) for frame in opened])
    centres = tuple(centre for raster in rasters for centre in raster.wavelengths or ())
    return Raster(
        OnDisk(shape, dtype, read_window),
        nodata=first.nodata if agree else None,
        wavelengths=centres if len(centres) == bands else None,
        alpha_band=first.alpha_band,
        georeferenced=first.georeferenced,
        bad_bands=() if is_split else first.bad_bands,
        class_bands=_class_bands(rasters) if is_split else first.class_bands,
        times=np.array(dates, "datetime64[s]") if all(dates) else None,
        metadata=_joined_metadata(rasters, list(frames[0])) if is_split else _shared(first),
        format="folder",
        layout={"members": members, "sources": [list(frame) for frame in opened]},
    )


def labels_of(file: Path, raster: Raster) -> list[str]:
    """What each band is called. A file's name speaks only for its one band."""
    count = band_count(raster.data.shape)
    names = [str(name or "") for name in raster.metadata.get("band names") or [""] * count]
    return [f"{file.stem} {names[0]}"] if count == 1 else names


def check_same_meaning(file: Path, raster: Raster, first_file: Path, first: Raster) -> None:
    for name in MEANINGS:
        if raster.metadata.get(name) != first.metadata.get(name):
            raise InputError(
                f"{file.name} and {first_file.name} differ in {name}; save them alike."
            )


def packing_of(raster: Raster) -> Packing:
    return Packing(raster.data.dtype, () if raster.nodata is None else (raster.nodata,))


def _masked(values: Image, raster: Raster) -> Image:
    return np.ma.masked_array(values, ~packing_of(raster).valid(np.ma.getdata(values)))


def _shared(first: Raster) -> dict[str, Any]:
    """A NetCDF file's coordinates describe that file, and not the series."""
    return {name: value for name, value in first.metadata.items() if name != "coordinates"}


def _joined_metadata(bands: Sequence[Raster], names: list[str]) -> dict[str, Any]:
    joined: dict[str, Any] = {"band names": names}
    for name, usual in {**SCALING, "units": ""}.items():
        values = [band.metadata.get(name, [usual])[0] for band in bands]
        joined[name] = set(values) != {usual} and values
    # What one band's samples mean says nothing of the others'.
    shared = {name: value for name, value in _shared(bands[0]).items() if name not in MEANINGS}
    return {**shared, **present(joined)}


def _class_bands(bands: Sequence[Raster]) -> tuple[int, ...]:
    numbered = enumerate(bands, start=1)
    return tuple(n for n, band in numbered if band.class_bands or COLOUR_MAP in band.metadata)


def _check_alike(frames: Sequence[Mapping[Path, Raster]]) -> None:
    first_file, first = next(iter(frames[0].items()))
    for frame in frames:
        for (file, raster), (peer_file, peer) in zip(frame.items(), frames[0].items(), strict=True):
            shape = raster.data.shape
            if len(shape) > (2 if len(frame) > 1 else 3):
                role = "band" if len(frame) > 1 else "frame"
                raise InputError(f"{file.name} is {spelled(shape)}, which is more than one {role}.")
            if shape != first.data.shape or raster.data.dtype != peer.data.dtype:
                is_sized = shape == first.data.shape
                path, other = (peer_file, peer) if is_sized else (first_file, first)
                raise InputError(
                    f"{file.name} is {_described(raster)}, but {path.name} is "
                    f"{_described(other)}; a series needs one size, band count and type."
                )
            _check_same_light(file, raster, peer_file, peer)
            if not _on_one_grid(raster, first):
                raise InputError(
                    f"{file.name} is on another grid than {first_file.name}; "
                    "bring them onto one, as with gdalwarp."
                )
            check_same_meaning(file, raster, peer_file, peer)
            for name in SCALING:
                if (own := raster.metadata.get(name)) != (usual := peer.metadata.get(name)):
                    raise InputError(
                        f"{file.name} has {name} {own}, but {peer_file.name} has {usual}, "
                        "so their values cannot be compared; rescale them alike."
                    )


def _check_same_light(file: Path, raster: Raster, peer_file: Path, peer: Raster) -> None:
    if provider_of(file.name) == provider_of(peer_file.name):
        return
    own, usual = (
        [seen_by(path.name, label) for label in labels_of(path, each)]
        for path, each in ((file, raster), (peer_file, peer))
    )
    for light, other in zip(own, usual, strict=False):
        if light and other and light != other:
            raise InputError(
                f"{file.name} has the {light} band where {peer_file.name} has the {other} band, "
                "since their sensors number them differently; give each date the same bands."
            )


def _on_one_grid(raster: Raster, other: Raster) -> bool:
    own, others = grid_of(raster), grid_of(other)
    return own.matches(others, raster.data.shape) if own and others else own is others


def _described(raster: Raster) -> str:
    return f"{spelled(raster.data.shape)} {raster.data.dtype}"
