"""The gaps that a quality variable marks."""

from typing import Any

import numpy as np
import xarray as xr

from pltd_jax.data.gaps import marked_in
from pltd_jax.data.quality import listed
from pltd_jax.errors import about, require, require_known
from pltd_jax.io.formats.data_array import LabelledImage
from pltd_jax.io.formats.providers import layer_named
from pltd_jax.io.formats.unpacked import plain_packing
from pltd_jax.io.inputs.quality import Quality

OF_FLAGS = ("qa_variable", "qa_type", "qa_classes", "qa_bits", "qa_values", "grow")


def without_flagged(
    image: LabelledImage,
    data: xr.Dataset | xr.DataArray,
    observed: Any,
    qa_variable: str | None = None,
    qa_type: str | None = None,
    qa_classes: Any = (),
    qa_bits: Any = (),
    qa_values: Any = (),
    grow: int = 0,
) -> Any:
    """`observed`, less what the flags among the data's variables mark. Chunks stay lazy."""
    codes = [listed(each) for each in (qa_classes, qa_bits, qa_values)]
    if not (qa_variable or qa_type or any(codes)):
        require(not grow, "grow needs quality flags to grow; name them with qa_variable.")
        return observed
    quality = Quality.of(qa_type, *codes)
    names = [*map(str, data.variables if isinstance(data, xr.Dataset) else data.coords)]
    if qa_variable is None:
        found = [name for name in names if quality.accepts(layer_named("", name))]
        require(len(found) == 1, "say which variable holds the quality flags, with qa_variable.")
        [qa_variable] = found
    require_known("variable", qa_variable, names)
    qa, plane = data[qa_variable], list(image.axes[:2])
    require({*plane} <= {*qa.dims}, f"the QA has the axes {qa.dims}; it needs {image.axes[:2]}.")
    nodata, named = plain_packing(qa).markers, layer_named("", qa_variable)

    def clear(codes: np.ndarray) -> np.ndarray:
        with about(f"QA {qa_variable}"):
            flagged = quality.flagged(np.moveaxis(codes, (-2, -1), (0, 1)), nodata, named)
        return np.moveaxis(flagged.observed(grow), (0, 1), (-2, -1))

    if qa.chunks:  # wrong names are refused now, and a cloud grows across chunks
        clear(np.zeros((1, 1), np.uint8)[:0])
        qa = qa.chunk(dict.fromkeys(plane, -1))
    how: dict[str, Any] = {"input_core_dims": [plane], "output_core_dims": [plane]}
    mask = xr.apply_ufunc(clear, qa, **how, dask="parallelized", output_dtypes=[bool])
    if observed is None:
        return mask
    own = image.placed(observed)
    own = own != 0 if own.chunks else own.copy(data=marked_in(own.values))
    return xr.DataArray(own & image.placed(mask))
