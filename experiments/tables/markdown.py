"""Rows as Markdown tables, none of which has an empty cell."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from experiments.tables.rows import EXPERIMENTS, Case, Row, mean

Line = Mapping[str, object]  # a table's cells, by their columns' headings
Job = tuple[str, str]  # what is run, and on which case
Item = TypeVar("Item")

WITH = " with "  # between a case and a swept setting
MOST_NAMED = 3  # cases that a sentence lists one by one


def table(heading: Sequence[str], lines: Iterable[Iterable[object]]) -> str:
    every = [heading, ["---"] * len(heading), *lines]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in every)


def tables(lines: Iterable[Line]) -> Iterator[str]:
    """Lines share a table if they have figures in the same columns."""
    filled = ({name: cell for name, cell in line.items() if cell != ""} for line in lines)
    for group in grouped(filled, "|".join).values():
        yield table(list(group[0]), (line.values() for line in group))


def not_run(
    wanted: Iterable[Job], done: Iterable[Job], command: str, runs: str = "the whole recipe"
) -> str:
    """The sentence under a table."""
    jobs, finished = list(dict.fromkeys(wanted)), set(done)
    if not jobs:
        return f"Not run: all of this; `{command}` runs it."
    if finished.issuperset(jobs):
        return f"Nothing is left to run, and `{command}` repeats it."
    if finished.isdisjoint(jobs):
        cases = list(grouped(jobs, lambda job: job[1].partition(WITH)[0]))
        scope = listed(cases) if len(cases) <= MOST_NAMED else f"{len(cases)} cases"
        return f"Not run: all {len(jobs)} jobs on {scope}; `{command}` runs them."
    by_name = grouped(jobs, lambda job: job[0])

    def where(name: str) -> str:
        left = [job[1] for job in by_name[name] if job not in finished]
        if len(left) == len(by_name[name]):
            return ""
        return f" on {listed(left)}" if len(left) <= MOST_NAMED else " where no figure is shown"

    unfinished = (name for name, each in by_name.items() if not finished.issuperset(each))
    parts = (listed(names) + place for place, names in sorted(grouped(unfinished, where).items()))
    return f"Not run: {'; '.join(parts)} (`{command}` runs {runs})."


def listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def decibels(rows: Sequence[Row], column: str = "psnr") -> str:
    return f"{mean(rows, column):.2f}" if all(row[column] for row in rows) else "diverged"


def percent(rate: float | str) -> str:
    return f"{100 * float(rate):g} %"


def case_label(case: Case) -> str:
    image, pattern, rate = case
    return f"{image}{'' if pattern == 'random' else f' ({pattern})'} at {percent(rate)}"


def opening(title: str, source: str, rows: Sequence[Row], text: str) -> Iterator[str]:
    """A section's heading, and a paragraph on the recipe, the backbone and the data."""
    link = f"[{source}](../experiments/{source}). " * (EXPERIMENTS / source).exists()
    backbones = sorted({f"`{row['backbone']}`" for row in rows if row.get("backbone")})
    yield f"## {title}"
    yield link + (f"Backbone: {', '.join(backbones)}. " if backbones else "") + text


def steps(rows: Sequence[Row]) -> str:
    finished = (row for row in rows if row.get("status") != "diverged")
    counts = sorted({int(row["steps"]) for row in finished if row.get("steps")} - {0})
    return " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:]))) or "0"


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> Mapping[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
