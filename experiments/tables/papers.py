"""The papers' tables: what we measured, beside what they publish."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from experiments.tables.markdown import (
    WITH,
    Job,
    Line,
    case_label,
    decibels,
    grouped,
    listed,
    not_run,
    opening,
    steps,
    tables,
)
from experiments.tables.rows import (
    Row,
    asked,
    case,
    cases_of,
    measured,
    method,
    published,
    sweep_command,
    variant,
)

PAVIA_BANDS = 103
# A row's `settings` leave out those that have their preset's value.
USUAL = {
    "latent": "both",
    "low_rank": "block_term",
    "transform": "conv",
    "widths": "192x96",
    "generator": "unet",
    "levels": "2",
    "layers": "2",
}
# What the papers call each choice.
NAMES = {
    "transform=conv widths=192x96": "PLTD",
    "transform=per_pixel widths=96": "PLTD per pixel",
    "latent=both": "both",
    "latent=low_rank": "low rank only",
    "latent=features": "features only",
    "low_rank=block_term": "block term",
    "low_rank=cp": "CP",
    "low_rank=tucker": "Tucker",
    "low_rank=slice_wise": "slice-wise",
    "generator=nmf": "NMF",
    "generator=vnet": "V-Net",
    "generator=densenet": "DenseNet",
    "generator=unet": "U-Net",
    "generator=unet3d": "U-Net-3D",
    **{f"levels={count}": f"L = {count}" for count in range(1, 6)},
    "layers=0": "no transform",
    **{f"layers={count}": f"K = {count}" for count in range(1, 6)},
}
CHANNELS = {-2: "n3 / 4", -1: "n3 / 2", 0: "n3", 1: "2 n3"}  # by the power of two


@dataclass(frozen=True)
class Comparison:
    """Methods on a grid of cases."""

    recipe: str
    title: str
    data: str  # whether it is the paper's own
    beside: str = ""  # the paper's own method, if its figures compare with ours

    def blocks(self) -> Iterator[str]:
        ours = [row for row in measured(self.recipe) if row["seed"] == "0"]
        yield from opening(self.title, f"{self.recipe}.flags", ours, self.data)
        yield from self.measured_tables(ours)
        if theirs := published(self.recipe):
            yield "<details><summary>The published table</summary>"
            yield from tables(_by_case(grouped(theirs, lambda row: row["variant"]).items()))
            yield "</details>"
        yield not_run(self.jobs(asked(self.recipe)), self.jobs(ours), sweep_command(self.recipe))

    def name(self, row: Row) -> str:
        return f"`{variant(row)}`"

    def jobs(self, rows: Iterable[Row]) -> Iterator[Job]:
        return ((self.name(row), case_label(case(row))) for row in rows)

    def counterpart(self, row: Row) -> Row | None:
        """The published figure of the same method, or else that of the paper's own."""
        theirs = {each["variant"]: each for each in _published_on(self.recipe, row)}
        return theirs.get(row["method"].upper(), theirs.get(self.beside)) if self.beside else None

    def measured_tables(self, ours: Sequence[Row]) -> Iterator[str]:
        """A method has a column if it was run on every case, and otherwise a line for each."""
        cases = cases_of(self.recipe)
        order = list(dict.fromkeys(map(self.name, [*asked(self.recipe), *ours])))
        ours = sorted(ours, key=lambda row: order.index(self.name(row)))
        whole = {
            name: rows
            for name, rows in grouped(ours, self.name).items()
            if sorted(map(case, rows)) == sorted(cases)
        }
        if whole:
            found = [self.counterpart(row) for rows in whole.values() for row in rows]
            theirs = [row for row in published(self.recipe) if row in found]
            beside = grouped(theirs, lambda row: f"{row['variant']}, published")
            counts = (f"{steps(rows)} for {name}" for name, rows in whole.items())
            yield f"Run on every case. Steps: {listed(counts)}."
            yield from tables(_by_case([*whole.items(), *beside.items()]))
        if rest := [row for row in ours if self.name(row) not in whole]:
            yield "Run on some of the cases:"
            rest.sort(key=lambda row: (self.counterpart(row) is None, case(row)))
            yield from tables(map(self.line, rest))

    def line(self, row: Row) -> Line:
        theirs = self.counterpart(row)
        return {
            "Case": case_label(case(row)),
            "Method": self.name(row),
            "Steps": row["steps"],
            "PSNR": decibels([row]),
            "Published PSNR": f"{decibels([theirs])} ({theirs['variant']})" if theirs else "",
        }


