"""Estimates the frames of a series that have no observed entry, from the other dates."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

YEAR = 365.25  # days
# The covariances that are tried: memory in usual intervals, a season's weight, and the nugget.
CANDIDATES = list(itertools.product((2, 8, 100), (0, 1, 4), (1e-4, 0.05, 0.3, 1.5)))
PIXELS = 300  # that judge them
MOST_DATES = 600  # likewise


class Between(NamedTuple):
    values: Float[np.ndarray, "pixels empty"]
    deviations: Float[np.ndarray, "pixels empty"]


def usual_interval(days: Float[np.ndarray, " n"]) -> float:
    steps = np.diff(np.unique(days))
    return float(np.median(steps)) if len(steps) else 1.0


def between_dates(
    series: Float[np.ndarray, "pixels dates"],
    days: Float[np.ndarray, " dates"],
    clear: Float[np.ndarray, " dates"],
    empty_days: Float[np.ndarray, " empty"],
) -> Between:
    """Kriging in time, with the covariance that best predicts each date from the others.

    `clear` is the share of each date that was observed and not filled.
    """
    if len(days) < 3:
        order = np.argsort(days)
        weights = np.stack([np.interp(empty_days, days[order], row) for row in np.eye(len(days))])
        values = series[:, order] @ weights
        return Between(values, np.full(values.shape, series.std()))
    interval, means = usual_interval(days), series.mean(axis=1, keepdims=True)
    centred = series - means

    def covariance(
        rows: np.ndarray, columns: np.ndarray, memory: float, season: float
    ) -> np.ndarray:
        lags = np.abs(rows[:, None] - columns)
        yearly = np.exp(-4 * np.sin(np.pi * lags / YEAR) ** 2) * (np.ptp(days) > 1.2 * YEAR)
        return 10 + np.exp(-lags / interval / memory) + season * yearly

    def inverse(kept: Bool[np.ndarray, " dates"], *candidate: float) -> np.ndarray:
        nuggets = np.diag(candidate[2] / np.sqrt(clear[kept]))
        return np.linalg.inv(covariance(days[kept], days[kept], *candidate[:2]) + nuggets)

    def missed(candidate: tuple[float, ...]) -> float:
        kept = np.argsort(np.argsort(-clear, kind="stable")) < MOST_DATES
        precision, sample = inverse(kept, *candidate), centred[:: -(-len(series) // PIXELS), kept]
        return float(np.abs(sample @ precision / precision.diagonal()).mean(axis=0) @ clear[kept])

    memory, season, nugget = best = min(CANDIDATES, key=missed)
    precision = inverse(np.ones(len(days), bool), *best)
    cross = covariance(days, empty_days, memory, season)
    weights = precision @ cross
    variances = covariance(days[:1], days[:1], memory, season)[0] + nugget
    variances = np.maximum(variances - (cross * weights).sum(axis=0), 0)
    # Each pixel's scale is that of its errors when a date is left out.
    scales = np.square(centred @ precision) / precision.diagonal() @ clear / clear.sum()
    return Between(means + centred @ weights, np.sqrt(np.outer(scales, variances)))
