"""The papers' tables: what we measured, beside what they publish."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from experiments.tables.markdown import case_label, decibels, grouped, made_with, steps, table
from experiments.tables.rows import Case, Row, case, cases_of, measured, published, variant


@dataclass(frozen=True)
class Comparison:
    recipe: str
    title: str
    data: str  # whether it is the paper's own
    variants: Sequence[str]
    beside: Sequence[str] = ()  # the published columns that share the measured table

    def blocks(self) -> Iterator[str]:
        ours = [row for row in measured(self.recipe) if row["seed"] == "0"]
        theirs = grouped(published(self.recipe), lambda row: row["variant"])
        recipe = f"[{self.recipe}.flags](../experiments/{self.recipe}.flags)"
        yield f"## {self.title}"
        yield f"{recipe}. {made_with(ours) if ours else 'Not run.'} {self.data}"
        if ours:
            by_variant = grouped(ours, variant)
            names = dict.fromkeys([*self.variants, *by_variant])
            columns = {f"`{name}`": by_variant.get(name, []) for name in names}
            columns |= {f"{name}, published": theirs[name] for name in self.beside}
            yield _scores(cases_of(self.recipe), columns)
        rest = {name: rows for name, rows in theirs.items() if not ours or name not in self.beside}
        if rest:
            cases = dict.fromkeys(map(case, published(self.recipe)))
            yield "<details><summary>Published</summary>"
            yield _scores(list(cases), rest)
            yield "</details>"


def _scores(cases: Sequence[Case], columns: Mapping[str, Sequence[Row]]) -> str:
    def line(label: str, wanted: Sequence[Case]) -> list[str]:
        found = ([row for row in rows if case(row) in wanted] for rows in columns.values())
        return [label, *(decibels(rows if len(rows) == len(wanted) else []) for rows in found)]

    lines = [line(case_label(each), [each]) for each in cases]
    if len(cases) > 1 and any(len(rows) == len(cases) for rows in columns.values()):
        lines.append(line("mean", cases))
    if any(counts := [steps(rows) for rows in columns.values()]):
        lines.append(["steps", *counts])
    return table(["", *columns], lines)


def _with(setting: str, *values: str) -> list[str]:
    """Both presets as they are, and with each other value of a setting."""
    changes = ["", *(f" {setting}={value}" for value in values)]
    return [preset + change for preset in ("fast", "paper") for change in changes]


PLTDS = ("linear", "gaussian", "fast", "best", "paper", "tnn", "mttd", "hlrtf", "s2ntnn", "dtr")
DTRS = ("gaussian", "fast", "best", "tctv", "tnn", "trlrf", "ftnn", "fctn", "hlrtf", "dtr")
OWN = "The data is the paper's own."
DTR_DATA = (
    "Feathers and Toy are the paper's scenes, but it scales each band on its own. Our Cloth is "
    "prepared differently, our Pavia is another crop, and Akiyo is not in the paper."
)
OTHER_CROP = "Our Pavia is another crop than the paper's."

COMPARISONS = (
    Comparison(
        "colour",
        "Colour images (PLTD, Table I)",
        "The scenes are the paper's, but probably in other versions, which moves a score by 1 to "
        "2 dB. The two coarse fills are the safer comparison.",
        PLTDS,
        ["PLTD"],
    ),
    Comparison(
        "multispectral",
        "Multispectral images (PLTD, Table II)",
        "Balloons and Toy are the paper's own data. Feathers comes from an 8-bit copy of it.",
        PLTDS,
        ["PLTD"],
    ),
    Comparison(
        "remote_sensing",
        "Remote sensing (PLTD, Table III)",
        "Ours is another NAIP scene than the paper's four, so the scores do not compare.",
        (*PLTDS, "tctv"),
    ),
    Comparison(
        "mri",
        "MRI (PLTD, Table IV)",
        "Ours is another scan than the paper's, so the scores do not compare.",
        (*PLTDS, "tctv"),
    ),
    Comparison("structured", "Stripes and text (PLTD, Fig. 6)", f"{OWN} The masks are not.", PLTDS),
    Comparison(
        "transforms",
        "Transforms (PLTD, Table V)",
        OWN,
        ("paper transform=per_pixel widths=96", "paper", "hlrtf", "s2ntnn", "dtr"),
    ),
    Comparison(
        "latents",
        "Features against low rank (PLTD, Table VI)",
        OWN,
        _with("latent", "low_rank", "features"),
    ),
    Comparison(
        "structures",
        "Low-rank structures (PLTD, Table VII)",
        OWN,
        _with("low_rank", "cp", "tucker", "slice_wise"),
    ),
    Comparison("dtr_random", "Random masks (DTR, Table I)", DTR_DATA, DTRS, ["DTR"]),
    Comparison("dtr_tube", "Tube masks (DTR, Table II)", DTR_DATA, DTRS, ["DTR"]),
    Comparison("dtr_levels", "The U-Net's depth (DTR, Table IV)", OTHER_CROP, ["dtr"]),
    Comparison("dtr_layers", "The transform's layers (DTR, Table IV)", OTHER_CROP, ["dtr"]),
    Comparison("dtr_channels", "Latent channels (DTR, Table V)", OTHER_CROP, ["dtr"]),
)
