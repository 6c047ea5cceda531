"""A DataArray in, a restored DataArray out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pltd_jax import api
from pltd_jax.data.possible import DeclaredArray
from pltd_jax.data.schedule import schedule_for
from pltd_jax.errors import DIVERGED, InputError
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.io.inputs.redating import on_schedule

if TYPE_CHECKING:
    from xarray import DataArray


def restore_xarray(
    data: "DataArray",
    observed: ArrayLike | None = None,
    *,
    outside: ArrayLike | None = None,
    reference: ArrayLike | Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
    dims: Mapping[str, str] | None = None,
    **options: Any,
) -> "DataArray":
    """`restore` for a DataArray, whose axes are found by name and whose times are its coordinate.

    The result has the input's order of dimensions, coordinates, attributes, name and encoding.
    With `uncertainty=True` it also has the coordinates `standard_error` and `filled`.

    Of a chunked array nothing is read until the result, which has the same chunks, is computed.
    Only then come the errors that depend on values. See docs/accelerators.md.

    Args:
        data: NaN is a gap, and so is what its `_FillValue`, `missing_value`, `nodata` or
            `valid_range` marks.
        observed: nonzero where an entry is known. A DataArray is matched by its coordinates and
            broadcast by name. A bare array has the data's shape, or that of its y and x.
        outside: nonzero where an entry is neither to be filled nor used; given likewise.
        reference: another image that covers the same pixels, or a list of them. A bare array is
            height x width [x bands [x frames]]. A DataArray with dates, as of a second sensor,
            keeps them, and may have a grid of its own.
        weights: as in `restore`, and given as `observed` is.
        dims: the dimension of any of `y`, `x`, `band` and `time` whose name does not say so, as in
            `{"time": "cycle"}`.
        **options: those of `restore`.

    Raises:
        InputError: for bad data, masks or settings, before any fit.
        FloatingPointError: if the fit diverges.
    """
    from pltd_jax.io.formats.cf_variables import has_classes
    from pltd_jax.io.formats.data_array import LabelledImage  # xarray is slow to import
    from pltd_jax.labelled.references import references_of

    if options.keys() & {"band_axis", "time_axis"}:
        raise InputError("a DataArray's axes go by name: give dims={'band': ..., 'time': ...}.")
    image = LabelledImage.of(data, dims or {})
    if has_classes(data.attrs):
        raise InputError(
            "its flag attributes say that it holds classes, which cannot be interpolated."
        )
    listed = reference if isinstance(reference, list | tuple) else [reference]
    references: list[Any] = [each for each in listed if each is not None]
    axes = dict(zip(("band_axis", "time_axis"), range(2, len(image.shape)), strict=False))
    options = {"times": image.times, **axes, **options}
    if data.chunks:
        from pltd_jax.labelled.lazy import restore_lazily

        return restore_lazily(image, (observed, outside, weights), references, options)
    image = image.unpacked() if image.overflows() else image
    values, known, beyond = DeclaredArray(image.values()), image.mask(observed), image.mask(outside)
    values.declared = image.declared
    found = references_of(image, references, options.get("reference_times"), options["times"])
    options["reference"] = [each.values[:, :] for each in found] or None
    options["reference_times"] = [each.times for each in found] or None
    trust = image.mask(weights)
    result = api.restore(values, known, outside=beyond, weights=trust, **options)
    if result.image is None:
        raise FloatingPointError(DIVERGED)
    schedule = schedule_for(options["times"], options.get("at"), options.get("every"))
    image = image.on_dates(schedule)
    restored = image.with_values(result.image)
    if result.uncertainty is None:
        return restored
    scene, _ = scene_of(values, known, beyond, nodata=options.get("nodata"), weights=trust, **axes)
    scene = on_schedule(scene, schedule)
    gaps = scene.delivered(scene.patch(np.s_[:, :]).gaps)
    return restored.assign_coords(
        standard_error=image.layer(result.uncertainty, in_units=True), filled=image.layer(gaps)
    )
