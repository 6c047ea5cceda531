"""Every optimizer at a third of its default rate, at that rate and at three times it.

    python -m experiments.optimizer_study --data_dir=DATA

Fits the middle of each image from 15 % of its entries, with three masks, and scores the fit alone.
An optimizer that does nothing is the control. About 10 minutes on one CPU core.
Expect Adam, AdamW and Muon to be level, L-BFGS and Lion 1.7 dB behind, SGD 2.8 and the control 13.
"""

import math
from collections.abc import Iterator, Sequence

from experiments.harness import Setup, run
from pltd_jax.data.shapes import Image
from pltd_jax.methods.optimizers import OPTIMIZERS
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row

SIDE = 64
IDLE = "optax:set_to_zero"


def middle(image: Image) -> Image:
    top, left = (max(0, (size - SIDE) // 2) for size in image.shape[:2])
    return image[top : top + SIDE, left : left + SIDE]


def time_to_goal(curve: Sequence[Row], goal: float) -> Row:
    met = (point for point in curve if point["psnr"] >= goal)
    first = next(met, {"step": math.inf, "seconds": math.inf})
    return {"steps_to_goal": first["step"], "seconds_to_goal": first["seconds"]}


def measure(setup: Setup, optimizers: Sequence[str] = tuple(OPTIMIZERS)) -> Iterator[Row]:
    """A fit's goal is the PSNR of the `gaussian` fill."""
    crops = {name: middle(image) for name, image in setup.arrays().items()}
    cases = {"images": crops, "sampling_rates": [0.15], "seeds": [0, 1, 2]}
    fills = setup.sweep(**cases, methods=["gaussian"])
    goals = {(row["image"], row["seed"]): row["psnr"] for row in fills}
    for name in (IDLE, *optimizers):
        rates: list[float | None] = [None]
        if name != IDLE:
            rates = [float(f"{OPTIMIZERS[name].learning_rate * k:.1g}") for k in (1 / 3, 1, 3)]
        for row in setup.sweep(**cases, optimizers=[name], learning_rates=rates):
            curve = WorkFolder(setup.workdir).record(row["job"])["curve"]
            yield row | time_to_goal(curve, goals[row["image"], row["seed"]])


if __name__ == "__main__":
    run(measure, images="butterfly.png,airplane.png")
