"""Every optimizer at a third of its default rate, at that rate and at three times it.

usage: python -m experiments.optimizer_study --images=A.png,B.png --workdir=runs/optimizers

Fits the middle of each image from 15 % of its entries, with three masks, and prints the table of
docs/results.md. About 6 minutes on two CPU cores for two images.
"""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags, logging

from experiments import markdown
from pltd_jax import Grid, formats, run_sweep
from pltd_jax.cli.process import tune_process
from pltd_jax.fitting.optimizers import OPTIMIZERS
from pltd_jax.shapes import Image, whole
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row
from pltd_jax.sweep.summary import Cell, best_of, grouped

IMAGES = flags.DEFINE_list("images", None, "Clean images.", required=True)
WORKDIR = flags.DEFINE_string("workdir", None, "Of the sweep.", required=True)
NAMES = flags.DEFINE_list("optimizers", list(OPTIMIZERS), "Which to compare.")
SIDE = flags.DEFINE_integer("side", 64, "Of the crops.")


def middle(path: Path) -> Image:
    image = whole(formats.read(path).data)
    top, left = (max(0, (size - SIDE.value) // 2) for size in image.shape[:2])
    return image[top : top + SIDE.value, left : left + SIDE.value]


def sweep(**axes: Sequence[object]) -> list[Row]:
    images = {path.stem: middle(path) for path in map(Path, IMAGES.value)}
    grid = Grid(images=images, sampling_rates=[0.15], seeds=[0, 1, 2], **axes)
    return run_sweep(grid, WORKDIR.value)


def time_to_goal(cell: Cell, goals: dict[tuple[str, int], float]) -> tuple[str, str]:
    """The median steps and seconds until a fit's PSNR meets its case's goal."""

    def first(row: Row) -> tuple[float, float]:
        # Not the last point, which has the finishing steps in it.
        curve = WorkFolder(WORKDIR.value).record(row["job"])["curve"][:-1]
        met = (point for point in curve if point["psnr"] >= goals[row["image"], row["seed"]])
        return next(((point["step"], point["seconds"]) for point in met), (math.inf, math.inf))

    steps, seconds = map(statistics.median, zip(*map(first, cell.rows), strict=True))
    return (f"{steps:.0f}", f"{seconds:.2f}") if math.isfinite(steps) else ("never", "never")


def main(_argv: Sequence[str]) -> None:
    tune_process(None)
    logging.set_verbosity(logging.WARNING)
    goals = {(row["image"], row["seed"]): row["psnr"] for row in sweep(methods=["gaussian"])}
    print(f"The goal is the gaussian fill's PSNR, {statistics.fmean(goals.values()):.2f} dB.")
    markdown.heading("optimizer", "default rate", "dB at 1/3", "at 1", "at 3", "steps", "seconds")
    for name in NAMES.value:
        default = OPTIMIZERS[name].learning_rate
        rates = [float(f"{default * factor:.1g}") for factor in (1 / 3, 1, 3)]
        rows = sweep(optimizers=[name], learning_rates=rates)
        cells = grouped(rows, lambda row: row["learning_rate"]).values()
        scores = ["diverged" if cell.failures else f"{cell.mean('psnr'):.2f}" for cell in cells]
        markdown.row(name, f"{default:g}", *scores, *time_to_goal(best_of(cells), goals))


if __name__ == "__main__":
    app.run(main)
