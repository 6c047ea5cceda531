"""A DataArray or a Dataset in, and a restored one out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from numpy.typing import ArrayLike

from pltd_jax.data.schedule import schedule_for

if TYPE_CHECKING:
    from xarray import DataArray, Dataset

Labelled = TypeVar("Labelled", "DataArray", "Dataset")


def restore_xarray(
    data: Labelled,
    observed: ArrayLike | None = None,
    *,
    outside: ArrayLike | None = None,
    reference: ArrayLike | Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
    dims: Mapping[str, str] | None = None,
    **options: Any,
) -> Labelled:
    """`restore` for a DataArray, whose axes are found by name and whose times are its coordinate.

    The result has the input's order of dimensions, coordinates, attributes, name and encoding.
    With `uncertainty=True` it also has the coordinates `standard_error` and `filled`.

    The variables of a Dataset are restored together, as bands, and each keeps its type. With
    `uncertainty=True` each has two more beside it, as `red_standard_error` and `red_filled`.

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
        **options: those of `restore`. Besides, `variable` names the variables of a Dataset to
            restore, by default all its measurements. `qa_variable`, `qa_type`, `qa_classes`,
            `qa_bits`, `qa_values` and `grow` take gaps from its quality flags, as the flags do.

    Raises:
        InputError: for bad data, masks or settings, before any fit.
        FloatingPointError: if the fit diverges.
    """
    from pltd_jax.labelled.arrays import opened  # xarray is slow to import

    options |= {"outside": outside, "reference": reference, "weights": weights}
    image, bands, options = opened(data, observed, dims, options)
    schedule = schedule_for(options["times"], options.get("at"), options.get("every"))
    if image.array.chunks:
        from pltd_jax.labelled.lazy import restore_lazily as restore
    else:
        from pltd_jax.labelled.eager import restore_eagerly as restore
    restored = restore(image, schedule, options)
    return cast(Labelled, bands.with_values(restored, schedule) if bands else restored)
