"""report.html: one page that needs nothing else."""

from pathlib import Path

import jinja2

from feature_export.atomic import drafted
from pltd_jax.errors import require
from pltd_jax.methods.config import Settings
from pltd_jax.sweep import figures, latex, summary, table
from pltd_jax.sweep.baseline import described, matches
from pltd_jax.sweep.comparison import Standing, baseline_names, standings
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.records import Row

NAME = "report.html"
FITS, FINISHED = "The fits alone", "Finished results"
FIGURES_SHOWN = 16  # cases; it keeps the page light however large the sweep


def write_report(folder: WorkFolder, baseline: Settings | None = None) -> None:
    """Rebuilds the tables and the page from the records. By default, with the last baseline."""
    folder.check_derived()
    rows = folder.rows()
    named = [row for row in rows if matches(row, baseline or {})]
    require(named or not baseline, f"no finished row has {described(baseline or {})}.")
    comparisons = _comparisons(rows, baseline or (folder.manifest() or {}).get("baseline", {}))
    table.rewrite(folder, rows)
    table.rewrite_curves(folder, rows)
    _write(folder.path / latex.NAME, latex.tables(comparisons))
    variant = summary.labeller(rows)
    line = summary.labeller(rows, ("method", "preset", "backbone", "optimizer", "revision"))
    names = list(summary.grouped(rows, line))
    colours = dict(zip(names, figures.line_colours(len(names)), strict=True))
    cases = {
        name: cell for name, cell in summary.grouped(rows, summary.case_label).items() if cell.good
    }
    stride = -(-len(cases) // FIGURES_SHOWN) or 1
    sections = []
    for name, case in list(cases.items())[::stride]:
        score = "psnr" if any(row["fit_psnr"] is None for row in case.good) else "fit_psnr"
        lines = {
            label: summary.best_of(summary.grouped(cell.rows, variant, score).values())
            for label, cell in summary.grouped(case.good, line).items()
        }
        best = summary.best_of(summary.grouped(case.good, variant).values()).good[0]
        iterative = any(row["steps"] for row in case.good)
        sections.append(
            {
                "name": name,
                "legend": {variant(cell.rows[0]): colours[label] for label, cell in lines.items()},
                "curves": iterative and figures.curves(folder, lines, colours),
                "best": best,
                "best_variant": variant(best),
                "pictures": figures.pictures(folder, best),
            }
        )
    fits = [row for row in rows if row["optimizer"] and row["final_loss"] is not None]
    # Format 1 has no score of the fit alone.
    earlier = [row for row in rows if row["optimizer"] and row["final_loss"] is None]
    pages = jinja2.Environment(loader=jinja2.PackageLoader("pltd_jax.sweep", "."), autoescape=True)
    page = pages.get_template(f"{NAME}.jinja").render(
        title=folder.path.name,
        everything=summary.Cell(rows),
        devices=sorted({row["device"] for row in rows}),
        scores=summary.scores_table(rows),
        fits=comparisons[FITS],
        finished=comparisons[FINISHED],
        baseline_names=baseline_names,
        rate_tables=summary.rate_tables(fits, "fit_psnr")[:FIGURES_SHOWN],
        earlier_tables=summary.rate_tables(earlier, "psnr")[:FIGURES_SHOWN],
        sections=sections,
        cases=len(cases),
    )
    _write(folder.path / NAME, page)


def _comparisons(rows: list[Row], baseline: Settings) -> dict[str, list[Standing]]:
    if not any(matches(row, baseline) for row in rows):  # its jobs are still to come
        baseline = {}
    # Format 1 has no score of the fit alone.
    scored = [row for row in rows if row["fit_psnr"] is not None or row["status"] != "ok"]
    has_fits = any(row["optimizer"] for row in scored)
    fits = [row for row in scored if row["optimizer"] or (baseline and matches(row, baseline))]
    return {
        FITS: standings(fits, "fit_psnr", baseline) if has_fits else [],
        FINISHED: standings(rows, "psnr", baseline),
    }


def _write(path: Path, text: str) -> None:
    with drafted(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
