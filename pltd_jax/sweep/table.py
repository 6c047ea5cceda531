"""results.csv."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TextIO

from feature_export.atomic import drafted
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import COLUMNS, Row, completed_rows

NAME = "results.csv"


def rewrite(folder: WorkFolder, rows: Sequence[Row]) -> None:
    axes = (folder.manifest() or {}).get("axes", [])
    with drafted(folder.path / NAME) as draft, _open(draft, "w") as file:
        columns = list(rows[0] if rows else dict.fromkeys([*COLUMNS, *axes]))
        csv.writer(file).writerow(map(cell, columns))
        _write(file, rows, columns)


def append(folder: WorkFolder, record: dict[str, Any]) -> None:
    """For watching a live run. Each run rewrites the table as it starts and as it ends."""
    with _open(folder.path / NAME, "a+") as file:
        file.seek(0)
        columns = next(csv.reader(file), [])
        _write(file, completed_rows([record], columns), columns)


def _open(path: Path, mode: Literal["w", "a+"]) -> TextIO:
    return path.open(mode, newline="", encoding="utf-8", errors="backslashreplace")


def _write(file: TextIO, rows: Sequence[Row], columns: Sequence[str]) -> None:
    csv.writer(file).writerows([cell(row.get(column)) for column in columns] for row in rows)


def cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return f"{value:.7g}" if isinstance(value, float) else value
