"""report.html: one page that needs nothing else."""

import jinja2

from feature_export.atomic import drafted
from pltd_jax.sweep import figures, summary, table
from pltd_jax.sweep.folder import WorkFolder

NAME = "report.html"
FIGURES_SHOWN = 16  # cases; it keeps the page light however large the sweep


def write_report(folder: WorkFolder) -> None:
    """Rebuilds the table and the page from the folder's records."""
    rows = folder.rows()
    table.rewrite(folder, rows)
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
        fits=fits and summary.standings(fits, "fit_psnr"),
        finished=rows and summary.standings(rows, "psnr"),
        rate_tables=summary.rate_tables(fits, "fit_psnr")[:FIGURES_SHOWN],
        earlier_tables=summary.rate_tables(earlier, "psnr")[:FIGURES_SHOWN],
        sections=sections,
        cases=len(cases),
    )
    with drafted(folder.path / NAME) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