@dataclass(frozen=True, kw_only=True)
class Ablation(Comparison):
    """One method with each value of the `swept` settings, and any other methods as they are."""

    swept: Sequence[str]
    of: str = "pltd"
    by_order: bool = False  # if only the order of the variants compares with the paper's

    def choice(self, row: Row) -> str:
        words = (f"{name}={_setting(row, name)}" for name in self.swept)
        return " ".join(words) if row["method"] == self.of else ""

    def name(self, row: Row) -> str:
        return "`" + f"{method(row)} {self.choice(row)}".strip() + "`"

    def jobs(self, rows: Iterable[Row]) -> Iterator[Job]:
        for row in rows:
            choice = self.choice(row) and f"{WITH}`{self.choice(row)}`"
            yield f"`{method(row)}`", case_label(case(row)) + choice

    def counterpart(self, row: Row) -> Row | None:
        name = NAMES.get(self.choice(row)) if self.choice(row) else row["method"].upper()
        if "latent_channels" in self.swept:
            name = CHANNELS.get(
                round(math.log2(int(_setting(row, "latent_channels")) / _bands(row)))
            )
        return next((it for it in _published_on(self.recipe, row) if it["variant"] == name), None)

    def measured_tables(self, ours: Sequence[Row]) -> Iterator[str]:
        for label, rows in grouped(ours, self.conditions).items():
            ranked = sorted(rows, key=lambda row: -float(row["psnr"] or "-inf"))
            yield label
            yield from tables(self.placed(row, ranked) for row in ranked)

    def conditions(self, row: Row) -> str:
        """All that the lines of one table share."""
        words, shown = row["settings"].split(), {*self.swept, "steps"}
        others = " ".join(word for word in words if word.partition("=")[0] not in shown)
        return f"On {case_label(case(row))}" + f", with `{others}`" * bool(others) + ":"

    def placed(self, row: Row, ranked: Sequence[Row]) -> Line:
        line = {name: cell for name, cell in self.line(row).items() if name != "Case"}
        theirs = self.counterpart(row)
        line["Parameters, millions"] = f"{int(row['parameters']) / 1e6:.3f}"
        if theirs:
            line["Published parameters"] = theirs["million_parameters"]
        if theirs and self.by_order:
            scores = [float(it["psnr"]) for it in map(self.counterpart, ranked) if it]
            line["Our place"] = 1 + [it for it in ranked if self.counterpart(it)].index(row)
            line["Published place"] = 1 + sum(it > float(theirs["psnr"]) for it in scores)
        return line


def _by_case(columns: Iterable[tuple[str, Sequence[Row]]]) -> Iterator[Line]:
    """A line for each case, then the means and the sizes of the models."""
    named = dict(columns)
    cases = dict.fromkeys(case(row) for rows in named.values() for row in rows)
    for each in cases:
        found = ((name, row) for name, rows in named.items() for row in rows if case(row) == each)
        yield {"Case": case_label(each)} | {name: decibels([row]) for name, row in found}
    if len(cases) > 1:
        whole = {name: decibels(rows) for name, rows in named.items() if len(rows) == len(cases)}
        yield {"Case": "mean"} | whole
    sizes = {name: rows[0].get("million_parameters") for name, rows in named.items()}
    if all(sizes.values()):
        yield {"Case": "parameters, millions", **sizes}


