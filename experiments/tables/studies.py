"""The tables that are not a paper's grid of cases and methods."""

import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence

from experiments.tables.markdown import (
    Job,
    Line,
    case_label,
    decibels,
    grouped,
    listed,
    not_run,
    opening,
    percent,
    steps,
    table,
    tables,
)
from experiments.tables.papers import COMPARISONS
from experiments.tables.rows import (
    Row,
    asked,
    case,
    cases_of,
    mean,
    measured,
    sweep_command,
    variant,
)

CONTROL = "random tokens"


def masks() -> Iterator[str]:
    rows, cells = measured("colour"), len(cases_of("colour"))
    lines, done = [], []
    for name, group in grouped(rows, _name).items():
        seeds = grouped(group, lambda row: f"seed {row['seed']}")
        means = {seed: mean(each) for seed, each in seeds.items() if _complete(each, cells)}
        if len(means) > 1:
            spread = f"{min(means.values()):.2f} to {max(means.values()):.2f}"
            lines.append([name, len(means), f"{statistics.fmean(means.values()):.2f}", spread])
            done += [(name, seed) for seed in means]
    text = "The mean of the colour table, over several seeds. Each seed draws another mask."
    yield from opening("The spread over masks", "colour.flags", rows, text)
    yield table(["Method", "masks a case", "mean", "range of the masks' means"], lines)
    wanted = itertools.product(map(_name, asked("colour")), ("seed 0", "seed 1", "seed 2"))
    sentence = not_run(wanted, done, f"{sweep_command('colour')} --seeds=0,1,2")
    yield sentence.replace("Not run:", "Not run with further masks:")


def convergence() -> Iterator[str]:
    rows = measured("convergence")
    text = "The `paper` preset on the paper's own Balloons, at 2 %."
    yield from opening("Convergence (PLTD, Fig. 11 and 12)", "convergence.py", rows, text)
    yield "![Loss and PSNR by step](images/convergence.png)"
    curves = grouped(rows, lambda row: "with features" if row["backbone"] else "without")
    ends = ([name, curve[-1]["step"], decibels(curve[-1:])] for name, curve in curves.items())
    yield table(["Fit", "steps", "PSNR"], ends)
    yield _left("convergence", ((row["backbone"], row["image"]) for row in rows))


def paper_study() -> Iterator[str]:
    rows = measured("paper_study")
    text = "The `paper` preset with one change. The peak is the highest PSNR during the fit."
    yield from opening("Changes to the paper's model", "paper_study.py", rows, text)
    yield from tables(
        {
            "Change": row["change"],
            "Case": f"{row['image']} at {percent(row['sampling_rate'])}",
            "Steps": row["steps"],
            "Peak PSNR": decibels([row], "peak_psnr"),
            "At step": row["peak_step"],
            "Final PSNR": decibels([row]),
        }
        for row in rows
    )
    jobs = ((row["change"], f"{row['image']} at {percent(row['sampling_rate'])}") for row in rows)
    yield _left("paper_study", jobs, "the rows shown")


def detection() -> Iterator[str]:
    rows = measured("detection")
    yield from opening(
        "Object detection (PLTD, Fig. 10)",
        "detection.py",
        rows,
        "Three of scikit-image's photographs, not the paper's. The objects are model-labelled: "
        "they are what `facebook/detr-resnet-50` sees in the clean image with a confidence of 0.9. "
        "One is found if a box of its label overlaps it by half, with a confidence of 0.5. "
        "An invented object is one that is seen only in the restored image.",
    )

    def line(name: str, group: Sequence[Row]) -> list[object]:
        found, objects, invented = (
            sum(int(row[column]) for row in group) for column in ("found", "objects", "invented")
        )
        kept = sum(float(row["confidence"] or 0) * int(row["objects"]) for row in group) / objects
        scores = f"{found} of {objects}", f"{kept:.2f}", invented
        return [name, steps(group), decibels(group), *scores]

    rows.sort(key=lambda row: (float(row["sampling_rate"]), variant(row)))
    groups = grouped(rows, lambda row: f"{_name(row)} at {percent(row['sampling_rate'])}")
    heading = ["Method", "steps", "PSNR", "found", "their mean confidence", "invented"]
    yield table(heading, map(line, groups, groups.values()))
    yield _left("detection", map(_job, rows))


