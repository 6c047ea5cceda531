"""A DataArray as an image, and other arrays as masks and references of that image."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Shaped

from pltd_jax.data.gaps import check_image, holds_nodata
from pltd_jax.data.possible import Declared
from pltd_jax.data.schedule import Schedule
from pltd_jax.data.shapes import Image
from pltd_jax.errors import InputError, about, require, require_known
from pltd_jax.io.formats.matching import matched
from pltd_jax.io.formats.named_axes import NamedAxes, UnclearAxes, find_axes, role_of, times_along
from pltd_jax.io.formats.other_dates import coordinates_on
from pltd_jax.io.formats.packing import Packing
from pltd_jax.io.formats.unpacked import (
    declared_of,
    decoded_packing,
    plain_packing,
    without_packing,
)

OF_ITS_DATES = ("chunks", "chunksizes", "preferred_chunks", "shards", "coordinates")  # encodings


@dataclass(frozen=True, eq=False)
class LabelledImage:
    array: xr.DataArray
    axes: NamedAxes
    of_variables: tuple[Declared, ...] = ()  # if its bands were those, with attributes of their own

    @classmethod
    def of(cls, array: object, dims: Mapping[str, Any]) -> "LabelledImage":
        if not isinstance(array, xr.DataArray):
            raise InputError(f"it is a {type(array).__name__}, not a DataArray; use restore.")
        require(isinstance(dims, Mapping), "dims maps roles to names, as in {'time': 'cycle'}.")
        for role, dim in dims.items():
            require_known("role in dims", role, NamedAxes._fields)
            require_known("dimension", str(dim), map(str, array.dims))
        require(len({*dims.values()}) == len(dims), "dims gives one dimension two roles.")
        try:
            axes = find_axes(array.sizes, array.coords.variables, dims)
        except UnclearAxes as error:
            raise InputError(
                f"{error}. Name the dimensions with dims={{'y': ..., 'x': ..., 'band': ..., "
                "'time': ...}, and select one index of any other."
            ) from None
        return cls(array if array.chunks else array.compute(), axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the values."""
        sizes = [self.array.sizes.get(dim, 1) for dim in self.axes]
        return tuple(sizes[: 4 if self.axes.time is not None else 2 + (self.axes.band is not None)])

    @property
    def units(self) -> dict[str, Any]:
        """The attributes that a difference of two values shares with them."""
        attrs = self.array.attrs
        return {key: attrs[key] for key in ("units", "scale_factor") if key in attrs}

    @property
    def times(self) -> Shaped[np.ndarray, " frames"] | None:
        return times_along(self.axes.time, self.array.coords.variables)

    @property
    def time_dimension(self) -> Any:
        """With `times`, the bands of a cube are its dates."""
        return self.axes.band if self.axes.time is None else self.axes.time

    @property
    def declared(self) -> tuple[Declared, ...]:
        return self.of_variables or declared_of(self.array, self.axes.band)

    def values(self) -> Image:
        """With the gaps masked."""
        stored = self.axes.arranged(self.array.variable)
        check_image(stored)
        if not (packing := decoded_packing(self.array)):
            return plain_packing(self.array).masked(stored)
        packed = _packed(stored, packing)
        inside = (packed >= packing.low) & (packed <= packing.high)
        return np.ma.masked_array(stored, ~inside | holds_nodata(packed, packing.unwritten))

    def mask(self, mask: Any) -> Image | None:
        """Shaped like the values."""
        if mask is None:
            return None
        return self.axes.arranged(self.placed(mask).set_dims(dict(self.array.sizes)))

    def placed(self, mask: Any) -> xr.Variable:
        """On the data's coordinates, along those of its dimensions that the mask has."""
        array, dims = self.array, self.array.dims
        if isinstance(mask, xr.DataArray):
            mask = self._renamed(mask)
            mask = mask.squeeze([d for d in mask.dims if d not in dims and mask.sizes[d] == 1])
            if extra := [dim for dim in mask.dims if dim not in dims]:
                raise InputError(f"the mask has the axis {extra[0]!r}, and the data has {dims}.")
            variable = matched("mask", mask, array, self.axes, mask.dims).variable
        else:
            shape = np.shape(mask)
            plane = tuple(dim for dim in dims if dim in self.axes[:2])
            usual = {array.shape: dims, tuple(array.sizes[dim] for dim in plane): plane}
            if shape not in usual:
                shapes = " or ".join(map(str, usual))
                raise InputError(
                    f"the mask has shape {shape}; it must be {shapes}, or a DataArray."
                )
            variable = xr.Variable(
                usual[shape], mask if hasattr(mask, "dask") else np.asarray(mask)
            )
        return variable

    def beside(self, reference: xr.DataArray) -> "LabelledImage":
        """A labelled reference on its own grid, with the data's names for y and x."""
        reference = self._renamed(reference, ("y", "x"))
        require(
            {*self.axes[:2]} <= {*reference.dims},
            f"the reference has the axes {reference.dims}; it needs {self.axes[:2]}.",
        )
        known = {role: dim for role, dim in self.axes._asdict().items() if dim in reference.dims}
        with about("the reference"):
            other = LabelledImage.of(reference, known)
            check_image(np.broadcast_to(np.zeros((), other.array.dtype), other.shape))
        return other

    def on_dates(self, schedule: Schedule | None) -> "LabelledImage":
        """With the values of the nearest dates."""
        if schedule is None:
            return self
        dim = self.time_dimension
        own = coordinates_on(self.array.coords.variables, dim, schedule)
        array = self.array.drop_vars([name for name in self.array.coords if name not in own])
        array = array.isel({dim: schedule.sources}).assign_coords({dim: own[dim]})
        array.encoding = {k: v for k, v in array.encoding.items() if k not in OF_ITS_DATES}
        return replace(self, array=array)

    def holding(self, values: np.ndarray) -> "LabelledImage":
        """Other values of the same meaning, without coordinates."""
        array = xr.DataArray(values, dims=self.array.dims, attrs=self.array.attrs)
        array.encoding = self.array.encoding
        return replace(self, array=array)

    def with_nan(self) -> Image:
        values = self.values()
        return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)

    def overflows(self) -> bool:
        """Whether the packing that its encoding names cannot hold its values."""
        packing = decoded_packing(self.array)
        if packing is None or packing.dtype.kind == "f":
            return False
        values, limits = self.array.values, np.iinfo(packing.dtype)
        values = values[np.isfinite(values)]
        packed = _packed(values, packing)
        wrong = (packed < limits.min) | (packed > limits.max) | np.isin(packed, packing.markers)
        if "source" in self.array.encoding:  # what one file held lies on its steps
            slack = abs(packing.scale) / 10 + 2**-22 * (np.abs(values) + abs(packing.offset))
            wrong |= np.abs(packed * packing.scale + packing.offset - values) > slack
        return bool(wrong.any())

    def unpacked(self) -> "LabelledImage":
        """For a packing that is left over from other values, and would spoil these."""
        return LabelledImage(without_packing(self.array), self.axes)

    def with_values(self, restored: Image) -> xr.DataArray:
        """Filled values keep within the array's packing."""
        array, shown = self.array, np.ma.asarray(restored)
        if not (packing := decoded_packing(array)):
            values = np.ma.getdata(plain_packing(array).storable(shown))
        else:
            packed = _packed(shown.data, packing)
            is_new = ~shown.mask & np.isfinite(packed)
            is_new &= shown.data != self.axes.arranged(array.variable)
            safe = packing.storable(np.ma.masked_array(np.where(is_new, packed, 0), ~is_new)).data
            moved, values = is_new & (safe != packed), shown.data.copy()
            values[moved] = safe[moved] * packing.scale + packing.offset
        return array.copy(data=self.layer(values).values.astype(array.dtype))

    def layer(self, image: Image, in_units: bool = False) -> xr.Variable:
        """On the array's own dimensions."""
        stored = self.axes.as_stored(image, self.array.dims)
        return xr.Variable(self.array.dims, stored, self.units if in_units else {})

    def _renamed(
        self, other: xr.DataArray, roles: tuple[str, ...] = NamedAxes._fields
    ) -> xr.DataArray:
        """With the data's name for each axis, as `lat` for `y`."""
        own = {role: getattr(self.axes, role) for role in roles}
        foreign = (dim for dim in other.dims if dim not in self.array.dims)
        names = {dim: own.get(role_of(dim, other.coords.variables) or "") for dim in foreign}
        return other.rename(
            {old: new for old, new in names.items() if new not in (None, *other.dims)}
        )


def _packed(values: Image, packing: Packing) -> Image:
    packed = (values.astype(np.float64) - packing.offset) / packing.scale
    return packed.astype(packing.dtype) if packing.dtype.kind == "f" else np.rint(packed)
