"""The tables that are not a paper's grid of cases and methods."""

import math
import statistics
from collections.abc import Iterator, Sequence

from experiments.tables.markdown import EMPTY, decibels, grouped, made_with, steps, table
from experiments.tables.papers import COMPARISONS
from experiments.tables.rows import Row, cases_of, mean, measured, variant


def masks() -> Iterator[str]:
    rows, cells = measured("colour"), len(cases_of("colour"))
    lines = []
    for name, group in grouped(rows, variant).items():
        seeds = grouped(group, lambda row: row["seed"]).values()
        if len(means := [mean(each) for each in seeds if len(each) == cells]) > 1:
            spread = f"{min(means):.2f} to {max(means):.2f}"
            lines.append([f"`{name}`", len(means), f"{statistics.fmean(means):.2f}", spread])
    yield "## The spread over masks"
    yield f"The mean of the colour table, with `--seeds=0,1,2`. {made_with(rows)}"
    yield table(["", "masks a cell", "mean", "range of the masks' means"], lines)


def convergence() -> Iterator[str]:
    rows = measured("convergence")
    yield from _opening("Convergence (PLTD, Fig. 11 and 12)", "convergence", rows)
    yield "The `paper` preset on the paper's own Balloons, at 2 %."
    yield "![Loss and PSNR by step](images/convergence.png)"
    curves = grouped(rows, lambda row: "with features" if row["backbone"] else "without")
    ends = ([name, curve[-1]["step"], decibels(curve[-1:])] for name, curve in curves.items())
    yield table(["", "steps", "PSNR"], ends)


def detection() -> Iterator[str]:
    rows = measured("detection")
    yield from _opening("Object detection (PLTD, Fig. 10)", "detection", rows)
    yield (
        "Three of scikit-image's photographs, not the paper's. The objects are model-labelled: "
        "they are what `facebook/detr-resnet-50` sees in the clean image with a confidence of 0.9. "
        "One is found if a box of its label overlaps it by half, with a confidence of 0.5."
    )

    def line(name: str, group: Sequence[Row]) -> list[object]:
        found, objects, invented = (
            sum(int(row[column]) for row in group) for column in ("found", "objects", "invented")
        )
        kept = sum(float(row["confidence"] or 0) * int(row["objects"]) for row in group) / objects
        scores = f"{found} of {objects}", f"{kept:.2f}", invented
        return [name, steps(group), decibels(group), *scores]

    groups = grouped(
        rows, lambda row: f"{100 * float(row['sampling_rate']):2g} %, `{variant(row)}`"
    )
    yield table(
        ["", "steps", "PSNR", "found", "their mean confidence", "invented"],
        (line(name.strip(), groups[name]) for name in sorted(groups)),
    )


def parts() -> Iterator[str]:
    rows = measured("parts")
    yield from _opening("What each part adds", "parts", rows)
    yield f"The mean over {_images(rows)} at 10 %, with {steps(rows)} steps and one change."
    presets = grouped(rows, lambda row: row["preset"])

    def line(change: str) -> list[str]:
        found = ([row for row in each if row["change"] == change] for each in presets.values())
        return [change, *map(decibels, found)]

    changes = grouped(rows, lambda row: row["change"])
    yield table(["Change", *(f"`{name}`" for name in presets)], map(line, changes))
    yield "`fast`, stage by stage. The first line has the `gaussian` fill in the fit's place."
    fast = grouped(presets["fast"], lambda row: row["change"])
    yield table(
        ["", "before the later stages (`fit_psnr`)", "finished"],
        (
            [name, decibels(fast[change], "fit_psnr"), decibels(fast[change])]
            for name, change in (
                ("no fit and no features",) * 2,
                ("a fit without features", "no features"),
                ("a fit with features", "none"),
            )
        ),
    )


def trust() -> Iterator[str]:
    recipes = ["trust", *(each.recipe for each in COMPARISONS)]
    jobs = {row["job"]: row for name in recipes for row in measured(name) if row["coverage"]}
    rows = list(jobs.values())

    def line(name: str, group: Sequence[Row]) -> list[object]:
        misses = [float(row["estimated_gap_psnr"]) - float(row["gap_psnr"]) for row in group]
        shares = [100 * float(row["coverage"]) for row in group]
        return [
            name,
            len(group),
            sum(abs(miss) <= 1 for miss in misses),
            f"{min(misses):+.1f} to {max(misses):+.1f}",
            sum(85 <= share <= 95 for share in shares),
            f"{min(shares):.0f} to {max(shares):.0f} %",
        ]

    yield "## How well `best` knows its error"
    yield (
        "Every `best` job of the tables above, and those of "
        f"[trust.flags](../experiments/trust.flags). {made_with(rows)} Coverage is the share of "
        "the true values in the gaps that lie in their 90 % intervals."
    )
    groups = {**grouped(rows, lambda row: row["pattern"]), "all": rows}
    heading = ["Pattern", "jobs", "PSNR within 1 dB", "estimated less true, dB"]
    yield table(
        [*heading, "coverage of 85 to 95 %", "coverage"], map(line, groups, groups.values())
    )


