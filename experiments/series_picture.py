"""Draws a synthetic cloudy series of farmland, fills it, and saves the guide's picture.

python -m experiments.series_picture
"""

from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.figure import Figure
from scipy import ndimage

from pltd_jax import restore

Series = Float[np.ndarray, "height width 3 dates"]

PICTURE = Path(__file__).parents[1] / "docs/images/series.png"
DAYS = np.array([0, 10, 25, 30, 45, 60, 70, 85, 95, 110])
SHOWN = 1, 3, 5, 6, 8
FLOODED, OVERCAST = 5, 6
SOIL, CROP, WATER = np.array([[0.62, 0.5, 0.36], [0.16, 0.45, 0.18], [0.15, 0.3, 0.6]])
FIELDS = 45


def farmland(side: int) -> tuple[Series, Bool[np.ndarray, "height width dates"]]:
    """Fields that green at their own times, and where the sky is clear."""
    rng, places = np.random.default_rng(0), np.moveaxis(np.indices((side, side)), 0, 2) / side

    def texture(radius: float) -> Float[np.ndarray, "height width"]:
        noise = ndimage.gaussian_filter(rng.normal(size=(side, side)), radius)
        return noise / noise.std()

    field = np.abs(places[:, :, None] - rng.random((FIELDS, 2))).sum(axis=3).argmin(axis=2)
    peaks = rng.uniform(20, 100, FIELDS)[field] + 3 * texture(2)
    green = np.exp(-np.square((DAYS - peaks[..., None]) / 30))[:, :, None]
    series = SOIL[:, None] + green * (CROP - SOIL)[:, None]
    series *= (rng.uniform(0.8, 1.2, FIELDS)[field] + 0.04 * texture(0.8))[..., None, None]
    series += 0.012 * np.dstack([texture(1.5) for _ in DAYS])[:, :, None]
    series += 0.004 * rng.normal(size=series.shape)
    clear = np.dstack([texture(side / 14) < 0.55 for _ in DAYS])
    clear[..., OVERCAST] = False
    # A pond that lasts for one date, under a cloud: nothing observed tells of it.
    from_pond = np.linalg.norm(places - (0.3, 0.65), axis=2)
    series[from_pond < 0.07, :, FLOODED] = WATER
    clear[from_pond < 0.16, FLOODED] = False
    return series.astype(np.float32), clear


def picture(side: int = 96) -> Figure:
    truth, clear = farmland(side)
    result = restore(truth, clear, times=DAYS, method="kriging", uncertainty=True)
    errors = result.uncertainty.mean(axis=2)
    rows = {
        "given": np.where(clear[:, :, None], truth, 1),
        "filled": result.image,
        "truth": truth,
        "standard error": errors,
    }
    figure = Figure(figsize=(9, 6.9), layout="constrained")
    grid = figure.subplots(len(rows), len(SHOWN), subplot_kw={"xticks": [], "yticks": []})
    for line, (name, stack) in zip(grid, rows.items(), strict=True):
        line[0].set_ylabel(name)
        for axes, date in zip(line, SHOWN, strict=True):
            shown = axes.imshow(stack[..., date].clip(0, 1), vmin=0, vmax=errors.max())
    for axes, date in zip(grid[0], SHOWN, strict=True):
        axes.set_title(f"day {DAYS[date]}")
    figure.colorbar(shown, ax=grid[-1])
    return figure


if __name__ == "__main__":
    picture().savefig(PICTURE, dpi=90)
