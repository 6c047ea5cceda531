"""Rows gathered into the report's tables."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from pltd_jax.sweep.records import VARIANT, Row

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Cell:
    """The rows that share a place in a table."""

    rows: Sequence[Row]
    score: str = "psnr"  # the column that it is judged by

    @property
    def good(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "ok"]

    @property
    def failures(self) -> int:
        return len(self.rows) - len(self.good)

    def mean(self, column: str = "") -> float:
        return statistics.fmean(row[column or self.score] for row in self.good)

    @property
    def spread(self) -> float | None:
        return _deviation(row[self.score] for row in self.good)

    @property
    def rank(self) -> tuple[int, float]:
        """A variant that sometimes diverges comes after all that never do."""
        return -self.failures, self.mean() if self.good else -math.inf


class Table(NamedTuple):
    corner: str
    columns: list[str]
    lines: dict[str, list[Cell | None]]
    best: list[Cell]


def grouped(rows: Iterable[Row], key: Callable[[Row], K], score: str = "psnr") -> dict[K, Cell]:
    groups: dict[K, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return {name: Cell(members, score) for name, members in groups.items()}


def best_of(cells: Iterable[Cell]) -> Cell:
    return max(cells, key=lambda cell: cell.rank)


def case_label(row: Row) -> str:
    mask = row["sampling_rate"] < 1 and f"{row['pattern']} {100 * row['sampling_rate']:g} %"
    noise = row["noise"] and f"noise {row['noise']:g}"
    return ", ".join(filter(None, (row["image"], row["operator"], noise, mask)))


def labeller(rows: Sequence[Row], columns: Sequence[str] = VARIANT) -> Callable[[Row], str]:
    """Names a row by its method and backbone, and by those columns in which that method varies."""
    varying = {
        method: [column for column in columns if len({row[column] for row in cell.rows}) > 1]
        for method, cell in grouped(rows, lambda row: row["method"]).items()
    }

    def rest(row: Row) -> tuple[object, ...]:
        return tuple(row[column] for column in columns if column != "revision")

    revisions = {
        key: {row["revision"] for row in cell.rows} for key, cell in grouped(rows, rest).items()
    }

    def label(row: Row) -> str:
        shown = {"method", *varying[row["method"]]}
        if len(revisions[rest(row)]) == 1:
            shown.discard("revision")
        named = {**row, "revision": f"revision {row['revision']}"}
        parts = [str(named[column]) for column in columns if column in shown and row[column]]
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
        return _table("case", Cell(rows), case_label, variant, best)
    return _table("variant", Cell(rows), variant, case_label, best)


def rate_tables(rows: Sequence[Row], score: str) -> list[Table]:
    """Optimizers against learning rates, over all cases, ranked by each one's best rate."""
    fitted = sorted(rows, key=lambda row: row["learning_rate"] or 0)
    alike = grouped(rows, lambda row: (row["method"], row["optimizer"])).values()
    revised = any(len({row["revision"] for row in cell.rows}) > 1 for cell in alike)

    def optimizer(row: Row) -> str:
        return row["optimizer"] + f", revision {row['revision']}" * revised

    def rate(row: Row) -> str:
        return f"{row['learning_rate']:g}" if row["learning_rate"] else "built in"

    tables = []
    family = labeller(fitted, ("method", "preset", "backbone", "settings"))
    for name, cell in grouped(fitted, family, score).items():
        lines = grouped(cell.rows, optimizer)
        best = {k: best_of(grouped(line.rows, rate, score).values()) for k, line in lines.items()}
        table = _table(name, cell, optimizer, rate, [*best.values()])
        order = sorted(best, key=lambda line: best[line].rank, reverse=True)
        tables.append(table._replace(lines={line: table.lines[line] for line in order}))
    return tables


def _table(
    corner: str,
    cell: Cell,
    line: Callable[[Row], str],
    column: Callable[[Row], str],
    best: list[Cell],
) -> Table:
    cells = grouped(cell.rows, lambda row: (line(row), column(row)), cell.score)
    names, columns = grouped(cell.rows, line), list(grouped(cell.rows, column))
    lines = {name: [cells.get((name, each)) for each in columns] for name in names}
    return Table(corner, columns, lines, best)


def _deviation(values: Iterable[float]) -> float | None:
    finite = list(filter(math.isfinite, values))
    return statistics.stdev(finite) if len(finite) > 1 else None