def gap_fillers() -> Iterator[str]:
    rows = measured("gap_fillers")
    yield from _opening("Against the common gap fillers", "gap_fillers", rows)
    yield (
        f"GDAL's `fillnodata`, scikit-image's `inpaint_biharmonic`, and ours at {steps(rows)} "
        "steps. Only the hidden entries are scored. This is in neither paper."
    )
    cases = grouped(rows, lambda row: f"{row['image']}, {row['pattern']}")
    yield table(
        ["", *(f"`{name}`" for name in grouped(rows, variant))],
        ([name, *(decibels([row], "gap_psnr") for row in each)] for name, each in cases.items()),
    )


def real_gaps() -> Iterator[str]:
    rows = measured("real_gaps")
    cases = sorted(grouped(rows, lambda row: row["case"]))
    guides = {"none": "", "real": ", with the reference", "noise": ", with noise as the reference"}
    groups = grouped(rows, lambda row: f"`{row['method']}`{guides[row['reference']]}")

    def figures(column: str, form: str) -> str:
        def line(name: str) -> list[str]:
            found = {row["case"]: float(row[column]) for row in groups[name] if row[column]}
            return [
                name,
                *(format(found[case], form) if case in found else EMPTY for case in cases),
            ]

        names = (name for name, group in groups.items() if any(row[column] for row in group))
        return table(["", *(f"`{case}`" for case in cases)], map(line, names))

    yield from _opening("Real clouds and scan lines", "real_gaps", rows)
    yield (
        "[The cases and the peers' settings](experiments.md#real-clouds-and-scan-lines). `pltd` is "
        "the default, and ours all run with `--preset=fast --uncertainty`. "
        "RMSE on the hidden entries, in each case's units:"
    )
    yield figures("rmse", "#.4g")
    yield "CRPS, of a normal distribution with the method's standard error:"
    yield figures("crps", "#.4g")
    yield "The share of the true values that lie in their 90 % intervals:"
    yield figures("coverage", ".1%")
    yield "Seconds with loading and compiling, on two CPU cores that other work may have shared:"
    yield figures("seconds", ".1f")
    yield "Peak memory of the largest process, in GB:"
    yield figures("peak_gigabytes", ".2f")


def optimizers() -> Iterator[str]:
    rows = measured("optimizer_study")
    groups = {
        name: sorted(grouped(group, lambda row: row["learning_rate"]).values(), key=_rate)
        for name, group in grouped(rows, lambda row: row["optimizer"]).items()
    }
    best = {
        name: max((each for each in by_rate if all(row["psnr"] for row in each)), key=_fit_psnr)
        for name, by_rate in groups.items()
    }
    adam = {(row["image"], row["seed"]): float(row["fit_psnr"]) for row in best["adam"]}

    def line(name: str) -> list[str]:
        scores = [decibels(each, "fit_psnr") for each in groups[name]]
        if len(scores) == 1:
            return ["idle (the control)", "", "", *scores, "", *summary(best[name])]
        return [f"`{name}`", groups[name][1][0]["learning_rate"], *scores, *summary(best[name])]

    def summary(group: Sequence[Row]) -> list[str]:
        gains = [float(row["fit_psnr"]) - adam[row["image"], row["seed"]] for row in group]
        count, seconds = (
            statistics.median(float(row[column]) for row in group)
            for column in ("steps_to_goal", "seconds_to_goal")
        )
        goal = [f"{count:.0f}", f"{seconds:.2f}"] if math.isfinite(count) else ["never", ""]
        paired = f"{statistics.fmean(gains):+.2f} ± {statistics.stdev(gains):.2f}"
        return [paired, *goal, decibels(group)]

    yield from _opening("Optimizers", "optimizer_study", rows)
    yield (
        f"`fast` at {steps(rows)} steps, on the middle 64x64 pixels of {_images(rows)} at 15 %, "
        "with three masks. The scores are `fit_psnr`: of the fit alone. The last four columns are "
        "at the best rate: the mean and standard deviation of the paired differences from Adam; "
        "the medians until a fit passes the `gaussian` fill; and the PSNR after the later stages."
    )
    heading = ["", "default rate", "dB at a third of it", "at it", "at three times it"]
    ranked = sorted(best, key=lambda name: -_fit_psnr(best[name]))
    yield table([*heading, "against Adam", "steps", "seconds", "finished"], map(line, ranked))


def _rate(rows: Sequence[Row]) -> float:
    return float(rows[0]["learning_rate"] or 0)


def _fit_psnr(rows: Sequence[Row]) -> float:
    return mean(rows, "fit_psnr")


def _opening(title: str, script: str, rows: Sequence[Row]) -> Iterator[str]:
    yield f"## {title}"
    yield f"[{script}.py](../experiments/{script}.py). {made_with(rows)}"


def _images(rows: Sequence[Row]) -> str:
    return " and ".join(grouped(rows, lambda row: row["image"]))


STUDIES = masks, convergence, detection, parts, trust, gap_fillers, real_gaps, optimizers
