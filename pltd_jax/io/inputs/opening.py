"""A scene from files: its gaps, what is left alone, its dates and its references."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pltd_jax.data.colour import band_count
from pltd_jax.data.gaps import compact, spread
from pltd_jax.data.quality import Flagged, grown, listed
from pltd_jax.data.scene import Scene
from pltd_jax.data.schedule import schedule_for
from pltd_jax.data.shapes import Image, ImageMask, strips
from pltd_jax.data.times import Times, days_for
from pltd_jax.errors import InputError, about, require
from pltd_jax.io.formats.dated_names import readings_of
from pltd_jax.io.formats.grid import grid_of
from pltd_jax.io.formats.raster import Raster, decoded_once
from pltd_jax.io.inputs.alpha import seen_through_alpha
from pltd_jax.io.inputs.codes import within_codes
from pltd_jax.io.inputs.collar import Plane, collar_of, guessed_collar, pixels_with_data
from pltd_jax.io.inputs.dates import Dates
from pltd_jax.io.inputs.masks import mask_over
from pltd_jax.io.inputs.options import Reading, path_of
from pltd_jax.io.inputs.placing import resampled
from pltd_jax.io.inputs.qa import bands_of_flags, flagged_for, flagged_in, own_band
from pltd_jax.io.inputs.redating import on_schedule
from pltd_jax.io.inputs.references import dated, found_days
from pltd_jax.io.inputs.seam import cut_clear_of_gaps
from pltd_jax.io.inputs.source import Source
from pltd_jax.io.inputs.weights import weights_over


class Opened(NamedTuple):
    scene: Scene
    raster: Raster
    remarks: list[str]
    warnings: list[str]
    times: Times | None  # the input's, in the kind that they were given in


def open_scene(paths: Sequence[Path], options: Reading) -> Opened:
    """Of one path, or of the several of a series."""
    source = Source(paths, options)
    raster, shape = source.raster, source.raster.data.shape
    own_qa_band = own_band(source, options)
    times = _times(raster, options)
    days = None if times is None else days_for(shape, times)
    schedule = schedule_for(times, options.wanted_dates, options.every)
    # A QA or a mask is dated as its image is, whatever --times says.
    own_days = days if raster.times is None else days_for(shape, raster.times)
    flagged = flagged_for(source, options, own_days)
    marked = _marked(source, options, own_days)
    goes_round = bool((grid := grid_of(raster)) and grid.goes_round(shape[1]))
    scene = replace(
        _plain_scene(raster, options, *listed(options.keep_bands), *listed(own_qa_band)),
        data=decoded_once(raster.data),
        observed=_observed(shape, marked, flagged, options.grow),
        outside=_outside(source, options, own_days),
        times=days,
        weights=_weights(source, options, own_days),
    )
    cause = f"with times, the third axis of {shape} is time, so it has no band to keep."
    require(not (days and len(shape) == 3 and scene.kept_bands), cause)
    collar = _collar(scene, raster, options, marked, flagged, goes_round)
    scene, remarks = _without(scene, collar), []
    if raster.alpha_band not in listed(options.keep_bands):
        scene = seen_through_alpha(scene, raster)
    if bad := _bad_bands(raster):
        remarks.append(
            f"its header marks bands {list(bad)} as bad, so they are copied as they are."
        )
    if options.never_observed == "keep":
        scene = _without(scene, _never_observed(scene))
    elif days and (count := int(_never_observed(scene).sum())):
        remarks.append(
            f"{count:,} pixels are observed at no date, and are filled from their neighbours. If "
            "they are land, give --never_observed=keep, --outside or --outside_variable."
        )
    references = []
    for path, dates in zip(options.references, options.reference_dates, strict=True):
        with about(f"reference {path}"):
            reference, remark = _reference(source, path, options, own_qa_band, dates, days)
        references.append(reference)
        remarks.append(f"reference {path}: {remark}.")
    remarks += [str(schedule)] if schedule else []
    scene = on_schedule(replace(scene, references=tuple(references)), schedule)
    scene = within_codes(scene, raster)
    scene = cut_clear_of_gaps(scene) if goes_round else scene
    return Opened(scene, raster, [*remarks, *raster.remarks], source.warnings, times)


def _plain_scene(raster: Raster, options: Reading, *kept_bands: int) -> Scene:
    unused = *listed(raster.alpha_band), *_bad_bands(raster), *bands_of_flags(raster)
    return Scene(
        raster.data,
        nodata=tuple(value for value in (raster.nodata, options.nodata) if value is not None),
        kept_bands=tuple(sorted({*kept_bands, *unused})),
        wavelengths=raster.wavelengths,
        volume=raster.volume,
    )


def _bad_bands(raster: Raster) -> tuple[int, ...]:
    """A list that leaves no band was never filled in."""
    return raster.bad_bands if len(raster.bad_bands) < band_count(raster.data.shape) else ()


def _times(raster: Raster, options: Reading) -> Times | None:
    shape, frames = raster.data.shape, raster.layout.get("sources", ())
    times = raster.times if options.dates is None else options.dates.of(frames)
    cause = "the dates in its names may have the day or the month first; give them with --times."
    require(times is not None or len(readings_of([files[0] for files in frames])) < 2, cause)
    if times is None and options.time_axis is not None and len(shape) == 3:
        times = np.arange(shape[2])  # without times, a third axis would be taken for bands
    return times


def _marked(source: Source, options: Reading, days: tuple[float, ...] | None) -> ImageMask | None:
    """The gaps of --missing or --observed."""
    if not (file := options.missing or options.observed):
        return None
    own, values = source.mask(path_of(file))
    with about(f"mask {file}"):
        marked = compact(mask_over(source.raster, days, own, values, not options.missing))
    return marked if options.missing else ~marked


def _observed(
    shape: tuple[int, ...], marked: ImageMask | None, flagged: Flagged | None, grow: int
) -> ImageMask | None:
    masks = [] if marked is None else [~grown(marked, grow)]
    if flagged:
        masks.append(compact(spread(shape, flagged.observed(grow))))
    return np.broadcast_to(masks[0] & masks[-1], shape) if masks else None


def _outside(source: Source, options: Reading, days: tuple[float, ...] | None) -> ImageMask | None:
    if not options.names_outside:
        return None
    path = path_of(options.outside) if options.outside else None
    (own, mask), values = (
        source.mask(path, options.outside_variable),
        listed(options.outside_values),
    )
    with about(f"outside mask {path or options.outside_variable}"):
        return mask_over(source.raster, days, own, np.isin(mask, values) if values else mask, True)


def _weights(source: Source, options: Reading, days: tuple[float, ...] | None) -> Image | None:
    path, variable = path_of(options.weights) if options.weights else None, options.weights_variable
    if not (path or variable):
        return None
    cause = "the weights are the input itself; name their variable with --weights_variable."
    require(variable or path not in source.paths, cause)
    with about(f"weights {path or variable}"):
        own = source.qa(path, variable)
        return weights_over(source.raster, days, own)


def _collar(
    scene: Scene,
    raster: Raster,
    options: Reading,
    marked: ImageMask | None,
    flagged: Flagged | None,
    goes_round: bool,
) -> Plane | None:
    """Of a series, where no date has data. What lies under a cloud is data."""
    mapped = raster.georeferenced or raster.nodata is not None or options.qa_type
    guessed = options.collar == "auto"
    is_settled = options.names_outside or options.never_observed == "keep"
    if options.collar == "fill" or (guessed and (is_settled or not mapped)):
        return None
    has_data = pixels_with_data(scene.data, scene.nodata, scene.active_bands)
    if flagged:
        has_data = (has_data & _anywhere(~flagged.absent)) | _anywhere(flagged.spoilt)
    if not guessed:
        return collar_of(has_data, options.collar, goes_round)
    named = np.zeros_like(has_data) if marked is None else _anywhere(marked)
    # A cloud would be flagged as one, or be gone at another date.
    cloudless = bool(flagged and flagged.absent.any()) or len(scene.times or ()) > 1
    return guessed_collar(has_data, named, goes_round, cloudless)


def _never_observed(scene: Scene) -> Plane:
    """The pixels that are to be filled, and have no observed entry."""
    patches = map(scene.patch, strips(scene.shape))
    return np.concatenate([_anywhere(patch.gaps) & ~_anywhere(patch.known) for patch in patches])


def _without(scene: Scene, pixels: Plane | None) -> Scene:
    if pixels is None or not pixels.any():
        return scene
    shape = scene.data.shape
    outside = compact(spread(shape, pixels))
    if scene.outside is not None:
        outside = outside | compact(scene.outside)
    return replace(scene, outside=np.broadcast_to(outside, shape))


def _reference(
    source: Source,
    path: Path,
    options: Reading,
    qa_band: int | None,
    dates: Dates | None,
    days: tuple[float, ...] | None,
) -> tuple[Scene, str]:
    """On the input's grid, with a remark on how it is read. `days` are the input's."""
    raster, image = source.reference(path, bool(days), dates is not None), source.raster
    scene, notes = _plain_scene(raster, options), []
    if options.quality and qa_band and _same_bands(raster, image):
        try:
            observed = flagged_in(raster, path, options.quality, qa_band).observed(options.grow)
        except InputError:
            notes.append(f"its band {qa_band} is no such QA, so its clouds are not masked")
        else:
            scene = _plain_scene(raster, options, qa_band)
            scene = replace(scene, observed=spread(raster.data.shape, observed))
            notes.append(f"its band {qa_band} is read as QA")
    elif options.quality:
        notes.append("the QA does not apply to it, so its clouds are not masked")
    aligned = resampled(scene := seen_through_alpha(scene, raster), raster, image)
    if aligned is not scene:
        notes.append("it is resampled onto the input's grid")
    own = dates.of(raster.layout.get("sources", ())) if dates else found_days(raster.times, days)
    if own is not None:
        aligned = dated(aligned, own, days)
        notes.append(f"it has {len(own)} date{'s' * (len(own) > 1)} of its own")
    try:
        share = 1 - aligned.share_to_fill
    except InputError as error:
        if error.__cause__:  # the file could not be read
            raise
        raise InputError("it has no observed entry over the input.") from None
    return aligned, "; ".join([f"{share:.0%} is observed", *notes])


def _same_bands(first: Raster, second: Raster) -> bool:
    names = [raster.metadata.get("band names") for raster in (first, second)]
    same_count = band_count(first.data.shape) == band_count(second.data.shape)
    return same_count and (None in names or names[0] == names[1])


def _anywhere(mask: ImageMask) -> Plane:
    return np.asarray(mask.any(axis=tuple(range(2, mask.ndim))))
