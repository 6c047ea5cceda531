"""A scene from files, and the checks that keep its output from harming them."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from feature_export.atomic import DRAFT_PREFIX
from pltd_jax.data.gaps import holds_data, mask_for
from pltd_jax.data.shapes import ImageMask, Windowed
from pltd_jax.errors import InputError
from pltd_jax.io import formats, preview
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.io.scenes.collar import beyond_footprint, looks_like_collar, pixels_with_data
from pltd_jax.io.scenes.scene import Scene


@dataclass(frozen=True)
class Damage:
    """What the user says of the gaps, beyond what the file itself declares."""

    missing: Path | None = None
    observed: Path | None = None
    outside: Path | None = None
    nodata: float | None = None
    collar: Literal["auto", "keep", "fill"] = "auto"
    kept_bands: tuple[int, ...] = ()
    selection: Selection = field(default_factory=Selection)

    def __post_init__(self) -> None:
        if self.missing and self.observed:
            raise InputError("give --missing or --observed, not both.")

    @property
    def masks(self) -> list[Path]:
        return [path for path in (self.missing, self.observed, self.outside) if path]


def open_scene(path: Path, damage: Damage) -> tuple[Scene, Raster]:
    raster = formats.read(path, damage.selection)
    shape = raster.data.shape

    def mask(mask_path: Path | None) -> ImageMask | None:
        if mask_path is None:
            return None
        return mask_for(shape, formats.read_mask(mask_path, damage.selection))

    alpha = () if raster.alpha_band is None else (raster.alpha_band,)
    missing = mask(damage.missing)
    scene = Scene(
        raster.data,
        observed=mask(damage.observed) if missing is None else ~missing,
        outside=mask(damage.outside),
        nodata=tuple(value for value in (raster.nodata, damage.nodata) if value is not None),
        kept_bands=tuple(sorted({*damage.kept_bands, *alpha})),
        wavelengths=raster.wavelengths,
        volume=raster.volume,
    )
    mapped = raster.georeferenced or raster.nodata is not None
    if damage.collar == "keep" or (damage.collar == "auto" and mapped and not damage.outside):
        has_data = pixels_with_data(scene.data, scene.nodata, scene.active_bands)
        beyond = beyond_footprint(has_data)
        if damage.collar == "keep" or looks_like_collar(beyond, has_data):
            collar = mask_for(shape, beyond)
            scene = replace(
                scene, outside=collar if scene.outside is None else collar | scene.outside
            )
    return scene, raster


def check_destination(path: Path, protected: Iterable[Path]) -> None:
    """Refuses a path that cannot be written, or that is one of the protected files by any name."""
    originals = [file for source in protected for file in formats.files_of(source) if file.exists()]
    for file in formats.files_of(path):
        if file.exists() and any(file.samefile(original) for original in originals):
            raise InputError(f"{file} is an input and is never overwritten; choose another output.")
    if path.is_dir() and path.suffix:
        raise InputError(f"{path} is a folder; choose another name.")
    existing = next(folder for folder in path.absolute().parents if folder.exists())
    try:
        tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=existing).cleanup()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error


def before_and_after(scene: Scene, restored: Windowed) -> preview.Picture:
    """The scene with its gaps in black, beside its repair. Of a volume, the middle slice."""
    active = scene.active_bands
    bands = [active[len(active) // 2 if scene.volume else band - 1] + 1 for band in scene.rgb]

    def shown(image: Windowed, observed: ImageMask | None = None) -> preview.Colours:
        small = preview.thinned(image)
        known = holds_data(small, scene.nodata)
        if observed is not None:
            known &= preview.thinned(observed)
        return preview.colours(np.where(known, small, np.nan), bands)

    before, after = shown(scene.data, scene.observed), shown(restored)
    limits = preview.display_limits(after, scene.data.dtype)
    return preview.side_by_side([preview.picture(before, limits), preview.picture(after, limits)])