def parts() -> Iterator[str]:
    rows = measured("parts")
    text = (
        f"The mean over {_images(rows)} at 10 %, with {steps(rows)} steps and one change. "
        "Tokens are the backbone's features, and random tokens are noise in their place."
    )
    yield from opening("What each part adds", "parts.py", rows, text)
    yield from tables(
        {"Change": change}
        | {name: decibels(each) for name, each in grouped(group, _preset).items()}
        for change, group in grouped(rows, lambda row: row["change"]).items()
    )
    yield "`fast`, stage by stage. The first line has the `gaussian` fill in the fit's place."
    fast = grouped(grouped(rows, _preset)["`fast`"], lambda row: row["change"])
    yield table(
        ["Model", "before the later stages (`fit_psnr`)", "finished"],
        (
            [name, decibels(fast[change], "fit_psnr"), decibels(fast[change])]
            for name, change in (
                ("no fit and no features",) * 2,
                ("a fit without features", "no features"),
                ("a fit with features", "none"),
            )
        ),
    )
    jobs = ((_preset(row), row["change"]) for row in rows)
    yield _left("parts", jobs, "those that its `CHANGES` lists")


def backbones() -> Iterator[str]:
    rows = measured("backbones")
    control = {_draw(row): row for row in rows if row["change"] == CONTROL}

    def damage(row: Row) -> str:
        return f"{row['pattern']} at {percent(row['sampling_rate'])}"

    def lead(group: Sequence[Row], column: str) -> str:
        pairs = ((row[column], control.get(_draw(row), {}).get(column)) for row in group)
        gains = [float(ours) - float(other) for ours, other in pairs if ours and other]
        if len(gains) < 2:
            return ""
        error = statistics.stdev(gains) / math.sqrt(len(gains))
        return f"{statistics.fmean(gains):+.2f} ± {error:.2f}"

    def line(change: str, group: Sequence[Row]) -> Line:
        scores = {
            name: f"{decibels(each, 'fit_psnr')} / {decibels(each)}"
            for name, each in grouped(sorted(group, key=lambda row: case(row)[1:]), damage).items()
        }
        leads = {"Lead of the fit": lead(group, "fit_psnr"), "Lead, finished": lead(group, "psnr")}
        return {"Features": change, "Cases": len(group), **scores, **leads}

    yield from opening(
        "Backbones",
        "backbones.py",
        rows,
        (f"The mean over {_images(rows)}, with {steps(rows)} steps. " if rows else "")
        + "Each pair of scores is the fit alone (`fit_psnr`), then the finished image. A lead is "
        f"the mean difference from {CONTROL} on the same cases, with its standard error.",
    )
    changes = grouped(rows, lambda row: row["change"])
    yield from tables(map(line, changes, changes.values()))
    yield _left("backbones", ((row["change"], case_label(case(row))) for row in rows))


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

    yield from opening(
        "How well `best` knows its error",
        "trust.flags",
        rows,
        "That recipe's jobs, and every `best` job of the papers' tables above. Coverage is the "
        "share of the true values in the gaps that lie in their 90 % intervals.",
    )
    groups = {**grouped(rows, lambda row: row["pattern"]), "all": rows}
    heading = ["Pattern", "jobs", "PSNR within 1 dB", "estimated less true, dB"]
    yield table(
        [*heading, "coverage of 85 to 95 %", "coverage"], map(line, groups, groups.values())
    )
    yield not_run(map(_job, asked("trust")), map(_job, measured("trust")), sweep_command("trust"))


def gap_fillers() -> Iterator[str]:
    rows = measured("gap_fillers")
    yield from opening(
        "Against the common gap fillers",
        "gap_fillers.py",
        rows,
        f"GDAL's `fillnodata`, scikit-image's `inpaint_biharmonic`, and ours at {steps(rows)} "
        "steps. Only the hidden entries are scored. This is in neither paper.",
    )
    cases = grouped(rows, lambda row: f"{row['image']} ({row['pattern']})")
    yield from tables(
        {"Case": name} | {_name(row): decibels([row], "gap_psnr") for row in each}
        for name, each in cases.items()
    )
    yield _left("gap_fillers", ((_name(row), name) for name in cases for row in cases[name]))


