"""Whether time and memory stay in proportion when there are many tiles or many jobs."""

import math
import tempfile
from pathlib import Path

import numpy as np

from experiments.speed.markdown import heading, row
from experiments.speed.measure import command
from experiments.speed.workload import photograph
from pltd_jax.data.shapes import Image
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import OnDisk, Raster
from pltd_jax.io.scenes.scene import Scene
from pltd_jax.io.scenes.tiles import tiles_with_gaps
from pltd_jax.sweep.folder import WorkFolder

SCENE_SIDE, SCENE_STEPS = 4096, 10
TINY_SIDE, TINY_STEPS = 32, 100
NO_PATCHES = "--set=patch_rounds=0"  # like the steps, they would drown what is measured here


def striped_scene(damaged_rows: int) -> OnDisk:
    """Drawn a window at a time: a child's peak memory counts what its parent held."""
    motif = (1 + 10_000 * photograph(512)[..., [0, 1, 2, 0]]).astype(np.uint16)

    def read(window: tuple[slice, slice]) -> Image:
        rows, columns = np.ogrid[window]
        gaps = (rows < damaged_rows) & ((rows + columns // 6) % 32 < 3)
        return motif[rows % 512, columns % 512] * ~gaps[..., None]

    return OnDisk((SCENE_SIDE, SCENE_SIDE, 4), motif.dtype, read)


def large_scene() -> None:
    heading(f"{SCENE_SIDE}x{SCENE_SIDE}x4 GeoTIFF, tiles with gaps", "seconds", "peak GB")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "scene.tif")
        for damaged_rows in (400, 1300, SCENE_SIDE):
            scene = striped_scene(damaged_rows)
            formats.write(source, scene, Raster(scene, nodata=0))
            places = f"--output={folder}/out.tif", f"--cache_dir={folder}/{damaged_rows}"
            seconds, peak = command(
                "restore", source, *places, f"--steps={SCENE_STEPS}", NO_PATCHES
            )
            tiles = list(tiles_with_gaps(Scene(scene, nodata=(0,))))
            row(len(tiles), f"{seconds:.0f}", f"{peak / 1e9:.2f}")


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
