"""Other people's ways to fill clouds and stripes, for `real_gaps.py`."""

import contextlib
import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Band = Float[np.ndarray, "height width dates"]  # NaN in its gaps
Wanted = Bool[np.ndarray, "height width dates"]
Days = Float[np.ndarray, " dates"]

STIFFNESS, ROBUST_ROUNDS = 10, 4  # of the Whittaker smoother, for dates a usual interval apart
MOST_MODES, MOST_ITERATIONS = 10, 50  # iterations for each mode
NEIGHBOURS, FIT_NEIGHBOURS, MOST_FITTED = 30, 10, 5000  # pixels


class Filled(NamedTuple):
    values: Float[np.ndarray, "*shape"]  # NaN where the method has no answer
    deviations: Float[np.ndarray, "*shape"] | None = None


Peer = Callable[[Band, Days, Wanted], Filled]


def by_gdal(band: Band, days: Days, wanted: Wanted) -> Filled:
    """Inverse distance weighting within each date, with no limit on the distance."""
    from rasterio.fill import fillnodata

    planes = np.moveaxis(band, 2, 0)
    filled = [fillnodata(each.copy(), np.isfinite(each), sum(each.shape)) for each in planes]
    return Filled(np.dstack(filled))


def in_time(band: Band, days: Days, wanted: Wanted) -> Filled:
    """Straight lines between each pixel's observed dates."""
    filled, order = band.copy(), np.argsort(days)
    for pixel in zip(*np.nonzero(wanted.any(axis=2) & np.isfinite(band).any(axis=2)), strict=True):
        seen = order[np.isfinite(band[pixel][order])]
        filled[pixel] = np.interp(days, days[seen], band[pixel][seen])
    return Filled(filled)


def by_whittaker(band: Band, days: Days, wanted: Wanted) -> Filled:
    """A penalty on each pixel's curvature in time, refitted with Tukey's weights on its misses."""
    order, pixels = np.argsort(days), wanted.any(axis=2) & (np.isfinite(band).sum(axis=2) > 1)
    steps = np.diff(days[order]) / np.median(np.diff(days[order]))
    slopes = np.diff(np.eye(len(days)), axis=0) / steps[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((steps[1:] + steps[:-1]) / 2)[:, None]
    filled = band.copy()
    for pixel in zip(*np.nonzero(pixels), strict=True):
        known, values = np.isfinite(band[pixel][order]), np.nan_to_num(band[pixel][order])
        weights = known.astype(float)
        for _ in range(ROBUST_ROUNDS):
            curve = np.linalg.solve(
                np.diag(weights) + STIFFNESS * bends.T @ bends, weights * values
            )
            misses = (values - curve) / (6 * np.median(np.abs(values - curve)[known]) + 1e-12)
            weights = known * (np.maximum(1 - misses**2, 0) ** 2 + 1e-3)
        filled[pixel][order] = np.where(known, values, curve)
    return Filled(filled)


def by_dineof(band: Band, days: Days, wanted: Wanted) -> Filled:
    """It chooses the number of modes by its own cross-validation."""
    import pydineof
    import xarray

    # It takes logarithms, which suit chlorophyll and not these data, so it is given exponentials.
    mean, deviation = np.nanmean(band), np.nanstd(band)
    dates = np.flatnonzero(np.isfinite(band).any(axis=(0, 1)))
    dates = dates[np.argsort(days[dates])]
    places = {"y": np.arange(band.shape[0]), "x": np.arange(band.shape[1]), "time": days[dates]}
    series = xarray.DataArray(np.exp((band[..., dates] - mean) / deviation), places, list(places))
    modes = min(MOST_MODES, len(dates) - 7)  # its solver needs that many dates to spare
    # Its filter in time is slow, and at its default strength acts only across a day or so.
    smoothing = {} if np.median(np.diff(days[dates])) < 3 else {"alpha": 0}
    settings = {"nev": modes, "ncv": modes + 6, "nitemax": MOST_ITERATIONS, **smoothing}
    with contextlib.redirect_stdout(io.StringIO()):
        result = pydineof.run_2D(series, series.notnull().any("time"), seed=0, **settings)
    filled = band.copy()
    filled[..., dates] = np.log(result.transpose(*places).values) * deviation + mean
    return Filled(filled)


def by_gpboost(band: Band, days: Days, wanted: Wanted) -> Filled:
    """A plane, and an exponential covariance with a nugget in Vecchia's approximation."""
    import gpboost

    def model(places: Float[np.ndarray, "pixels 2"]) -> gpboost.GPModel:
        settings = {"cov_function": "exponential", "gp_approx": "vecchia"}
        return gpboost.GPModel(gp_coords=places, num_neighbors=FIT_NEIGHBOURS, **settings)

    seen, asked = (np.argwhere(mask[..., 0]).astype(float) for mask in (np.isfinite(band), wanted))
    values = band[np.isfinite(band)].astype(float)
    plane = np.linalg.lstsq(np.insert(seen, 0, 1, axis=1), values)[0]
    values -= plane[0] + seen @ plane[1:]
    # Fitting on all the pixels takes minutes, and a scattered sample gives too short a range.
    middle = np.argsort(np.hypot(*(seen - seen.mean(axis=0)).T))[:MOST_FITTED]
    fitted, whole = model(seen[middle]), model(seen)
    fitted.fit(y=values[middle])
    whole.set_prediction_data(num_neighbors_pred=NEIGHBOURS)
    covariance = np.asarray(fitted.get_cov_pars())[0]
    found = whole.predict(y=values, gp_coords_pred=asked, cov_pars=covariance, predict_var=True)
    filled, deviations = band.copy(), np.zeros_like(band)
    filled[wanted] = found["mu"] + plane[0] + asked @ plane[1:]
    deviations[wanted] = np.sqrt(found["var"])
    return Filled(filled, deviations)


# Each with the least and the most dates that it takes.
PEERS: dict[str, tuple[Peer, int, float]] = {
    "fillnodata": (by_gdal, 1, np.inf),
    "in_time": (in_time, 2, np.inf),
    "whittaker": (by_whittaker, 3, 100),
    "pydineof": (by_dineof, 10, np.inf),
    "gpboost": (by_gpboost, 1, 1),
}
