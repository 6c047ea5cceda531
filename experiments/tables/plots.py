"""The manual's plots."""

from matplotlib.figure import Figure

from experiments.tables.markdown import grouped
from experiments.tables.rows import mean, measured, published, variant


def by_rate() -> Figure:
    """The colour table, as means over its images."""
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    ours = [row for row in measured("colour") if row["seed"] == "0"]
    theirs = [row for row in published("colour") if row["variant"] == "PLTD"]
    for name, rows in {**grouped(ours, variant), "PLTD, published (DINOv3)": theirs}.items():
        if len(rows) == len(theirs):
            rates = grouped(rows, lambda row: row["sampling_rate"])
            points = sorted((100 * float(rate), mean(each)) for rate, each in rates.items())
            style = "k--" if rows is theirs else "o-"
            axes.plot(*zip(*points, strict=True), style, label=name, markersize=4)
    backbones = ", ".join(sorted({row["backbone"] for row in ours} - {""}))
    axes.set(title=f"Colour images ({backbones})", xlabel="observed, %", ylabel="mean PSNR, dB")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", fontsize="small")
    return figure


def convergence() -> Figure:
    figure = Figure(figsize=(9, 3), layout="constrained")
    curves = grouped(measured("convergence"), lambda row: row["backbone"] or "no features")
    panels = {"loss": ("loss", "log"), "psnr": ("PSNR, dB", "linear")}
    for axes, (column, (label, scale)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, rows in curves.items():
            axes.plot(
                *([float(row[each]) for row in rows] for each in ("step", column)), label=name
            )
        axes.set(xlabel="steps", ylabel=label, yscale=scale)
        axes.legend(fontsize="small")
        axes.grid(alpha=0.3)
    return figure


PLOTS = by_rate, convergence
