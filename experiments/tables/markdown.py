"""Rows as Markdown tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from experiments.tables.rows import Case, Row, mean

EMPTY = "·"


def table(heading: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    every = [heading, ["---"] * len(heading), *lines]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in every)


def decibels(rows: Sequence[Row], column: str = "psnr") -> str:
    if not all(row[column] for row in rows):
        return "diverged"
    return f"{mean(rows, column):.2f}" if rows else EMPTY


def case_label(case: Case) -> str:
    image, pattern, rate = case
    return f"{image}, {pattern} {100 * rate:g} %"


def made_with(rows: Sequence[Row]) -> str:
    backbones = sorted({f"`{row['backbone']}`" for row in rows if row.get("backbone")})
    return f"Backbone: {', '.join(backbones) or 'none'}."


def steps(rows: Sequence[Row]) -> str:
    finished = (row for row in rows if row.get("status") != "diverged")
    counts = sorted({int(row["steps"]) for row in finished if row.get("steps")} - {0})
    return " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> Mapping[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups
