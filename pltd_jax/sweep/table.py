"""results.csv."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from feature_export import atomic
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import COLUMNS, Row, completed_rows

NAME = "results.csv"


def rewrite(folder: WorkFolder, rows: Sequence[Row]) -> None:
    axes = (folder.manifest() or {}).get("axes", [])
    columns = list(rows[0] if rows else dict.fromkeys([*COLUMNS, *axes]))
    with atomic.drafted(folder.path / NAME) as draft:
        draft.write_bytes(_lines([columns, *(map(row.get, columns) for row in rows)]))


def append(folder: WorkFolder, record: dict[str, Any]) -> None:
    """For watching a live run. Each run rewrites the table as it starts and as it ends."""
    if not (path := folder.path / NAME).exists():
        rewrite(folder, folder.rows())
        return
    with path.open(newline="", encoding="utf-8") as file:
        columns = next(csv.reader(file), [])
    rows = completed_rows([record], columns)
    atomic.append(path, _lines(map(row.get, columns) for row in rows))


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(map(cell, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return f"{value:.7g}" if isinstance(value, float) else value
