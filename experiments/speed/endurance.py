"""Whether time and memory stay in proportion when there are many jobs."""

import math
import tempfile
from pathlib import Path

import numpy as np

from experiments.speed.markdown import heading, row
from experiments.speed.measure import command
from experiments.speed.workload import photograph
from pltd_jax.sweep.folder import WorkFolder

TINY_SIDE, TINY_STEPS = 32, 100
NO_PATCHES = "--set=patch_rounds=0"  # like the steps, they would drown what is measured here


def many_jobs() -> None:
    """With features cached, as for a study that varies the optimizer."""
    title = f"jobs of {TINY_SIDE}x{TINY_SIDE}x3 and {TINY_STEPS} steps"
    heading(title, "seconds", "outside the fits", "peak GB")
    with tempfile.TemporaryDirectory() as folder:
        np.save(image := Path(folder, "tiny.npy"), photograph(TINY_SIDE))
        for jobs in (100, 1000):
            rates = ",".join(map(str, np.geomspace(1e-3, 1e-2, jobs // 20)))
            grid = [
                *(f"--images={image}", "--sampling_rates=0.1,0.2,0.3,0.4", "--seeds=0,1,2,3,4"),
                *(f"--learning_rates={rates}", f"--steps={TINY_STEPS}", f"--cache_dir={folder}"),
            ]
            command("export", *grid)
            work = WorkFolder(Path(folder, str(jobs)))
            seconds, peak = command("sweep", *grid, NO_PATCHES, f"--workdir={work.path}")
            fitting = math.fsum(each["seconds"] for each in work.rows())
            row(jobs, f"{seconds:.0f}", f"{1 - fitting / seconds:.1%}", f"{peak / 1e9:.2f}")
