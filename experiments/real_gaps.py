"""Compares gap fillers under real clouds and scan lines, in single images and in series.

    python -m experiments.real_gaps --data_dir=DATA [--cases=heaton] [--methods=auto,pltd]

A case is a file DATA/NAME.npz; docs/results.md says what it holds. Each row runs in a process
of its own, with empty caches, and replaces its like in the table as soon as it is done.
`pydineof` and `gpboost` are skipped unless they are installed.
About half an hour on two CPU cores. Expect auto to lead, and a reference of noise to be ignored.
"""

import csv
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from absl import app, flags
from jaxtyping import Float
from scipy.special import erf

from experiments.harness import write
from experiments.peers import PEERS, Filled
from experiments.speed.measure import resident_bytes
from pltd_jax import InputError, restore
from pltd_jax.cli.process import tune_process
from pltd_jax.data.uncertainty import NINETY_PERCENT
from pltd_jax.errors import require, require_known
from pltd_jax.sweep.records import Row

Case = Mapping[str, np.ndarray]
Entries = Float[np.ndarray, " scored"]

METHODS = *PEERS, "gaussian", "auto", "pltd"
OPTIONAL = "pydineof", "gpboost"
KEY = "case", "method", "reference"


def references_for(case: Case, method: str) -> list[str]:
    """One for each row; none if the method cannot take the case."""
    if method in PEERS:
        _, least, most = PEERS[method]
        by_date = np.isfinite(case["given"]).reshape(-1, len(case.get("days", [0])))
        dates = by_date.any(axis=0).sum() if method == "pydineof" else by_date.shape[1]
        return ["none"] * bool(least <= dates <= most)
    return ["none", "real", "noise"] if "reference" in case and method != "gaussian" else ["none"]


def by_peer(case: Case, method: str) -> Filled:
    """Band by band. An entry that the peer leaves empty gets its band's mean."""
    shape, days = case["given"].shape, case.get("days", np.zeros(1))
    given, truth = (case[name].reshape(*shape[:2], -1, len(days)) for name in ("given", "truth"))
    values, deviations = [], []
    for band, wanted in zip(*np.moveaxis([given, truth], 3, 1), strict=True):
        filled = PEERS[method][0](band, days, np.isfinite(wanted))
        values.append(np.where(np.isfinite(filled.values), filled.values, np.nanmean(band)))
        deviations.append(filled.deviations)
    parts = [values] if deviations[0] is None else [values, deviations]
    return Filled(*(np.stack(part, axis=2).reshape(shape) for part in parts))


def by_us(case: Case, reference: str, **options: Any) -> Filled:
    guide = None if reference == "none" else case["reference"]
    if reference == "noise":
        guide = np.random.default_rng(0).normal(size=guide.shape)
    known = {"times": case.get("days"), "outside": case.get("outside"), "reference": guide}
    known["reference_times"] = None if guide is None else case.get("reference_days")
    result = restore(case["given"], preset="fast", uncertainty=True, **known, **options)
    return Filled(result.image, result.uncertainty)


def scores(errors: Entries, deviations: Entries | None) -> Row:
    """CRPS is that of a normal distribution with the stated standard error."""
    row = {"rmse": float(np.sqrt(np.mean(errors**2))), "crps": None, "coverage": None}
    if deviations is not None:
        z = errors / np.maximum(deviations, 1e-30)
        spread = (np.sqrt(2) * np.exp(-(z**2) / 2) - 1) / np.sqrt(np.pi)
        row["crps"] = float(np.mean(errors * erf(z / np.sqrt(2)) + deviations * spread))
        row["coverage"] = float(np.mean(np.abs(z) <= NINETY_PERCENT))
    return row


def scored(case: Case, method: str, reference: str, options: Mapping[str, Any]) -> Row:
    """Takes over its process's settings, and reads its peak memory."""
    with tempfile.TemporaryDirectory() as cache:
        tune_process()
        started = perf_counter()
        if method in PEERS:
            values, deviations = by_peer(case, method)
        else:
            own = options if method == "pltd" else {}
            values, deviations = by_us(case, reference, method=method, cache_dir=cache, **own)
        seconds = perf_counter() - started
    row: Row = {}
    live = np.isfinite(case["given"]).any(axis=(0, 1))
    for suffix, dates in ("", live), ("_empty", ~live):
        if (where := np.isfinite(case["truth"]) & dates).any():
            errors = values[where].astype(float) - case["truth"][where]
            found = scores(errors, None if deviations is None else deviations[where])
            row |= {name + suffix: value for name, value in found.items()}
    processes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = resident_bytes(max(resource.getrusage(each).ru_maxrss for each in processes))
    costs = {"seconds": round(seconds, 1), "peak_gigabytes": round(peak / 1e9, 2)}
    return row | costs


def measure(paths: Sequence[Path], methods: Sequence[str], **options: Any) -> Iterator[Row]:
    for path in paths:
        case = dict(np.load(path))
        for method in methods:
            for reference in references_for(case, method):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                    row = child.submit(scored, case, method, reference, options).result()
                backbone = options.get("backbone") if method == "pltd" else None
                names = dict(zip(KEY, (path.stem, method, reference), strict=True))
                yield names | row | {"backbone": backbone}


def record(row: Row, table: Path) -> None:
    earlier = csv.DictReader(table.read_text("utf-8").splitlines() if table.exists() else [])
    rows = {tuple(each[column] for column in KEY): each for each in (*earlier, row)}
    write(list(rows.values()), table)


def main(_argv: Sequence[str]) -> None:
    given = flags.FLAGS
    folder = Path(given.data_dir).expanduser()
    cases = {path.stem: path for path in sorted(folder.glob("*.npz"))}
    try:
        require(cases, f"{folder} has no .npz file.")
        for kind, names, known in ("case", given.cases, cases), ("method", given.methods, METHODS):
            for name in names:
                require_known(kind, name, known)
        if absent := [name for name in OPTIONAL if name in given.methods and not find_spec(name)]:
            print(f"real_gaps: not installed, so skipped: {', '.join(absent)}", file=sys.stderr)
        methods = [name for name in given.methods if name not in absent]
        paths = [cases[name] for name in given.cases or cases]
        for row in measure(paths, methods, backbone=given.backbone, steps=given.steps):
            record(row, Path(given.output).expanduser())
            print(*row.values(), flush=True)
    except InputError as error:
        sys.exit(f"real_gaps: {error}")


if __name__ == "__main__":
    flags.DEFINE_string("data_dir", ".", "The folder of the cases.")
    flags.DEFINE_list("cases", [], "Their names. Default: all.")
    flags.DEFINE_list("methods", list(METHODS), "`auto` is the default method.")
    flags.DEFINE_string("output", "runs/real_gaps.csv", "The table to add the rows to.")
    flags.DEFINE_string("backbone", "dinov2-small", "A name or a folder.")
    flags.DEFINE_integer("steps", None, "In place of the preset's.")
    app.run(main)
