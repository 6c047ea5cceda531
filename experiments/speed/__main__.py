"""Times whole commands and single steps beside their rivals: the tables of docs/speed.md.

usage: python -m experiments.speed [--parts=scenes,steps,...] [--motif=FILE] [--baseline=FOLDER]

About half an hour on two CPU cores. Each measurement is a process of its own, on a GPU if there is
one. Run nothing else meanwhile.
"""

import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import app, flags

from experiments.speed import gaps
from experiments.speed import scenes as satellite
from experiments.speed.endurance import many_jobs
from experiments.speed.markdown import heading, row
from experiments.speed.measure import Timing, command, steps_of
from experiments.speed.workload import paper_flops, photograph
from pltd_jax import draw_mask, score
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import whole
from pltd_jax.io import formats
from pltd_jax.restoring.tiles import tiles_with_gaps

PARTS = flags.DEFINE_list(
    "parts",
    "scenes,photographs",
    "Also series, cases, steps, commands, presets, scaling and many_jobs.",
)
SIZE = flags.DEFINE_integer("size", 256, "The side of the images.")
REPEATS = flags.DEFINE_integer("repeats", 5, "Timings behind each median.", lower_bound=1)
BACKBONE = flags.DEFINE_string("backbone", "dinov2-small", "For the whole commands.")
COMPILE = flags.DEFINE_bool("torch_compile", True, "Also try torch.compile; it needs a compiler.")
MOTIF = flags.DEFINE_string(
    "motif", None, "An image to mirror up to scenes. Default: a photograph."
)
WHOLE_SCENE = flags.DEFINE_bool("whole_scene", True, "Also time a scene of 7000x8000 pixels.")
BASELINE = flags.DEFINE_string("baseline", None, "A checkout of another version, to time beside.")
SERIES = flags.DEFINE_string("series", None, "A case of real_gaps.py, for the part `series`.")
CASES = flags.DEFINE_string("cases", None, "A folder of those, for the part `cases`.")
PAPER_COLOUR_STEPS = 1500
JOBS = 8
FIT_ALONE = "--set=patch_rounds=0"  # the paper's model has no such stage


def torch_steps(form: str, bands: int) -> dict[str, Timing]:
    modes = {"": False, ", compiled": True} if COMPILE.value else {"": False}
    return {
        f"PyTorch, {form}{label}": steps_of(
            "in_torch", REPEATS.value, form=form, size=SIZE.value, bands=bands, compiled=compiled
        )
        for label, compiled in modes.items()
    }


def scenes() -> None:
    colours = photograph(512)
    motif = whole(formats.read(Path(MOTIF.value)).data) if MOTIF.value else None
    motif = np.dstack([colours, colours[::-1]]) if motif is None else motif
    scaled = 10_000 * motif if motif.dtype.kind == "f" else motif
    satellite.scenes(np.clip(scaled, 1, 2**16 - 1).astype(np.uint16), WHOLE_SCENE.value)


def series() -> None:
    gaps.series(Path(SERIES.value or sys.exit("the part `series` needs --series=FILE.")))


def compared() -> dict[str, str | None]:
    return {"this version": None} | ({"baseline": BASELINE.value} if BASELINE.value else {})


def cases() -> None:
    gaps.cases(Path(CASES.value or sys.exit("the part `cases` needs --cases=FOLDER.")), compared())


def photographs() -> None:
    """The versions take turns, so that both meet the same spells of a busy machine."""
    image = photograph(SIZE.value)
    versions = compared()
    seconds: dict[str, list[float]] = {name: [] for name in versions}
    again: dict[str, list[float]] = {name: [] for name in versions}
    with tempfile.TemporaryDirectory() as folder:
        masks = [draw_mask("random", image.shape, 0.1, seed) for seed in range(2)]
        np.save(source := Path(folder, "in.npy"), np.where(masks[0], image, np.nan))
        np.save(second := Path(folder, "second.npy"), np.where(masks[1], image[::-1], np.nan))
        for turn, name in enumerate([*versions] * min(3, REPEATS.value)):
            places = f"--output={folder}/{name}.npy", f"--cache_dir={folder}/{turn}"
            seconds[name].append(command("restore", source, *places, checkout=versions[name])[0])
            other = f"--output={folder}/other.npy", places[1]
            again[name].append(command("restore", second, *other, checkout=versions[name])[0])
        heading(f"a photograph at 10 %, {SIZE.value}x{SIZE.value}x3", "seconds", "PSNR")
        for name, taken in seconds.items():
            psnr = score(image, np.load(f"{folder}/{name}.npy")).psnr
            row(f"{name}, empty cache", f"{statistics.median(taken):.1f}", f"{psnr:.2f}")
            row(f"{name}, then another", f"{statistics.median(again[name]):.1f}", "")


