"""report.html: one page that needs nothing else."""

from collections.abc import Sequence

import jinja2

from pltd_jax.validation import baseline, figures
from pltd_jax.validation.scores import Evidence, Row


def page_of(
    evidence: Evidence,
    rows: Sequence[Row],
    remarks: Sequence[str],
    title: str,
    band_names: Sequence[str],
) -> str:
    methods = list(dict.fromkeys(method for method, _ in evidence.fills))
    colours = figures.colours_of(methods)
    scores = {(row["method"], row["hidden"], row["band"], row["date"]): row for row in rows}
    kinds = list(dict.fromkeys(row["hidden"] for row in rows))
    bands, dates = (
        [each for each in dict.fromkeys(row[key] for row in rows) if each is not None]
        for key in ("band", "date")
    )
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.filters["number"] = _number
    return pages.get_template("report.html.jinja").render(
        title=title,
        remarks=remarks,
        methods=methods,
        baseline=baseline.NAME,
        colours=colours,
        scores=scores,
        kinds=kinds,
        bands=sorted(bands),
        band_names=dict(enumerate(band_names, 1)),
        dates=sorted(dates),
        by_date=dates and figures.by_date(evidence, rows, kinds, colours),
        maps={kind: figures.maps(evidence, methods[0], kind) for kind in kinds},
        curves=evidence.is_series and figures.curves(evidence, methods[0]),
    )


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if 100 <= abs(value) < 1e9 else f"{value:{sign}.3g}"
