"""What the scripted recipes share: their flags, and the table that each one writes."""

import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from feature_export.atomic import drafted
from pltd_jax import Grid, InputError, run_sweep
from pltd_jax.cli.process import tune_process
from pltd_jax.data.shapes import Image, whole
from pltd_jax.io import formats
from pltd_jax.sweep.records import Row
from pltd_jax.sweep.table import cell


@dataclass(frozen=True)
class Setup:
    images: Sequence[Path]
    workdir: Path
    backbone: str
    steps: int | None = None

    def sweep(self, **axes: Any) -> list[Row]:
        defaults = {"images": self.images, "backbones": [self.backbone], "steps": self.steps}
        return run_sweep(Grid(**defaults | axes), self.workdir)

    def arrays(self) -> dict[str, Image]:
        return {path.stem: whole(formats.read(path).data) for path in self.images}


def run(recipe: Callable[[Setup], Iterable[Row]], images: str) -> None:
    """The main function of a recipe's script."""
    name, define = Path(sys.argv[0]).stem, flags.DEFINE_string
    files = flags.DEFINE_list("images", images, "Clean files.")
    data_dir = define("data_dir", ".", "The folder that --images are relative to.")
    workdir = define("workdir", f"runs/{name}", "Where the fits are kept.")
    output = define("output", f"runs/{name}.csv", "The table to write.")
    backbone = define("backbone", "dinov2-small", "A name or a folder.")
    steps = flags.DEFINE_integer("steps", None, "In place of the recipe's.")

    def main(_argv: Sequence[str]) -> None:
        tune_process()
        logging.set_verbosity(logging.WARNING)
        paths = [Path(data_dir.value, file).expanduser() for file in files.value]
        setup = Setup(paths, Path(workdir.value).expanduser(), backbone.value, steps.value)
        try:
            write(list(recipe(setup)), Path(output.value).expanduser())
        except InputError as error:
            sys.exit(f"{name}: {error}")
        print(output.value)

    app.run(main)


def write(rows: Sequence[Row], path: Path) -> None:
    with drafted(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row))
        table.writeheader()
        table.writerows({column: cell(value) for column, value in row.items()} for row in rows)
