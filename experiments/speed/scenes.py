"""Whole commands on satellite scenes, beside GDAL's fillnodata."""

import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.fill import fillnodata

from experiments.speed.markdown import heading, row
from experiments.speed.measure import command
from pltd_jax.data.shapes import Image, ImageMask, strips
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import OnDisk, Raster

Gaps = Callable[[np.ndarray, np.ndarray], ImageMask]  # of rows and columns
SIDE = 2000


class Outcome(NamedTuple):
    seconds: float
    rmse: float
    peak_bytes: int = 0


def stripes(rows: np.ndarray, columns: np.ndarray) -> ImageMask:
    """A fifth of the pixels, slanted like Landsat 7's scan-line gaps."""
    return (rows + columns * 0.17) % 33 < 6.6


def dead_pixels(rows: np.ndarray, columns: np.ndarray) -> ImageMask:
    return np.isin(rows * SIDE + columns, np.random.default_rng(0).integers(SIDE**2, size=50))


def mirrored(motif: Image, height: int, width: int, gaps: Gaps | None = None) -> OnDisk:
    """Drawn a window at a time, since a child's peak memory counts what its parent held."""
    whole = np.pad(motif, [(0, motif.shape[0]), (0, motif.shape[1]), (0, 0)], "symmetric")

    def read(window: tuple[slice, slice]) -> Image:
        rows, columns = np.ogrid[window]
        values = whole[rows % whole.shape[0], columns % whole.shape[1]]
        return values if gaps is None else values * ~gaps(rows, columns)[..., None]

    return OnDisk((height, width, motif.shape[2]), motif.dtype, read)


def ours(motif: Image, height: int, width: int, gaps: Gaps) -> Outcome:
    """With an empty cache."""
    damaged, truth = mirrored(motif, height, width, gaps), mirrored(motif, height, width)
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "scene.tif"), Path(folder, "out.tif")
        formats.write(source, damaged, Raster(damaged, nodata=0))
        seconds, peak = command("restore", source, f"--output={output}", f"--cache_dir={folder}")
        restored, squares, count = formats.read(output).data, 0.0, 0
        for strip in strips(truth.shape):
            missed = (restored[strip] - truth[strip].astype(float))[gaps(*np.ogrid[strip])]
            squares, count = squares + np.square(missed).sum(), count + missed.size
    return Outcome(seconds, math.sqrt(squares / count), peak)


def gdal(motif: Image, gaps: Gaps) -> Outcome:
    """The call alone, on arrays in memory."""
    area = slice(0, SIDE), slice(0, SIDE)
    truth, hidden = mirrored(motif, SIDE, SIDE)[area].astype(np.float32), gaps(*np.ogrid[area])
    bands, started = np.moveaxis(truth, 2, 0) * ~hidden, time.perf_counter()
    filled = np.stack([fillnodata(band, ~hidden) for band in bands], axis=2)
    seconds = time.perf_counter() - started
    return Outcome(seconds, float(np.sqrt(np.square(filled - truth)[hidden].mean(dtype=float))))


def scenes(motif: Image, whole_scene: bool) -> None:
    """`motif` is uint16 without zeros, which mark the gaps."""
    tenth, bands = round(SIDE / math.sqrt(10)), motif.shape[2]
    work = {
        f"striped {SIDE}x{SIDE}x{bands}": (SIDE, SIDE, stripes),
        f"striped {tenth}x{tenth}x{bands}, a tenth of the pixels": (tenth, tenth, stripes),
        f"50 dead pixels in {SIDE}x{SIDE}x{bands}": (SIDE, SIDE, dead_pixels),
        **({f"striped 7000x8000x{bands}": (7000, 8000, stripes)} if whole_scene else {}),
    }
    rival = sorted(gdal(motif, stripes) for _ in range(3))[1]
    heading("work", "seconds", "times GDAL's on the stripes", "RMSE", "peak GB")
    row(f"GDAL, {next(iter(work))}", f"{rival.seconds:.2f}", 1, f"{rival.rmse:.1f}", "")
    row("GDAL, the dead pixels", "", "", f"{gdal(motif, dead_pixels).rmse:.1f}", "")
    for name, arguments in work.items():
        seconds, rmse, peak = ours(motif, *arguments)
        ratio = seconds / rival.seconds
        row(name, f"{seconds:.1f}", f"{ratio:.1f}", f"{rmse:.1f}", f"{peak / 1e9:.2f}")