def _published_on(recipe: str, row: Row) -> list[Row]:
    """A crop, such as `pavia_48x48x32`, goes by its scene."""
    scene = row | {"image": row["image"].partition("_")[0]}
    return [each for each in published(recipe) if case(each) == case(scene)]


def _bands(row: Row) -> int:
    size = re.search(r"_\d+x\d+x(\d+)", row["image"])
    return int(size[1]) if size else PAVIA_BANDS


def _setting(row: Row, name: str) -> str:
    given = dict(re.findall(r"(\w+)=(\S+)", row["settings"]))
    usual = USUAL | {"latent_channels": str(_bands(row))}
    return row.get(name) or given.get(name) or usual[name]


def _of_dtr(recipe: str, title: str, setting: str, terms: str) -> Ablation:
    data = (
        f"{terms} Ours is another crop of Pavia than the paper's, so only the order of the "
        "variants is comparable. A place is the rank among the variants that we ran."
    )
    return Ablation(recipe, title, data, swept=[setting], of="dtr", by_order=True)


OWN = "The data is the paper's own."
DTR_DATA = (
    "Feathers and Toy are the paper's scenes, but it scales each band on its own. Our Cloth is "
    "prepared differently, our Pavia is another crop, and Akiyo is not in the paper."
)

COMPARISONS = (
    Comparison(
        "colour",
        "Colour images (PLTD, Table I)",
        "The scenes are the paper's, but probably in other versions, which moves a score by 1 to "
        "2 dB. The two coarse fills, `linear` and `gaussian`, are the safer comparison.",
        "PLTD",
    ),
    Comparison(
        "multispectral",
        "Multispectral images (PLTD, Table II)",
        "Balloons and Toy are the paper's own data. Feathers comes from an 8-bit copy of it.",
        "PLTD",
    ),
    Comparison(
        "remote_sensing",
        "Remote sensing (PLTD, Table III)",
        "Ours is another NAIP aerial scene than the paper's four, so the scores do not compare.",
    ),
    Comparison(
        "mri",
        "MRI (PLTD, Table IV)",
        "Ours is another scan than the paper's, so the scores do not compare.",
    ),
    Comparison(
        "structured",
        "Stripes and text (PLTD, Fig. 6)",
        f"{OWN} The masks are not, and the paper gives no scores.",
    ),
    Ablation(
        "transforms",
        "Transforms (PLTD, Table V)",
        f"The transform is the network that turns the latent tensor into the image. {OWN} The "
        "published figures are of the whole cube, so those of a crop do not compare with them. "
        "All are of the last step, without averaging.",
        swept=["transform", "widths"],
    ),
    Ablation(
        "latents",
        "Features against low rank (PLTD, Table VI)",
        f"The latent tensor holds the backbone's features, a low-rank tensor, or both. {OWN}",
        swept=["latent"],
    ),
    Ablation("structures", "Low-rank structures (PLTD, Table VII)", OWN, swept=["low_rank"]),
    Comparison("dtr_random", "Random masks (DTR, Table I)", DTR_DATA, "DTR"),
    Comparison(
        "dtr_tube",
        "Tube masks (DTR, Table II)",
        f"A tube mask hides every band of a pixel. {DTR_DATA}",
        "DTR",
    ),
    _of_dtr(
        "dtr_generators",
        "Generators (DTR, Table III)",
        "generator",
        "The generator is the model that makes DTR's latent tensor.",
    ),
    _of_dtr(
        "dtr_levels",
        "The U-Net's depth (DTR, Table IV)",
        "levels",
        "L is the number of the U-Net's levels.",
    ),
    _of_dtr(
        "dtr_layers",
        "The transform's layers (DTR, Table IV)",
        "layers",
        "K is the number of the transform's layers.",
    ),
    _of_dtr(
        "dtr_channels",
        "Latent channels (DTR, Table V)",
        "latent_channels",
        "n3 is the number of the image's bands.",
    ),
)
