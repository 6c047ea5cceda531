"""Reads the committed figures."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable
from pathlib import Path

EXPERIMENTS = Path(__file__).parents[1]

Row = dict[str, str]
Case = tuple[str, str, float]  # image, pattern, sampling rate


def measured(recipe: str) -> list[Row]:
    path = EXPERIMENTS / "results" / f"{recipe}.csv"
    return _read(path) if path.exists() else []


def published(recipe: str) -> list[Row]:
    return [row for row in _read(EXPERIMENTS / "published.csv") if row["recipe"] == recipe]


def cases_of(recipe: str) -> list[Case]:
    """All that a flag file asks for, run or not."""
    text = (EXPERIMENTS / f"{recipe}.flags").read_text(encoding="utf-8")
    lists = {name: value.split(",") for name, value in re.findall(r"^--(\w+)=(.*)", text, re.M)}
    images = (Path(name).stem for name in lists["images"])
    rates = map(float, lists["sampling_rates"])
    return list(itertools.product(images, lists.get("patterns", ["random"]), rates))


def case(row: Row) -> Case:
    return row["image"], row["pattern"], float(row["sampling_rate"])


def variant(row: Row) -> str:
    """PLTD goes by its preset: `fast latent=low_rank`, `dtr levels=3`."""
    name = row["preset"] if row["method"] == "pltd" else row["method"]
    return f"{name} {row.get('settings', '')}".strip()


def mean(rows: Iterable[Row], column: str = "psnr") -> float:
    return statistics.fmean(float(row[column]) for row in rows)


def _read(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
