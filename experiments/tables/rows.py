"""Reads the committed figures, and the jobs that the flag files ask for."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path

EXPERIMENTS = Path(__file__).parents[1]
RESULTS = EXPERIMENTS / "results"

Row = dict[str, str]
Case = tuple[str, str, float]  # image, pattern, sampling rate


def measured(recipe: str) -> list[Row]:
    path = RESULTS / f"{recipe}.csv"
    return _read(path) if path.exists() else []


def published(recipe: str) -> list[Row]:
    return [row for row in _read(EXPERIMENTS / "published.csv") if row["recipe"] == recipe]


def asked(recipe: str) -> Iterator[Row]:
    """Each job of a flag file, run or not. Beside PLTD, no other method takes its `--set`."""
    path = EXPERIMENTS / f"{recipe}.flags"
    if not path.exists():
        return
    text = path.read_text(encoding="utf-8")
    lists = {name: value.split(",") for name, value in re.findall(r"^--(\w+)=(.*)", text, re.M)}
    axes = [
        [f"{name}={value}" for value in values.split(",")]
        for name, values in re.findall(r"^--set=(\w+)=(.*)", text, re.M)
    ]
    methods = lists.get("methods", ["pltd"])
    images = [Path(name).stem for name in lists["images"]]
    cases = images, lists.get("patterns", ["random"]), lists["sampling_rates"]
    for method in methods:
        presets = lists.get("presets", ["fast"]) if method == "pltd" else [""]
        own = axes if method == "pltd" or "pltd" not in methods else []
        for preset, *settings, image, pattern, rate in itertools.product(presets, *own, *cases):
            where = {"image": image, "pattern": pattern, "sampling_rate": rate}
            yield where | {"method": method, "preset": preset, "settings": " ".join(settings)}


def cases_of(recipe: str) -> list[Case]:
    return list(dict.fromkeys(map(case, asked(recipe))))


def sweep_command(recipe: str) -> str:
    flags = f"--flagfile=experiments/{recipe}.flags --data_dir=DATA --workdir=runs/{recipe}"
    return f"pltd sweep {flags}"


def case(row: Row) -> Case:
    return row["image"], row["pattern"], float(row["sampling_rate"])


def method(row: Row) -> str:
    """PLTD goes by its preset."""
    return row["preset"] if row["method"] == "pltd" else row["method"]


def variant(row: Row) -> str:
    """Such as `fast latent=low_rank` or `dtr levels=3`."""
    return f"{method(row)} {row.get('settings', '')}".strip()


def mean(rows: Iterable[Row], column: str = "psnr") -> float:
    return statistics.fmean(float(row[column]) for row in rows)


def _read(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