def real_gaps() -> Iterator[str]:
    rows = sorted(measured("real_gaps"), key=lambda row: row["case"])
    guides = {"none": "", "real": ", with the reference", "noise": ", with noise as the reference"}

    def line(row: Row, **forms: tuple[str, str]) -> Line:
        names = {
            "Case": f"`{row['case']}`",
            "Method": f"`{row['method']}`{guides[row['reference']]}",
        }
        return names | {
            title: format(float(row[key]), form) if row.get(key) else ""
            for key, (title, form) in forms.items()
        }

    yield from opening(
        "Real clouds and scan lines",
        "real_gaps.py",
        rows,
        "[The cases and the peers' settings](results.md#real-clouds-and-scan-lines). `auto` is "
        "the default, and ours all run with `--preset=fast --uncertainty`. The reference is "
        "another date of the place, or another sensor. In a series, the dates with no clear pixel "
        "are scored apart. RMSE is the root mean square error on the hidden entries, in "
        "each case's units. The seconds include loading and compiling, on two CPU cores that "
        "other work may have shared. The memory is the peak of the largest process.",
    )
    costs = {"seconds": ("Seconds", ".1f"), "peak_gigabytes": ("Memory, GB", ".2f")}
    yield from tables(
        line(row, rmse=("RMSE", "#.4g"), rmse_empty=("On empty dates", "#.4g"), **costs)
        for row in rows
    )
    yield (
        "The methods that state a standard error. CRPS, the continuous ranked probability score, "
        "is the error of a normal distribution with that spread, and lower is better. Coverage is "
        "the share of the true values that lie in their 90 % intervals."
    )
    stated = (row for row in rows if row["crps"] or row.get("crps_empty"))
    yield from tables(
        line(
            row,
            crps=("CRPS", "#.4g"),
            coverage=("Coverage", ".1%"),
            coverage_empty=("On empty dates", ".1%"),
        )
        for row in stated
    )
    jobs = ((f"`{row['method']}`", f"`{row['case']}`") for row in rows)
    yield _left("real_gaps", jobs, "each method on the cases that it can take")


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
    adam = {_draw(row): float(row["fit_psnr"]) for row in best["adam"]}

    def line(name: str) -> Line:
        scores = [decibels(each, "fit_psnr") for each in groups[name]]
        if len(scores) == 1:
            return {"Control": "an optimizer that does nothing", "dB": scores[0], **summary(name)}
        first = {"Optimizer": f"`{name}`", "default rate": groups[name][1][0]["learning_rate"]}
        rates = zip(("dB at a third of it", "at it", "at three times it"), scores, strict=True)
        return {**first, **dict(rates), **summary(name)}

    def summary(name: str) -> Line:
        gains = [float(row["fit_psnr"]) - adam[_draw(row)] for row in best[name]]
        count, seconds = (
            statistics.median(float(row[column]) for row in best[name])
            for column in ("steps_to_goal", "seconds_to_goal")
        )
        goal = f"{count:.0f} steps, {seconds:.2f} s" if math.isfinite(count) else "never"
        paired = f"{statistics.fmean(gains):+.2f} ± {statistics.stdev(gains):.2f}"
        return {"against Adam": paired, "passes the fill": goal, "finished": decibels(best[name])}

    yield from opening(
        "Optimizers",
        "optimizer_study.py",
        rows,
        f"`fast` at {steps(rows)} steps, on the middle 64x64 pixels of {_images(rows)} at 15 %, "
        "with three masks. The scores are `fit_psnr`: of the fit alone. The last three columns are "
        "at the best learning rate: the mean and standard deviation of the paired differences from "
        "Adam; the medians until a fit passes the `gaussian` fill; and the PSNR after the later "
        "stages.",
    )
    yield from tables(map(line, sorted(best, key=lambda name: -_fit_psnr(best[name]))))
    yield _left("optimizer_study", ((f"`{row['optimizer']}`", row["image"]) for row in rows))


def _left(script: str, jobs: Iterable[Job], runs: str = "the whole recipe") -> str:
    """A script has no flag file, so each variant in its rows is wanted on each of their cases."""
    done = list(jobs)
    wanted = ((name, where) for name in dict(done) for _, where in done)
    return not_run(wanted, done, f"python -m experiments.{script} --data_dir=DATA", runs)


def _complete(rows: Sequence[Row], cases: int) -> bool:
    return len(rows) == cases and all(row["psnr"] for row in rows)


def _name(row: Row) -> str:
    return f"`{variant(row)}`"


def _preset(row: Row) -> str:
    return f"`{row['preset']}`"


def _job(row: Row) -> Job:
    return _name(row), case_label(case(row))


def _draw(row: Row) -> tuple[object, ...]:
    """Rows with the same draw saw the same damaged image."""
    return *case(row), row["seed"]


def _rate(rows: Sequence[Row]) -> float:
    return float(rows[0]["learning_rate"] or 0)


def _fit_psnr(rows: Sequence[Row]) -> float:
    return mean(rows, "fit_psnr")


def _images(rows: Sequence[Row]) -> str:
    return listed(row["image"] for row in rows)


STUDIES = (
    *(masks, convergence, paper_study, detection, parts, backbones),
    *(trust, gap_fillers, real_gaps, optimizers),
)
