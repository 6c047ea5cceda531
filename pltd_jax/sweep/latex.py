"""table.tex: the report's comparisons, for a paper that loads booktabs."""

from collections.abc import Iterable, Mapping, Sequence

from pltd_jax.sweep.comparison import Standing, baseline_names

NAME = "table.tex"
_NAMED = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}
_ESCAPES = {
    **dict.fromkeys(map(chr, [*range(32), 127]), " "),
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"\\text{name}{{}}" for mark, name in _NAMED.items()},
    # After a line's end or a rule, these would be read as its options.
    **{mark: f"{{{mark}}}" for mark in "[*"},
}
HEADINGS = "variant", "rate", "PSNR (dB)", "difference", r"95\,\% interval", "$n$"


def escaped(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))


def tables(comparisons: Mapping[str, Sequence[Standing]]) -> str:
    """One for each title."""
    made = (_table(title, found) for title, found in comparisons.items() if found)
    return "\n".join(["% pltd report writes this file anew. It needs the package booktabs.", *made])


def _table(title: str, found: Sequence[Standing]) -> str:
    caption = f"{title}: paired differences from {escaped('; '.join(baseline_names(found)))}"
    caption += ", over $n$ combinations of image and seed."
    if any(each.edge for each in found):
        caption += r" $^\dagger$At the edge of the rates tried."
    lines = [
        r"\begin{table}\centering",
        rf"\caption{{{caption}}}",
        r"\begin{tabular}{lrrrcr}",
        r"\toprule",
        _line(HEADINGS),
        r"\midrule",
        *(_line(_cells(each)) for each in found),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "".join(f"{line}\n" for line in lines)


def _cells(each: Standing) -> list[str]:
    cell, gain = each.cell, None if each.is_baseline else each.gain
    return [
        escaped(
            each.name + f" ({cell.failures} of {len(cell.rows)} diverged)" * (cell.failures > 0)
        ),
        f"{each.rate:g}" + r"$^\dagger$" * bool(each.edge) if each.rate else "",
        f"{cell.mean():.2f}" if cell.good else "",
        f"${gain.mean:+.2f}$" if gain else "baseline" * each.is_baseline,
        f"${gain}$" if gain and str(gain) else "",
        str(each.gain.size) if each.gain else "",
    ]


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
