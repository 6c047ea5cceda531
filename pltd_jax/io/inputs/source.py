"""An input, and the files that go with it, read with their axes in one order."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from pltd_jax.data.quality import listed
from pltd_jax.data.shapes import Image, whole
from pltd_jax.errors import InputError, require
from pltd_jax.io import formats
from pltd_jax.io.formats.drawn_masks import doubt_about
from pltd_jax.io.formats.raster import Raster, Selection
from pltd_jax.io.inputs.axes import AxisOrder
from pltd_jax.io.inputs.options import Reading

BARE_FORMATS = ("npy", "npz", "mat")  # their axes have no names
AS_STORED = 2  # the band axis that moves no axis


class Source:
    def __init__(self, paths: Sequence[Path], options: Reading) -> None:
        self.paths, self._is_series, self._order = paths, options.series, None
        self.warnings: list[str] = []
        variable = ",".join(listed(options.variable)) or None
        if options.time_axis is None:
            # Flags that count bands take dated files of one band for the bands of one image.
            as_series = not (listed(options.keep_bands) or listed(options.guide_bands))
            self._selection = Selection(variable, options.band_axis, as_series=as_series)
            self.raster = self._read(self._selection)
            return
        cause = "--time_axis is for one NPY, NPZ or MAT file; other formats name their own axes."
        require(_is_bare(paths[0]) and not options.series, cause)
        self._selection = Selection(variable, AS_STORED, as_series=True)
        stored = self._read(self._selection)
        self._order = AxisOrder.of(stored.data.shape, options.band_axis, options.time_axis)
        self.raster = replace(self._arranged(paths[0], stored), axes=self._order.axes)

    def mask(self, path: Path | None, variable: str | None = None) -> tuple[Raster, Image]:
        """Its raster and its values: of that file, or else of the input itself."""
        path = path or self.paths[0]
        raster, values = formats.open_mask(path, self._raw(path, variable))
        if doubt := doubt_about(raster):
            self.warnings.append(f"mask {path}: {doubt}")
        if self._order and _is_bare(path):
            values = self._order.arranged(values, lacking=2)
        return raster, values

    def qa(self, path: Path | None, variable: str | None) -> Raster:
        """Of that file, or else of the input itself."""
        selection = self._raw(path or self.paths[0], variable)
        raster = formats.open_file(path, selection) if path else self._read(selection)
        return self._arranged(path or self.paths[0], raster, lacking=2)

    def reference(self, path: Path, of_series: bool, is_dated: bool) -> Raster:
        """With the input's variable and axes, where it has them."""
        own = replace(self._selection, as_series=True) if of_series else self._selection
        for selection in own, replace(own, variable=None):
            with suppress(InputError):
                return self._arranged(path, formats.read(path, selection), 2 if is_dated else 3)
        return formats.read(path, Selection(as_series=True))

    def _read(self, selection: Selection) -> Raster:
        if self._is_series:
            return formats.read_series(self.paths, selection)
        return formats.read(self.paths[0], selection)

    def _raw(self, path: Path, variable: str | None) -> Selection:
        selection = replace(self._selection, of_mask=True)
        if variable is None:
            return selection
        # A mask's reader makes do with another variable, which would hide a mistyped name.
        found = formats.open_file(path, selection := replace(selection, variable=variable))
        members = found.layout.get("members")
        labels = (members[0].raster if members else found).metadata.get("coordinates")
        require(labels, f"only NetCDF and Zarr have variables for masks, and {path} is neither.")
        names = labels.dims if labels else ()
        require(
            variable.strip("/") in names, f"{path} has no '{variable}', only {', '.join(names)}."
        )
        return selection

    def _arranged(self, path: Path, raster: Raster, lacking: int = 3) -> Raster:
        if not (self._order and _is_bare(path)):
            return raster
        values = self._order.arranged(whole(raster.data), lacking)
        return replace(raster, data=np.ascontiguousarray(values))


def _is_bare(path: Path) -> bool:
    return formats.named_format(path) in BARE_FORMATS
