"""What a validation found, and its two files."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from pltd_jax.errors import require
from pltd_jax.io.formats import Staging
from pltd_jax.io.inputs.options import File, path_of
from pltd_jax.io.outputs import check_destination
from pltd_jax.io.protection import Inputs
from pltd_jax.sweep.table import cell
from pltd_jax.validation.scores import COLUMNS, Evidence, rows_of


class Validation:
    """Print it for the errors over all bands and dates.

    Each of its `rows` has method, hidden ("clouds" or "dates"), band (from 1), date, rmse, bias,
    coverage and count. The band or the date is None in a row that sums over them.
    """

    def __init__(self, evidence: Evidence, remarks: Sequence[str]) -> None:
        self.rows, self.remarks, self._evidence = rows_of(evidence), tuple(remarks), evidence

    def __str__(self) -> str:
        totals = [row for row in self.rows if row["band"] is row["date"] is None]
        width = max(len(name) for name, _ in [("method", ""), *self._evidence.fills])
        lines = [f"hidden  {'method':{width}}       rmse       bias  coverage"]
        for row in sorted(totals, key=lambda row: row["hidden"]):
            coverage = "" if row["coverage"] is None else f"{row['coverage']:10.0%}"
            scores = f"{row['rmse']:10.4g} {row['bias']:+10.3g}{coverage}"
            lines.append(f"{row['hidden']:6}  {row['method']:{width}} {scores}")
        return "\n".join(lines)

    def write(self, folder: File, title: str = "", band_names: Sequence[str] = ()) -> Path:
        """Writes errors.csv and report.html there, both or neither. Returns the page's path."""
        from pltd_jax.validation.page import page_of  # which loads Matplotlib

        table, page = files_in(path_of(folder))
        lines = csv.writer(text := io.StringIO())
        lines.writerows([COLUMNS, *(map(cell, row.values()) for row in self.rows)])
        html = page_of(self._evidence, self.rows, self.remarks, title, band_names)
        with Staging() as staging:
            for path, content in (table, text.getvalue()), (page, html):
                with staging.draft(path) as draft:
                    draft.write_bytes(content.encode(errors="backslashreplace"))
        return page


def files_in(folder: Path, inputs: Inputs | None = None) -> list[Path]:
    """The table and the page, if they can be written without harm to an input."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file; the output is a folder.")
    files = [folder / "errors.csv", folder / "report.html"]
    for file in files:
        check_destination(file, inputs)
    return files
