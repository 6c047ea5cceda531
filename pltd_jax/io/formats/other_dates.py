"""What of a series' metadata still holds when it is written on other dates."""

from dataclasses import replace
from typing import Any

from pltd_jax.data.schedule import Schedule
from pltd_jax.data.shapes import Windowed
from pltd_jax.io.formats.meaning import MEANINGS
from pltd_jax.io.formats.raster import Raster, present

OF_BANDS = ("scales", "offsets", "scale_factor", "add_offset", "units", "band names")
TIMELESS = ("CRS", "transform", "ground control points", "RPCs", "attributes", *MEANINGS)


def on_other_dates(like: Raster, data: Windowed, schedule: Schedule) -> tuple[Raster, list[str]]:
    """For a new file, and not a copy of its own. With a warning of what is lost."""
    kept = {name: like.metadata[name] for name in (*TIMELESS, *OF_BANDS) if name in like.metadata}
    raster = replace(like, data=data, times=schedule.times, layout={})
    if len(data.shape) == 3:  # its bands are its dates
        for name in kept.keys() & OF_BANDS:
            kept[name] = [kept[name][frame] for frame in schedule.sources]
        kept = present(kept | {"band names": raster.dates})
        raster = replace(raster, wavelengths=None, declared=())
    if labels := like.metadata.get("coordinates"):
        dim = labels.axes.band if labels.axes.time is None else labels.axes.time
        if dim is not None:  # or its dates are variables
            own = coordinates_on(labels.coordinates, dim, schedule)
            kept["coordinates"] = labels._replace(coordinates=own)
        else:
            kept.pop("attributes", None)
    lost = like.dropped(
        [*kept, "nodata", "times", "band names"] + ["wavelengths"] * (len(data.shape) > 3)
    )
    return replace(raster, metadata=kept), lost


def coordinates_on(coordinates: Any, dim: Any, schedule: Schedule) -> dict[Any, Any]:
    """With the wanted dates along `dim`, and without all else that lay along it."""
    import xarray as xr

    attrs = coordinates[dim].attrs if dim in coordinates else {}
    names = ["standard_name", "long_name", "axis"] + ["units"] * (schedule.times.dtype.kind == "f")
    times = xr.Variable(dim, schedule.times, {key: attrs[key] for key in names if key in attrs})
    return {name: each for name, each in coordinates.items() if dim not in each.dims} | {dim: times}
