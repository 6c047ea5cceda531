"""xarray's objects as the arguments of `restore`."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from pltd_jax.data.possible import DeclaredArray
from pltd_jax.errors import require
from pltd_jax.io.formats.cf_variables import has_classes
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.labelled.bands import Bands
from pltd_jax.labelled.flags import OF_FLAGS, without_flagged
from pltd_jax.labelled.references import references_of

Arguments = dict[str, Any]


def opened(
    data: Any, observed: Any, dims: Mapping[str, str] | None, options: Arguments
) -> tuple[LabelledImage, Bands | None, Arguments]:
    """The image, the variables behind it, and the arguments of `restore` but for the data."""
    require(
        not options.keys() & {"band_axis", "time_axis"},
        "a DataArray's axes go by name: give dims={'band': ..., 'time': ...}.",
    )
    options, variables = dict(options), options.get("variable")
    of_flags = {name: options.pop(name) for name in OF_FLAGS if name in options}
    if isinstance(data, xr.Dataset):
        options.pop("variable", None)
        bands = Bands.of(data, dims or {}, variables, of_flags.get("qa_variable"))
        image = bands.image
    else:
        bands, image = None, LabelledImage.of(data, dims or {})
        cause = "its flag attributes say that it holds classes, which cannot be interpolated."
        require(not has_classes(data.attrs), cause)
    image = image.unpacked() if not image.array.chunks and image.overflows() else image
    axes = dict(zip(("band_axis", "time_axis"), range(2, len(image.shape)), strict=False))
    reference = options.get("reference")
    listed = reference if isinstance(reference, list | tuple) else [reference]
    options["reference"] = [each for each in listed if each is not None]
    options["observed"] = without_flagged(image, data, observed, **of_flags)
    return image, bands, {"times": image.times, **axes, **options}


def in_memory(image: LabelledImage, options: Arguments) -> tuple[DeclaredArray, Arguments]:
    values = DeclaredArray(image.values())
    values.declared = image.declared
    masks = {name: image.mask(options.get(name)) for name in ("observed", "outside", "weights")}
    given = options["reference"], options.get("reference_times"), options["times"]
    found = references_of(image, *given)
    others = [each.values[:, :] for each in found], [each.times for each in found]
    return values, {**options, **masks, "reference": others[0], "reference_times": others[1]}


def as_arrays(
    data: Any, observed: Any, dims: Mapping[str, str] | None = None, **options: Any
) -> tuple[DeclaredArray, Any, Arguments]:
    """Of the arguments of `restore_xarray`: the data, the mask and the rest."""
    image, _, options = opened(data.compute(), observed, dims, options)
    values, options = in_memory(image, options)
    return values, options.pop("observed"), options
