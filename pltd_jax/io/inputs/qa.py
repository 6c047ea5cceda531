"""A scene's QA from files: found, put on its grid, and matched to its dates."""

from pathlib import Path

import numpy as np

from pltd_jax.data.colour import band_count
from pltd_jax.data.gaps import spread
from pltd_jax.data.quality import Flagged
from pltd_jax.data.shapes import Image, strips
from pltd_jax.errors import InputError, about, require
from pltd_jax.io import formats
from pltd_jax.io.formats.providers import LAYERS, holds_flags, layer_named
from pltd_jax.io.formats.raster import Raster
from pltd_jax.io.inputs.options import Reading, path_of
from pltd_jax.io.inputs.placing import UNCOVERED, check_same_size, on_dates, placed
from pltd_jax.io.inputs.quality import Quality
from pltd_jax.io.inputs.source import Source

SPOILT, ABSENT = 1, 2
LEAST_COVER = 0.9  # of the scene. What a QA does not cover is a gap.


def flagged_for(source: Source, options: Reading, days: tuple[float, ...] | None) -> Flagged | None:
    """Where no flag says where the QA is, its name does. `days` are the input's."""
    image, path, quality = source.raster, source.paths[0], options.quality
    if quality is None:
        return None
    file = path_of(options.qa) if options.qa else None
    variable, band = options.qa_variable, options.qa_band
    if not (file or variable):
        if (band := own_band(source, options)) is not None:
            return flagged_in(image, path, quality, band)
        others = [(each.name, each.stem) for each in image.layout.get("others", ())]
        if files := [image.layout["others"][n] for n in _of_one_type(others, quality)]:
            return _beside(formats.read_series(files), files[0], quality, None, image, days)
        names = image.metadata.get("other variables", ())
        found = _of_one_type([(path.name, name) for name in names], quality)
        require(len(found) == 1, "say where the QA is, with --qa, --qa_band or --qa_variable.")
        variable = names[found[0]]
    qa = source.qa(file, variable)
    with about(f"QA {file or variable}"):
        band = _named_band(qa, file or path, quality) if band is None else band
        return _beside(qa, file or path, quality, band, image, days)


def own_band(source: Source, options: Reading) -> int | None:
    """The input's band that is its QA, counted from 1."""
    if options.qa or options.qa_variable or not options.quality:
        return None
    named = _named_band(source.raster, source.paths[0], options.quality)
    return named if options.qa_band is None else options.qa_band


def bands_of_flags(raster: Raster) -> list[int]:
    """Those that are named as flags, beside others that are not."""
    names = raster.metadata.get("band names", ())
    found = [band for band, name in enumerate(names, 1) if holds_flags(name or "")]
    return found if len(found) < len(names) == band_count(raster.data.shape) else []


def flagged_in(raster: Raster, path: Path, quality: Quality, band: int | None) -> Flagged:
    """Height x width [x 1 x time] for one band, counted from 1; else shaped like the raster."""
    data, count = raster.data, band_count(raster.data.shape)
    require(band is None or 1 <= band <= count, f"--qa_band={band} is not among its {count} bands.")
    chosen = ... if band is None or len(data.shape) == 2 else np.s_[:, :, band - 1 : band]
    values = np.ma.concatenate([data[strip][chosen].copy() for strip in strips(data.shape)])
    files = [each[0].name for each in raster.layout.get("sources", [[path]])]
    if band and count > 1:
        kinds = {layer_named(*_labels(raster, path)[band - 1])}
    else:
        labels = raster.metadata.get("coordinates")
        own = labels.dims if labels else raster.metadata.get("band names", ())
        kinds = {layer_named(file, str(own)) or layer_named(file, file) for file in files}
    require(len(kinds - {None}) < 2, "its dates hold the flags of several products.")
    return quality.flagged(values, () if raster.nodata is None else (raster.nodata,), kinds.pop())


def _labels(raster: Raster, path: Path) -> list[tuple[str, str]]:
    """For each band, the name of its file and its own."""
    file = raster.layout.get("sources", [[path]])[0][0].name
    names = [*raster.metadata.get("band names", ()), *[""] * band_count(raster.data.shape)]
    return [(file, name or "") for name in names[: band_count(raster.data.shape)]]


def _named_band(raster: Raster, path: Path, quality: Quality) -> int | None:
    found = _of_one_type(_labels(raster, path), quality)
    return found[0] + 1 if len(found) == 1 else None


def _of_one_type(labels: list[tuple[str, str]], quality: Quality) -> list[int]:
    """The places of those that are named as the first type that the user may mean."""
    kinds = [layer_named(*each) for each in labels]
    first = next((kind for kind in LAYERS if kind in kinds and quality.accepts(kind)), "")
    return [place for place, kind in enumerate(kinds) if kind == first]


def _beside(
    qa: Raster,
    path: Path,
    quality: Quality,
    band: int | None,
    image: Raster,
    days: tuple[float, ...] | None,
) -> Flagged:
    spoilt, absent = flagged_in(qa, path, quality, band)
    states = (SPOILT * spoilt.view(np.uint8)) | (ABSENT * absent.view(np.uint8))
    states = _aligned(on_dates(states, qa, days), qa, image)
    try:
        spread(image.data.shape, states == SPOILT)
    except InputError:
        raise InputError(
            f"its shape is {states.shape} and the input's is {image.data.shape}; it needs one "
            "layer for each date. Of several bands, choose one with --qa_band."
        ) from None
    return Flagged(states == SPOILT, states == ABSENT)


def _aligned(states: Image, qa: Raster, image: Raster) -> Image:
    shape, states = image.data.shape, placed(states, qa, image, ABSENT)
    factor = shape[0] // states.shape[0]
    if not qa.georeferenced and (factor * states.shape[0], factor * states.shape[1]) == shape[:2]:
        states = states.repeat(factor, 0).repeat(factor, 1)
    check_same_size(states.shape, shape)
    share = np.mean(states != UNCOVERED)
    require(share >= LEAST_COVER, f"it covers only {share:.0%} of the input.")
    return np.where(states == UNCOVERED, ABSENT, states)
