"""results.csv."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TextIO

from feature_export.atomic import drafted
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import COLUMNS, Row

NAME = "results.csv"


def rewrite(folder: WorkFolder, rows: Iterable[Row]) -> None:
    with drafted(folder.path / NAME) as draft, _open(draft, "w") as file:
        csv.writer(file).writerow(COLUMNS)
        _write(file, rows)


def append(folder: WorkFolder, rows: Iterable[Row]) -> None:
    """For watching a live run. Each run rewrites the table as it starts and as it ends."""
    with _open(folder.path / NAME, "a") as file:
        _write(file, rows)


def _open(path: Path, mode: Literal["w", "a"]) -> TextIO:
    return path.open(mode, newline="", encoding="utf-8", errors="backslashreplace")


def _write(file: TextIO, rows: Iterable[Row]) -> None:
    csv.writer(file).writerows([cell(row.get(column)) for column in COLUMNS] for row in rows)


def cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return f"{value:.7g}" if isinstance(value, float) else value
