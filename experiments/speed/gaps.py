"""Whole commands on the cases of `real_gaps.py`, each with an empty cache."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from rasterio.fill import fillnodata

from experiments.speed.markdown import heading, row
from experiments.speed.measure import command
from experiments.speed.scenes import Outcome

Case = Mapping[str, np.ndarray]
SIDE = 512


def restored(case: Case, checkout: str | None = None) -> Outcome:
    """The error is that under clouds, or on the empty dates if only those are hidden."""
    given, truth = case["given"], case["truth"]
    with tempfile.TemporaryDirectory() as folder:
        np.save(source := Path(folder, "in.npy"), given)
        flags = [f"--output={folder}/out.npy", f"--cache_dir={folder}", "--collar=fill"]
        if "days" in case:
            flags.append("--times=" + ",".join(map(str, case["days"])))
        if "outside" in case:
            np.save(outside := Path(folder, "outside.npy"), case["outside"])
            flags.append(f"--outside={outside}")
        seconds, peak = command("restore", source, *flags, checkout=checkout)
        errors = np.load(Path(folder, "out.npy")) - truth
    under_clouds = np.isfinite(truth) & np.isfinite(given).any(axis=(0, 1))
    scored = errors[under_clouds if under_clouds.any() else np.isfinite(truth)]
    return Outcome(seconds, float(np.sqrt(np.mean(scored**2, dtype=float))), peak)


def cases(folder: Path, versions: Mapping[str, str | None]) -> None:
    heading("case", *(f"{name}, {what}" for name in versions for what in ("seconds", "RMSE")))
    totals = np.zeros(len(versions))
    for path in sorted(folder.glob("*.npz")):
        found = [restored(dict(np.load(path)), checkout) for checkout in versions.values()]
        row(path.stem, *(cell for each in found for cell in (f"{each[0]:.0f}", f"{each[1]:.4g}")))
        totals += [each.seconds for each in found]
    row("in sum", *(cell for total in totals for cell in (f"{total:.0f}", "")))


def series(path: Path) -> None:
    """One case, mirrored up to size or repeated in time. GDAL fills every band of every date."""
    case = dict(np.load(path))
    days, cubes = case["days"], {name: case[name] for name in ("given", "truth")}

    def mirrored(side: int) -> Case:
        margins = [(0, side - size) for size in case["given"].shape[:2]] + [(0, 0)] * 2
        return {"days": days} | {k: np.pad(v, margins, "symmetric") for k, v in cubes.items()}

    period = np.ptp(days) + np.median(np.diff(days))
    longer = {name: np.tile(cube, 10) for name, cube in cubes.items()}
    longer["days"] = (days + period * np.arange(10)[:, None]).ravel()
    large = mirrored(SIDE)
    planes, started = np.moveaxis(large["given"].reshape(SIDE, SIDE, -1), 2, 0), time.perf_counter()
    for plane in planes:
        fillnodata(np.nan_to_num(plane), np.isfinite(plane))
    rival = time.perf_counter() - started
    heading(path.stem, "seconds", f"times GDAL's {rival:.1f} s on the first", "RMSE", "peak GB")
    for each in large, mirrored(round(SIDE / 10**0.5)), case, longer:
        seconds, rmse, peak = restored(each)
        figures = f"{seconds:.0f}", f"{seconds / rival:.0f}", f"{rmse:.4g}", f"{peak / 1e9:.2f}"
        row("x".join(map(str, each["given"].shape)), *figures)
