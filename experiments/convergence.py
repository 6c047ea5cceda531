"""The PLTD paper's Fig. 11 and 12: its model's first 200 steps, with and without the features.

    python -m experiments.convergence --data_dir=DATA

About 3 minutes on two CPU cores. Expect 32.6 dB with the features and 29.2 without, though the loss
falls faster without.
"""

from collections.abc import Iterator

from experiments.harness import Setup, run
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row

STEPS = 200


def measure(setup: Setup) -> Iterator[Row]:
    """A row for each point of each curve."""
    settings = {"latent": ["both", "low_rank"], "steps": [setup.steps or STEPS]}
    settings["average"] = [None]  # it would lag behind so short a fit
    for row in setup.sweep(sampling_rates=[0.02], presets=["paper"], settings=settings):
        job = {name: row[name] for name in ("image", "sampling_rate", "preset", "backbone")}
        yield from (job | point for point in WorkFolder(setup.workdir).record(row["job"])["curve"])


if __name__ == "__main__":
    run(measure, images="balloons.npy")
