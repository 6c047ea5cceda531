"""usage: python -m experiments.tables"""

from pathlib import Path

from experiments.tables.papers import COMPARISONS
from experiments.tables.plots import PLOTS
from experiments.tables.rows import EXPERIMENTS
from experiments.tables.studies import STUDIES

OLDER_ROWS = """\
These rows are of today's code: `fast` and `best` in the colour table (at seed 0) and on cubes and
video, `auto`, and the studies of detection, optimizers and `best`'s error on further patterns. The
others were measured with other code for the smooth fill, kriging and the patches, whose colour
mean for `fast` is within 0.01 dB of today's."""

OPENING = f"""# Tables

`python -m experiments.tables` makes this page from [experiments/results](../experiments/results).
[Results](results.md) says what the figures show, and how to rerun them.

Figures are PSNR (peak signal-to-noise ratio) in dB, as [sweeps score it](sweeps.md#scores), with
seed 0. A case is an image and a mask: "toy at 2 %" has 2 % of its entries observed, at random
unless a pattern is named. A job is one method on one case. `fast`, `best` and `paper` are PLTD's
presets, and the backbone is the pretrained network that gives PLTD its features.

Published figures are the papers' own, and the PLTD paper's are with DINOv3. Beside ours stands the
published figure of the same method, or else that of the paper's own method. Each section ends with
what was not run and the command that runs it, in which `DATA` is
[your folder of images](results.md#the-data).

{OLDER_ROWS}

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
