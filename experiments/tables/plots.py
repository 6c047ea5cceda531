"""The manual's plots."""

from matplotlib.figure import Figure

from experiments.tables.markdown import grouped
from experiments.tables.rows import mean, measured, published, variant


def by_rate() -> Figure:
    """The first two tables, as means over their images."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, recipe in zip(figure.subplots(1, 2), ("colour", "multispectral"), strict=True):
        ours = [row for row in measured(recipe) if row["seed"] == "0"]
        theirs = [row for row in published(recipe) if row["variant"] == "PLTD"]
        for name, rows in {**grouped(ours, variant), "PLTD, published (DINOv3)": theirs}.items():
            if len(rows) == len(theirs):
                rates = grouped(rows, lambda row: row["sampling_rate"])
                points = sorted((100 * float(rate), mean(each)) for rate, each in rates.items())
                style = "k--" if rows is theirs else "o-"
                axes.plot(*zip(*points, strict=True), style, label=name, markersize=4)
        backbones = ", ".join(sorted({row["backbone"] for row in ours} - {""}))
        axes.set(title=f"{recipe} ({backbones})", xlabel="observed, %", ylabel="mean PSNR, dB")
        axes.legend(fontsize="small")
        axes.grid(alpha=0.3)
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
