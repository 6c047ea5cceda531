"""Each variant at its best learning rate, against a baseline, on the same damaged images."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pltd_jax.methods.config import Settings
from pltd_jax.sweep.baseline import matches
from pltd_jax.sweep.records import CASE, VARIANT, Row
from pltd_jax.sweep.summary import Cell, grouped, labeller

CONFIDENCE = 0.95


class Interval(NamedTuple):
    mean: float
    margin: float | None  # on either side; None for a single value
    size: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Interval":
        """Student's, for their mean."""
        from scipy import stats

        margin = None
        if (count := len(values)) > 1:
            quantile = float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1))
            margin = quantile * statistics.stdev(values) / math.sqrt(count)
        return cls(statistics.fmean(values), margin, count)

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return "too few to tell"
        return (
            "unclear" if abs(self.mean) <= self.margin else "better" if self.mean > 0 else "worse"
        )

    def __str__(self) -> str:
        if self.margin is None:
            return ""
        return f"[{self.mean - self.margin:+.2f}, {self.mean + self.margin:+.2f}]"


class Standing(NamedTuple):
    name: str
    cell: Cell  # its rows at its best rate
    rate: float | None
    edge: str  # "lowest", "highest" or "only": a better rate may lie outside the grid
    against: str = ""  # the name of its baseline
    gain: Interval | None = None  # over images and seeds
    gain_by_image: Interval | None = None  # with each image counted once

    @property
    def is_baseline(self) -> bool:
        return self.against == self.name


def standings(rows: Sequence[Row], score: str, baseline: Settings | None = None) -> list[Standing]:
    """Best first. Each is compared with the baseline's best variant that shares its cases."""
    label = labeller(rows, [name for name in VARIANT if name != "learning_rate"])
    tuned, baselines = [], []
    for name, line in grouped(rows, label).items():
        named = [row for row in line.rows if matches(row, baseline or {})]
        tuned.append(best := _at_best_rate(name, line.rows, score))
        if named and not all(row in named for row in best.cell.rows):  # its rate is named
            fixed = f"{name}, as named"
            tuned.append(best := _at_best_rate(fixed, named, score)._replace(edge=""))
        baselines += [best] * bool(named)
    found = [_compared(each, baselines) for each in tuned]
    return sorted(found, key=lambda s: (s.cell.failures > 0, -s.gain.mean if s.gain else math.inf))


def _at_best_rate(name: str, rows: Sequence[Row], score: str) -> Standing:
    """A rate that was run on fewer cases may have had the easy ones, so it comes after."""
    cells = grouped(rows, lambda row: row["learning_rate"], score)
    rate = max(cells, key=lambda each: (len(cells[each].good), cells[each].rank))
    tried = sorted(filter(None, cells))
    edges = {tried[0]: "lowest", tried[-1]: "highest" if tried[1:] else "only"} if tried else {}
    return Standing(name, cells[rate], rate, edges.get(rate, ""))


def _compared(own: Standing, baselines: Sequence[Standing]) -> Standing:
    scores = _by_case(own.cell)

    def merit(other: Standing) -> tuple[object, ...]:
        return len(scores.keys() & _by_case(other.cell)), len(other.cell.good), other.cell.rank

    if (base := max(baselines, key=merit, default=None)) is None:
        return own
    gains = {
        case: scores[case] - score for case, score in _by_case(base.cell).items() if case in scores
    }
    if not (gains := {case: gain for case, gain in gains.items() if math.isfinite(gain)}):
        return own
    # An image and a seed count once, however many kinds of damage they were run with.
    by_seed = _means(gains, lambda case: (case[0], case[CASE.index("seed")]))
    by_image = _means(gains, lambda case: case[0])
    return own._replace(
        against=base.name, gain=Interval.of(by_seed), gain_by_image=Interval.of(by_image)
    )


def _by_case(cell: Cell) -> dict[tuple[Hashable, ...], float]:
    return {tuple(map(row.get, CASE)): row[cell.score] for row in cell.good}


def _means(
    gains: Mapping[tuple[Hashable, ...], float], unit: Callable[[tuple[Hashable, ...]], Hashable]
) -> list[float]:
    groups = defaultdict(list)
    for case, gain in gains.items():
        groups[unit(case)].append(gain)
    return list(map(statistics.fmean, groups.values()))


def baseline_names(found: Iterable[Standing]) -> list[str]:
    return list(dict.fromkeys(each.against for each in found if each.against))
