"""The page's plots and maps, as data URLs. No user's text passes through here."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from pltd_jax.data.times import days_of
from pltd_jax.data.uncertainty import NINETY_PERCENT
from pltd_jax.io import preview
from pltd_jax.io.outputs import shown_frames
from pltd_jax.sweep.figures import data_url, line_colours
from pltd_jax.validation import baseline
from pltd_jax.validation.scores import Evidence, Row

GREY, BLUE, RED = "#8c959f", "#1f77b4", "#cf222e"
MARKERS = {"clouds": ("o", "#e36209"), "dates": ("s", "#8250df")}
RANKS = (0.1, 0.5, 0.75, 0.95)  # of the shown pixels among all, by their error
LONGEST_SIDE = 256


def colours_of(methods: Sequence[str]) -> dict[str, str]:
    colours = dict(zip(methods, line_colours(len(methods)), strict=True))
    return colours | {baseline.NAME: GREY}


def by_date(
    evidence: Evidence, rows: Sequence[Row], kinds: Sequence[str], colours: Mapping[str, str]
) -> str:
    figure = Figure(figsize=(12, 3), layout="constrained")
    places = dict(zip(evidence.dates, _abscissa(evidence), strict=True))
    panels = figure.subplots(1, len(kinds), sharex=True, sharey=True, squeeze=False)[0]
    for axes, kind in zip(panels, kinds, strict=True):
        for method, colour in [*colours.items()][::-1]:
            own = [r for r in rows if (r["method"], r["hidden"], r["band"]) == (method, kind, None)]
            points = [places[row["date"]] for row in own[1:]], [row["rmse"] for row in own[1:]]
            axes.plot(*points, "o-", color=colour, markersize=4, linewidth=1)
        _finish(axes, evidence, title=f"hidden: {kind}", ylabel="RMSE")
    panels[0].set_ylim(bottom=0)
    return _url(figure)


def maps(evidence: Evidence, method: str, kind: str) -> dict[str, Any]:
    """For some tested dates: what the fit saw, its fill, what was there, and the error."""
    errors, fill = evidence.errors(method, kind), evidence.fills[method, kind].values
    frames = shown_frames(np.array(days_of(evidence.times)), np.isfinite(errors))
    frames = [frame for frame in frames if np.isfinite(errors[..., frame]).any()]
    bands = evidence.scene.rgb if evidence.values.shape[2] > 1 else None
    clear = np.where(evidence.known, evidence.values, np.nan)
    layers = {
        "given": np.where(np.isnan(fill), clear, np.nan),
        "filled": np.where(np.isnan(fill), clear, fill),
        "truth": np.where(evidence.trusted, clear, np.nan),
    }
    if kind == "dates":  # it would be black
        del layers["given"]
    shown = {
        name: [preview.colours(_small(layer[..., frame]), bands) for frame in frames]
        for name, layer in layers.items()
    }
    limits = preview.display_limits(np.concatenate(shown["truth"]), evidence.values.dtype)
    pictures = {name: [preview.picture(each, limits) for each in shown[name]] for name in shown}
    sizes = _root_mean_square(errors[..., frames], 2)
    top = float(np.nanpercentile(sizes, 99)) or 1.0
    scale = mpl.colormaps["YlOrRd"].with_extremes(bad="black")
    pictures["error"] = [scale(_small(each / top), bytes=True) for each in np.moveaxis(sizes, 2, 0)]
    return {
        "dates": [evidence.dates[frame] if evidence.is_series else "" for frame in frames],
        "top": top,
        "rows": {
            name: [data_url(preview.encode_png(each)) for each in row]
            for name, row in pictures.items()
        },
    }


def curves(evidence: Evidence, method: str) -> dict[str, Any]:
    """Of one band, at pixels from among the best filled to among the worst."""
    band = evidence.scene.rgb[0] - 1 if evidence.values.shape[2] > 1 else 0
    fills = {kind: fill for (name, kind), fill in evidence.fills.items() if name == method}
    errors = np.concatenate([evidence.errors(method, kind) for kind in fills], axis=3)
    sizes = _root_mean_square(errors, (2, 3))
    ranked = np.argsort(sizes, axis=None)[: np.isfinite(sizes).sum()]
    figure = Figure(figsize=(12, 6), layout="constrained")
    order = np.argsort(days_of(evidence.times))
    when = _abscissa(evidence)[order]
    for axes, rank in zip(figure.subplots(2, 2).flat, RANKS, strict=True):
        at = (*np.unravel_index(ranked[int(rank * len(ranked))], sizes.shape), band, order)
        values, known, trusted = evidence.values[at], evidence.known[at], evidence.trusted[at]
        line, margin = evidence.whole.values[at], NINETY_PERCENT * evidence.whole.deviations[at]
        axes.fill_between(when, line - margin, line + margin, color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(when, line, color=BLUE, linewidth=1, label="the result, and its 90 % interval")
        axes.plot(when[trusted], values[trusted], "k.", label="clear")
        axes.plot(when[known & ~trusted], values[known & ~trusted], "x", c=RED, label="suspect")
        for kind, fill in fills.items():
            (marker, colour), label = MARKERS[kind], f"filled when hidden: {kind}"
            axes.plot(when, fill.values[at], marker, c=colour, mfc="none", label=label)
        title = f"row {at[0]}, column {at[1]}: a larger error than {rank:.0%} of the pixels"
        _finish(axes, evidence, title=title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return {"url": _url(figure), "band": evidence.scene.active_bands[band] + 1}


def _root_mean_square(errors: np.ndarray, axes: int | tuple[int, ...]) -> np.ndarray:
    counts = np.isfinite(errors).sum(axes)
    return np.sqrt(np.nansum(errors**2, axes) / np.where(counts, counts, np.nan))


def _small(image: np.ndarray) -> np.ndarray:
    return preview.thinned(image, LONGEST_SIDE)


def _abscissa(evidence: Evidence) -> np.ndarray:
    times = evidence.times
    return times if times.dtype.kind == "M" else np.array(days_of(times))


def _finish(axes: Axes, evidence: Evidence, title: str, **labels: str) -> None:
    if evidence.times.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    else:
        axes.set_xlabel("day")
    axes.set_title(title, fontsize="medium")
    axes.set(**labels)
    axes.grid(alpha=0.3)


def _url(figure: Figure) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return data_url(png.getvalue())