def steps() -> None:
    size, bands = SIZE.value, 31
    timings = torch_steps("literal", bands) | torch_steps("folded", bands)
    first_losses = [timing.first_loss for timing in timings.values()]
    if not np.allclose(first_losses, first_losses[0], rtol=1e-2):
        sys.exit(f"the PyTorch forms are not one model: their first losses are {first_losses}")
    literal = min(timing.step for name, timing in timings.items() if "literal" in name)
    timings["pltd-jax"] = steps_of("in_jax", REPEATS.value, preset="paper", size=size, bands=bands)
    limit = max(timing.product_rate for timing in timings.values())
    heading(
        f"`paper` model, {size}x{size}x{bands}",
        *("ms a step", "times faster", "compile, s", "share of the product rate", "peak GB"),
    )
    for name, timing in timings.items():
        rate = paper_flops(size, bands, folded="literal" not in name) / timing.step
        row(
            f"{name} ({timing.device})",
            f"{1e3 * timing.step:.1f}",
            f"{literal / timing.step:.1f}",
            f"{timing.compile:.1f}",
            f"{rate / limit:.0%} of {limit / 1e9:.0f} GFLOP/s",
            f"{timing.peak_bytes / 1e9:.2f}",
        )


def commands() -> None:
    rival = PAPER_COLOUR_STEPS * min(each.step for each in torch_steps("literal", 3).values())
    image = photograph(SIZE.value)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = [folder / f"{seed}.npy" for seed in range(JOBS)]
        for seed, path in enumerate(inputs):
            np.save(path, np.where(draw_mask("random", image.shape, 0.1, seed), image, np.nan))

        def restore(paths: Sequence[Path], cache: str) -> tuple[float, int]:
            places = f"--output={folder}/out/", f"--cache_dir={folder / cache}"
            return command("restore", *paths, *places, f"--backbone={BACKBONE.value}", FIT_ALONE)

        cold = [restore(inputs[:1], f"cold{index}") for index in range(min(3, REPEATS.value))]
        compiled = set(folder.glob("cold0/compiled-*/*-cache"))
        # Each with features of its own to export, and all but the first with compiled code.
        apart = cold[0][0] + sum(restore([path], "cold0")[0] for path in inputs[1:])
        recompiled = set(folder.glob("cold0/compiled-*/*-cache")) - compiled
        warm, together = restore(inputs[:1], "cold0")[0], restore(inputs, "together")[0]

    def quick(*arguments: str) -> str:
        seconds = (command(*arguments, check=False)[0] for _ in range(REPEATS.value))
        return f"{statistics.median(seconds):.2f}"

    job, peak = statistics.median(each[0] for each in cold), max(each[1] for each in cold)
    heading(f"whole commands, {SIZE.value}x{SIZE.value}x3, {BACKBONE.value}", "seconds", "")
    row(f"{PAPER_COLOUR_STEPS} literal PyTorch steps, from the median step", f"{rival:.0f}", "")
    row(
        "one job, empty cache", f"{job:.1f}", f"{rival / job:.0f} times faster; {peak / 1e9:.2f} GB"
    )
    row("the same job again", f"{warm:.1f}", f"{rival / warm:.0f} times faster")
    row(f"{JOBS} commands", f"{apart:.0f}", f"{len(recompiled)} compiles after the first command")
    row(f"{JOBS} jobs in one", f"{together:.0f}", f"{apart / together:.2f} times the throughput")
    row("`pltd --help`", quick("--help"), "")
    row("a mistyped flag", quick("restore", "--metod=pltd"), "")


def presets() -> None:
    image, seconds = photograph(SIZE.value), {}
    choices = {
        "`fast` without patches": FIT_ALONE,
        "`fast`": "--preset=fast",
        "`best`": "--preset=best",
    }
    for label, flag in choices.items():
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "in.npy")
            np.save(source, np.where(draw_mask("random", image.shape, 0.1), image, np.nan))
            places = f"--output={folder}/out.npy", f"--cache_dir={folder}/cache"
            seconds[label], _ = command(
                "restore", source, *places, f"--backbone={BACKBONE.value}", flag
            )
    heading(f"empty cache, {SIZE.value}x{SIZE.value}x3, {BACKBONE.value}", "seconds", "ratio")
    for label, taken in seconds.items():
        row(label, f"{taken:.0f}", f"{taken / seconds['`fast`']:.1f}")


def scaling() -> None:
    size, larger = SIZE.value, round(SIZE.value * 10**0.5)
    tiles = list(tiles_with_gaps(Scene(np.ma.masked_greater(photograph(larger), 0.5))))
    cases: dict[str, dict[str, object]] = {
        "one job": {},
        f"{JOBS} jobs, batched as the device suits": {"jobs": JOBS},
        f"{JOBS} jobs in one batch": {"jobs": JOBS, "batch_size": JOBS},
        "mixed precision": {"mixed_precision": True},
        "10 times the pixels, untiled": {"size": larger},
        f"10 times the pixels, one of {len(tiles)} tiles": {"size": tiles[0].window[0].stop},
    }
    heading(f"`fast`, {size}x{size}x3", "ms a step and job", "ratio", "compile, s", "peak GB")
    alone = None
    for name, changes in cases.items():
        options = {"preset": "fast", "size": size, "bands": 3} | changes
        timing = steps_of("in_jax", REPEATS.value, **options)
        alone = alone or timing.step
        figures = 1e3 * timing.step, timing.step / alone, timing.compile, timing.peak_bytes / 1e9
        row(name, *(f"{figure:.2f}" for figure in figures))


def main(_argv: Sequence[str]) -> None:
    every = scenes, series, cases, photographs, steps, commands, presets, scaling, many_jobs
    parts = {part.__name__: part for part in every}
    if not set(PARTS.value) <= set(parts):
        raise app.UsageError(f"--parts takes {', '.join(parts)}.")
    for name in PARTS.value:
        parts[name]()


app.run(main)
