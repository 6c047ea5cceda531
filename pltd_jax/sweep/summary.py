"""Rows gathered into the report's tables."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TypeVar

from pltd_jax.sweep.records import Row

K = TypeVar("K", bound=Hashable)
VARIANT = ("method", "preset", "backbone", "optimizer", "learning_rate", "settings")


@dataclass(frozen=True)
class Cell:
    """The rows that share a place in a table."""

    rows: Sequence[Row]

    @property
    def good(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "ok"]

    @property
    def failures(self) -> int:
        return len(self.rows) - len(self.good)

    def mean(self, column: str) -> float:
        return statistics.fmean(row[column] for row in self.good)

    @property
    def spread(self) -> float | None:
        """The standard deviation of the PSNR."""
        scores = [row["psnr"] for row in self.good if row["psnr"] < float("inf")]
        return statistics.stdev(scores) if len(scores) > 1 else None

    @property
    def rank(self) -> tuple[int, float]:
        """A variant that sometimes diverges comes after all that never do."""
        return -self.failures, self.mean("psnr") if self.good else -float("inf")


@dataclass(frozen=True)
class Table:
    corner: str
    columns: list[str]
    lines: dict[str, list[Cell | None]]
    best: list[Cell]


def grouped(rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, Cell]:
    groups: dict[K, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return {name: Cell(members) for name, members in groups.items()}


def best_of(cells: Iterable[Cell]) -> Cell:
    return max(cells, key=lambda cell: cell.rank)


def case_label(row: Row) -> str:
    return f"{row['image']}, {row['pattern']} {100 * row['sampling_rate']:g} %"


def labeller(rows: Sequence[Row], columns: Sequence[str] = VARIANT) -> Callable[[Row], str]:
    """Names a row by its method and backbone, and by those columns in which that method varies."""
    varying = {
        method: [column for column in columns if len({row[column] for row in cell.rows}) > 1]
        for method, cell in grouped(rows, lambda row: row["method"]).items()
    }

    def label(row: Row) -> str:
        shown = {"method", *varying[row["method"]]}
        parts = [str(row[column]) for column in columns if column in shown and row[column]]
        if row["backbone"] and "backbone" not in shown:
            parts.insert(1, PurePath(row["backbone"]).name)
        return ", ".join(parts)

    return label


def scores_table(rows: Sequence[Row]) -> Table:
    """Cases against variants, whichever way round is narrower, with each case's best."""
    variant = labeller(rows)
    cases = grouped(rows, case_label).values()
    best = [best_of(grouped(case.rows, variant).values()) for case in cases]
    if len(grouped(rows, variant)) <= len(cases):
        return _table("case", rows, case_label, variant, best)
    return _table("variant", rows, variant, case_label, best)


def rate_tables(rows: Sequence[Row]) -> list[Table]:
    """Optimizers against learning rates, over all cases, with each optimizer's best rate."""
    fitted = sorted((row for row in rows if row["optimizer"]), key=lambda row: row["learning_rate"])

    def optimizer(row: Row) -> str:
        return str(row["optimizer"])

    def rate(row: Row) -> str:
        return f"{row['learning_rate']:g}"

    tables = []
    family = labeller(fitted, ("method", "preset", "backbone", "settings"))
    for name, cell in grouped(fitted, family).items():
        lines = grouped(cell.rows, optimizer).values()
        best = [best_of(grouped(line.rows, rate).values()) for line in lines]
        tables.append(_table(name, cell.rows, optimizer, rate, best))
    return tables


def _table(
    corner: str,
    rows: Sequence[Row],
    line: Callable[[Row], str],
    column: Callable[[Row], str],
    best: list[Cell],
) -> Table:
    cells = grouped(rows, lambda row: (line(row), column(row)))
    columns = list(grouped(rows, column))
    lines = {name: [cells.get((name, each)) for each in columns] for name in grouped(rows, line)}
    return Table(corner, columns, lines, best)
