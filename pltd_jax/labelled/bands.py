"""The variables of a Dataset as the bands of one image, and back.

Each has a type and a mark for gaps of its own, so they are joined as floats with NaN.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from pltd_jax.data.quality import listed
from pltd_jax.data.schedule import Schedule
from pltd_jax.errors import about, require, require_known
from pltd_jax.io.formats.cf_variables import has_classes
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.formats.providers import holds_flags
from pltd_jax.io.formats.unpacked import as_safely_saved

BAND = "variable"
LAYERS = ("standard_error", "filled")


@dataclass(frozen=True)
class Bands:
    dataset: xr.Dataset
    variables: Mapping[str, LabelledImage]

    @classmethod
    def of(
        cls, dataset: xr.Dataset, dims: Mapping[str, str], names: Any = None, qa: str | None = None
    ) -> "Bands":
        """Those named, or else the measurements with the most axes."""
        for name in (names := listed(names)):
            require_known("variable", name, map(str, dataset.data_vars))
            require(not has_classes(dataset[name].attrs), f"{name} holds classes, not amounts.")
        variables = {}
        for name in names or _measurements(dataset, qa):
            array = dataset[name]
            with about(f"variable {name}"):
                own = LabelledImage.of(as_safely_saved(array) if array.chunks else array, dims)
            variables[name] = own.unpacked() if not array.chunks and own.overflows() else own
        (first, image), *others = variables.items()
        for name, other in others:
            require(
                other.array.sizes == image.array.sizes,
                f"{name} has the axes {other.array.dims} and {first} has {image.array.dims}; name "
                "those to restore together with variable=[...].",
            )
            cause = (
                f"{first} has bands along {image.axes.band!r}; restore it alone, with variable=."
            )
            require(image.axes.band is None, cause)
        return cls(dataset, variables)

    @property
    def image(self) -> LabelledImage:
        first, *others = images = self.variables.values()
        if not others:
            return first
        dtype = np.result_type(np.float32, *(each.array.dtype for each in images))
        floats = {name: _as_floats(each, dtype) for name, each in self.variables.items()}
        array = xr.Dataset(floats).to_dataarray(BAND)
        said = {**first.array.encoding, **first.array.attrs}
        array.attrs = {key: said[key] for key in ("grid_mapping", "crs") if key in said}
        declared = (replace(each.declared[0], variable=n) for n, each in self.variables.items())
        return LabelledImage(array, first.axes._replace(band=BAND), tuple(declared))

    def with_values(self, restored: xr.DataArray, schedule: Schedule | None) -> xr.Dataset:
        """On other dates, the variables that were not restored and have dates are left out."""
        dataset, found = self.dataset, dict[str, Any]()
        for name, image in self.variables.items():
            image, own = image.on_dates(schedule), restored
            if len(self.variables) > 1:
                own = restored.sel({BAND: name}, drop=True).transpose(*image.array.dims)
            values = _from_floats(image, own.variable) if own is not restored else own.variable
            found[name] = image.array.copy(data=values.data)
            for layer in (layer for layer in LAYERS if layer in own.coords):
                units = image.units if layer == "standard_error" else {}
                found[f"{name}_{layer}"] = xr.Variable(own.dims, own[layer].data, units)
        if schedule:
            dataset = dataset.drop_dims(image.time_dimension)
        return dataset.assign(found)


def _measurements(dataset: xr.Dataset, qa: str | None) -> list[str]:
    usable = {
        name: each.ndim
        for name, each in dataset.data_vars.items()
        if each.dtype.kind in "iuf" and each.ndim >= 2 and name != qa
        if not (has_classes(each.attrs) or holds_flags(str(name)) or str(name).endswith(LAYERS))
    }
    require(usable, "the Dataset has no variable of measurements with two or more axes.")
    return [str(name) for name, rank in usable.items() if rank == max(usable.values())]


def _as_floats(image: LabelledImage, dtype: Any) -> xr.DataArray:
    def convert(own: LabelledImage) -> np.ndarray:
        values = np.ma.asarray(own.values())
        is_gap = values.mask & ~own.declared[0].flagged(values.data)  # a flag is not filled
        return own.layer(np.where(is_gap, np.nan, values.data.astype(dtype))).values

    return xr.DataArray(_by_chunk(convert, image, dtype), image.array.coords)


def _from_floats(image: LabelledImage, floats: xr.Variable) -> xr.Variable:
    def convert(own: LabelledImage, floats: np.ndarray) -> np.ndarray:
        new, old = own.axes.arranged(xr.Variable(own.array.dims, floats)), own.values().data
        stays = np.isnan(new) | own.declared[0].flagged(new)
        return own.with_values(np.ma.masked_array(np.where(np.isnan(new), old, new), stays)).values

    return _by_chunk(convert, image, image.array.dtype, floats)


def _by_chunk(
    convert: Callable[..., np.ndarray], image: LabelledImage, dtype: Any, *more: xr.Variable
) -> xr.Variable:
    blank = image.holding(np.zeros([1] * image.array.ndim))  # so that no task holds the whole
    return xr.apply_ufunc(
        lambda values, *others: convert(blank.holding(values), *others),
        image.array.variable,
        *more,
        dask="parallelized",
        output_dtypes=[dtype],
        keep_attrs=False,
    )
