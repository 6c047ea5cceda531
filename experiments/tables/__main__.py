"""usage: python -m experiments.tables"""

from pathlib import Path

from experiments.tables.papers import COMPARISONS
from experiments.tables.plots import PLOTS
from experiments.tables.rows import EXPERIMENTS
from experiments.tables.studies import STUDIES

REVISION_1 = """\
The rows of `fast` in the colour table and on Balloons at 2 %, and those of `auto`, are of today's
code. The others were measured before the smooth fill, kriging and the patches were written in JAX,
which changed the colour mean of `fast` by under 0.01 dB. Some are of revision 1 of the presets,
which had no kriging, no [short fit](model.md#the-presets) and a narrower search for patches: the
other rows on cubes and video, the study of detection, and that of `best`'s error
except under stripes."""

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

{REVISION_1}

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
