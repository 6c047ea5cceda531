"""Can the fill be trusted on this data? Clear entries are hidden, filled and compared."""

import sys
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from pltd_jax import api
from pltd_jax.io.inputs.arrays import scene_of
from pltd_jax.restoring.running import Runner
from pltd_jax.validation.plan import Plan
from pltd_jax.validation.result import Validation

OF_THE_SCENE = (
    *("data", "observed", "outside", "times", "reference", "band_axis", "time_axis", "nodata"),
    *("reference_times", "weights"),
)


def validate(
    data: ArrayLike,
    observed: ArrayLike | None = None,
    *,
    methods: object | Sequence[object] = (),
    **options: Any,
) -> Validation:
    """Hides clear entries under the data's own gaps and on whole dates, and scores their fills.

    Args:
        data: as in `restore`; or a DataArray or a Dataset, as in `restore_xarray`.
        observed: likewise.
        methods: further ones to score, beside `method` and a straight line in time.
        **options: those of `restore` or of `restore_xarray`. `at` and `every` have no effect.

    Raises:
        InputError: for bad data, masks or settings, or too little clear data, before any fit.
    """
    if (xr := sys.modules.get("xarray")) and isinstance(data, xr.DataArray | xr.Dataset):
        from pltd_jax.labelled.arrays import as_arrays

        data, observed, options = as_arrays(data, observed, **options)
    given = api.arguments_of(data, observed, **options)
    scene, _ = scene_of(**{name: given[name] for name in OF_THE_SCENE})
    plan = Plan(scene, given["times"], api.choices_in(given), methods)
    return plan.run(Runner(given["cache_dir"], progress=given["progress"]))
