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
ACROSS = {"step": "steps", "seconds": "seconds", "evaluations": "gradient evaluations"}
UP = {"psnr": "PSNR (dB)", "loss": "misfit", "gradient_norm": "gradient norm"}


def line_colours(count: int) -> list[str]:
    strong_first = (
        np.reshape(mpl.color_sequences["tab20"], (10, 2, 3)).swapaxes(0, 1).reshape(-1, 3)
    )
    return [mpl.colors.to_hex(tuple(strong_first[index % 20])) for index in range(count)]


def curves(folder: WorkFolder, lines: Mapping[str, Cell], colours: Mapping[str, str]) -> str:
    """One line for each seed. The legend is the page's, so no user's text passes through here."""
    seeds = [
        (colours[name], folder.record(row["job"])["curve"])
        for name, cell in lines.items()
        for row in cell.good[:5]
    ]

    def values(curve: list[Row], name: str) -> np.ndarray:
        return np.array([point.get(name, np.nan) for point in curve], float)

    across, up = (
        [
            name
            for name in names
            if any(np.isfinite(values(curve, name)).any() for _, curve in seeds)
        ]
        for names in (ACROSS, UP)
    )
    figure = Figure(figsize=(13, 0.6 + 2.1 * len(up)), layout="constrained")
    grid = figure.subplots(len(up), len(across), sharex="col", sharey="row", squeeze=False)
    for (line, column), axes in np.ndenumerate(grid):
        for colour, curve in seeds:
            x, y = values(curve, across[column]), values(curve, up[line])
            if len(curve) == 1:  # no curve, but a level to compare with
                axes.axhline(y[0], color=colour, linewidth=1, linestyle="--")
            else:
                axes.plot(x, y, color=colour, linewidth=1, marker="o", markersize=3, markevery=[-1])
        axes.set(xlabel=ACROSS[across[column]], ylabel=UP[up[line]])
        if up[line] != "psnr" and any((values(curve, up[line]) > 0).any() for _, curve in seeds):
            axes.set_yscale("log")
        axes.grid(alpha=0.3)
        axes.label_outer()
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
        "plain inverse" if row["operator"] else "observed": shown(
            job.get("damaged", truth["image"]), job["observed"]
        ),
        "restored": restored,
        "truth": clean,
        f"error, times {ERROR_GAIN}": low + ERROR_GAIN * np.abs(restored - clean),
    }
    encoded = (preview.encode_png(preview.picture(panel, limits)) for panel in panels.values())
    return dict(zip(panels, map(data_url, encoded), strict=True))


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
