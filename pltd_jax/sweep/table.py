"""results.csv and curves.csv."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

from feature_export import atomic
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import CASE, COLUMNS, VARIANT, Row, completed_rows

NAME, CURVES = "results.csv", "curves.csv"
POINT = "step", "seconds", "evaluations", "objective", "gradient_norm", "loss", "psnr"


def rewrite(folder: WorkFolder, rows: Sequence[Row]) -> None:
    axes = (folder.manifest() or {}).get("axes", [])
    columns = list(rows[0] if rows else dict.fromkeys([*COLUMNS, *axes]))
    with atomic.drafted(folder.path / NAME) as draft:
        draft.write_bytes(_lines([columns, *(map(row.get, columns) for row in rows)]))


def rewrite_curves(folder: WorkFolder, rows: Sequence[Row]) -> None:
    """A line for each point of each job. What a method does not have is left empty."""
    names = "job", *CASE, *VARIANT
    with atomic.drafted(folder.path / CURVES) as draft, draft.open("wb") as file:
        file.write(_lines([(*names, *POINT)]))
        for row in rows:
            points = (
                [each.get(name, math.nan) for name in POINT]
                for each in folder.record(row["job"])["curve"]
            )
            known = ([None if math.isnan(value) else value for value in point] for point in points)
            file.write(_lines([*map(row.get, names), *point] for point in known))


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
