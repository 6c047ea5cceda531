"""The errors at the hidden entries, summed by band and by date."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.times import Times, are_dates, days_of, written
from pltd_jax.data.uncertainty import NINETY_PERCENT
from pltd_jax.validation.baseline import Stack
from pltd_jax.validation.hiding import Mask

Row = dict[str, Any]
COLUMNS = ("method", "hidden", "band", "date", "rmse", "bias", "coverage", "count")


class Fill(NamedTuple):
    """NaN where there is no estimate, or no standard error."""

    values: Stack
    deviations: Stack

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Fill":
        return cls(*np.full((2, *shape), np.nan))


class Evidence(NamedTuple):
    """Its arrays lack the kept bands."""

    scene: Scene
    times: Times
    is_series: bool
    values: Stack
    known: Mask
    trusted: Mask  # the known entries that count as the truth
    whole: Fill  # of the first method, with nothing hidden
    fills: Mapping[tuple[str, str], Fill]  # by the method, and by what was hidden

    def errors(self, method: str, hidden: str) -> Stack:
        """NaN where nothing is scored."""
        return self.fills[method, hidden].values - np.where(self.trusted, self.values, np.nan)

    @property
    def dates(self) -> list[Any]:
        """As the rows name them: ISO text, or days."""
        return written(self.times) if are_dates(self.times) else list(days_of(self.times))


def rows_of(evidence: Evidence) -> list[Row]:
    """For each method and way of hiding, the sum over all comes first."""
    dates, bands = np.array(evidence.dates, object), evidence.scene.active_bands
    spans: dict[Any, Any] = {None: slice(None)}
    for date in dates[np.argsort(days_of(evidence.times))] if evidence.is_series else ():
        spans[date] = dates == date
    layers = {None: slice(None)} | {bands[n] + 1: [n] for n in range(evidence.values.shape[2])}
    rows = []
    for (method, hidden), fill in evidence.fills.items():
        errors = evidence.errors(method, hidden)
        scored, has_bars = np.isfinite(errors), np.isfinite(fill.deviations).any()
        parts = scored, errors, errors**2, np.abs(errors) <= NINETY_PERCENT * fill.deviations
        sums = np.array([part.sum(axis=(0, 1), where=scored) for part in parts])
        for date, span in spans.items():
            for band, layer in layers.items():
                count, total, squares, covered = sums[:, layer][..., span].sum((1, 2)).tolist()
                if count:
                    coverage = covered / count if has_bars else None
                    scores = (squares / count) ** 0.5, total / count, coverage, int(count)
                    rows.append(
                        dict(zip(COLUMNS, (method, hidden, band, date, *scores), strict=True))
                    )
    return rows
