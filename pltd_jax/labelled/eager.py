"""The repair of a DataArray that is in memory."""

from typing import Any

import numpy as np
import xarray as xr

from pltd_jax import api
from pltd_jax.data.schedule import Schedule
from pltd_jax.errors import DIVERGED
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.labelled.arrays import in_memory

OF_GAPS = (
    "observed",
    "outside",
    "weights",
    "nodata",
    "band_axis",
    "time_axis",
    "times",
    "at",
    "every",
)


def restore_eagerly(
    image: LabelledImage, schedule: Schedule | None, options: dict[str, Any]
) -> xr.DataArray:
    """`options` are those of `restore`."""
    values, options = in_memory(image, options)
    result = api.restore(values, **options)
    if result.image is None:
        raise FloatingPointError(DIVERGED)
    image = image.on_dates(schedule)
    restored = image.with_values(result.image)
    if result.uncertainty is None:
        return restored
    scene, _ = scene_of(values, **{name: options[name] for name in OF_GAPS if name in options})
    gaps = scene.delivered(scene.patch(np.s_[:, :]).gaps)
    if options.get("suspect") == "fill":
        gaps = gaps | np.asarray(result.suspect)
    return restored.assign_coords(
        standard_error=image.layer(result.uncertainty, in_units=True), filled=image.layer(gaps)
    )
