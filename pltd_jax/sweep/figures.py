"""The report's plots and pictures, as data URLs."""

import base64
import io
from collections.abc import Mapping

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from pltd_jax.io import preview
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row
from pltd_jax.sweep.summary import Cell

PICTURE_SIDE = 256
ERROR_GAIN = 5
AXIS_NAMES = {"step": "steps", "seconds": "seconds", "loss": "loss", "psnr": "PSNR (dB)"}
PANELS = ("step", "psnr"), ("seconds", "psnr"), ("step", "loss"), ("seconds", "loss")


def line_colours(count: int) -> list[str]:
    strong_first = (
        np.reshape(mpl.color_sequences["tab20"], (10, 2, 3)).swapaxes(0, 1).reshape(-1, 3)
    )
    return [mpl.colors.to_hex(tuple(strong_first[index % 20])) for index in range(count)]


def curves(folder: WorkFolder, lines: Mapping[str, Cell], colours: Mapping[str, str]) -> str:
    """One line for each seed. The legend is the page's, so no user's text passes through here."""
    figure = Figure(figsize=(13, 2.9))
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.17, top=0.97, wspace=0.4)
    seeds = [
        (colours[name], folder.record(row["job"])["curve"])
        for name, cell in lines.items()
        for row in cell.good[:5]
    ]
    for axes, (across, up) in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        for colour, curve in seeds:
            points = ([point[name] for point in curve] for name in (across, up))
            axes.plot(*points, color=colour, linewidth=1, marker="o", markersize=3, markevery=[-1])
        axes.set(xlabel=AXIS_NAMES[across], ylabel=AXIS_NAMES[up])
        if up == "loss" and any(point["loss"] > 0 for _, curve in seeds for point in curve):
            axes.set_yscale("log")
        axes.grid(alpha=0.3)
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return data_url(png.getvalue())


def pictures(folder: WorkFolder, row: Row) -> dict[str, str]:
    truth, job = folder.truth(row["image"]), folder.arrays(row["job"])

    def shown(image: np.ndarray, where: np.ndarray) -> preview.Colours:
        values, known = (preview.thinned(array, PICTURE_SIDE) for array in (image, where))
        return preview.colours(np.where(known, values, np.nan), truth["rgb"].tolist())

    clean, restored = (shown(image, truth["valid"]) for image in (truth["image"], job["restored"]))
    low, _ = limits = preview.display_limits(clean, truth["image"].dtype)
    panels = {
        "observed": shown(truth["image"], job["observed"]),
        "restored": restored,
        "truth": clean,
        f"error, times {ERROR_GAIN}": low + ERROR_GAIN * np.abs(restored - clean),
    }
    encoded = (preview.encode_png(preview.picture(panel, limits)) for panel in panels.values())
    return dict(zip(panels, map(data_url, encoded), strict=True))


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
