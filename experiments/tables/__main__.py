"""usage: python -m experiments.tables"""

from pathlib import Path

from experiments.tables.markdown import EMPTY
from experiments.tables.papers import COMPARISONS
from experiments.tables.plots import PLOTS
from experiments.tables.rows import EXPERIMENTS
from experiments.tables.studies import STUDIES

OPENING = f"""# Tables

`python -m experiments.tables` makes this page from [experiments/results](../experiments/results).
[Results](results.md) says what the figures show, and [Experiments](experiments.md) how to rerun
them.

Figures are PSNR in dB, as [sweeps score it](sweeps.md#scores), with seed 0. A cell with
`{EMPTY}` has not been run. `fast`, `best` and `paper` are PLTD's presets. Published figures are the
papers' own, and the PLTD paper's are with DINOv3.

Some rows are of revision 1 of the presets, which had no kriging and no
[short fit](model.md#the-presets): those of `fast` at 8 % or more with seeds 1 and 2, on NAIP, on
MRI, and in the studies of detection, parts and optimizers; and those under stripes, text and holes,
except `best` on striped Peppers and the tables of the common gap fillers and of real clouds.

![Mean PSNR by sampling rate](images/by_rate.png)"""


def page() -> str:
    sections = [*(each.blocks for each in COMPARISONS), *STUDIES]
    return "\n\n".join([OPENING, *(block for blocks in sections for block in blocks())]) + "\n"


def write(docs: Path) -> None:
    (docs / "images").mkdir(exist_ok=True)
    (docs / "tables.md").write_text(page(), encoding="utf-8")
    for plot in PLOTS:
        plot().savefig(docs / "images" / f"{plot.__name__}.png", dpi=100)


if __name__ == "__main__":
    write(EXPERIMENTS.parent / "docs")
