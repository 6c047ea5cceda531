import csv
import re
import shutil

import pytest

from experiments.tables import __main__ as tables
from experiments.tables import studies
from experiments.tables.markdown import decibels, not_run
from experiments.tables.papers import COMPARISONS
from experiments.tables.rows import EXPERIMENTS, RESULTS, case, cases_of, measured, variant

JOB = {
    **{"image": "balloons", "pattern": "random", "sampling_rate": "0.02", "seed": "0"},
    **{"method": "pltd", "preset": "paper", "settings": "", "steps": "5", "psnr": "30"},
    **{"parameters": "250000", "coverage": "", "job": "0"},
}
CROP = {"image": "pavia_48x48x32", "sampling_rate": "0.1", "method": "dtr"}


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Replaces a recipe's rows, in a copy of the results."""
    folder = shutil.copytree(RESULTS, tmp_path / "results")
    monkeypatch.setattr("experiments.tables.rows.RESULTS", folder)

    def write(recipe, changes):
        rows = [JOB | each for each in changes]
        with (folder / f"{recipe}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0] if rows else JOB)
            writer.writeheader()
            writer.writerows(rows)

    return write


def section(recipe):
    text = "\n\n".join(next(each for each in COMPARISONS if each.recipe == recipe).blocks())
    assert_dense(text)
    return text


def assert_dense(text):
    for block in (block for block in text.split("\n\n") if block.startswith("|")):
        heading, _, *lines = ([*map(str.strip, it.split("|")[1:-1])] for it in block.splitlines())
        assert lines, block
        for cells in (heading, *lines):
            assert len(cells) == len(heading), block
            assert all(re.search(r"\w", cell) for cell in cells), block
            assert not {"n/a", "nan", "None", "not run"} & set(cells), block


def test_the_manuals_tables_are_those_of_the_committed_results(tmp_path):
    tables.write(tmp_path)
    docs = EXPERIMENTS.parent / "docs"
    assert (tmp_path / "tables.md").read_text("utf-8") == (docs / "tables.md").read_text("utf-8")
    assert [plot.name for plot in (tmp_path / "images").iterdir() if plot.stat().st_size] != []


def test_no_table_has_a_blank_cell():
    assert_dense(tables.page())


def test_every_section_ends_with_what_was_not_run_and_its_command():
    for text in tables.page().split("\n## ")[1:]:
        last = text.strip().splitlines()[-1]
        assert re.fullmatch(r"(Not run|Nothing is left).*`(pltd sweep|python -m) .*\.", last)


@pytest.mark.parametrize("recipe", [each.recipe for each in COMPARISONS])
def test_every_measured_row_is_shown(recipe):
    ours = section(recipe).partition("<details>")[0]
    assert all(f"| {decibels([row])} |" in ours for row in measured(recipe) if row["seed"] == "0")


def test_every_flag_file_has_a_table():
    recipes = {path.stem for path in EXPERIMENTS.glob("*.flags")}
    assert recipes <= {"trust", *(each.recipe for each in COMPARISONS)}


def test_the_colour_table_is_complete():
    done = {(variant(row), case(row)) for row in measured("colour") if row["psnr"]}
    for name in ("fast", "best", "linear", "gaussian"):
        assert {(name, each) for each in cases_of("colour")} <= done


def test_the_sentence_follows_the_rows():
    wanted = [(name, where) for name in "ab" for where in "xy"]
    assert [not_run(wanted, wanted[:count], "go") for count in (0, 1, 4)] == [
        "Not run: all 4 jobs on x and y; `go` runs them.",
        "Not run: b; a on y (`go` runs the whole recipe).",
        "Nothing is left to run, and `go` repeats it.",
    ]


def test_a_method_has_a_column_only_if_it_ran_on_every_case(save):
    scores = [("tnn", 0.1, 10), ("tnn", 0.15, 20), ("tnn", 0.2, 60), ("dtr", 0.1, "")]
    columns = "method", "sampling_rate", "psnr"
    save("mri", [{"image": "mri", **dict(zip(columns, each, strict=True))} for each in scores])
    text = section("mri")
    assert "| mri at 20 % | 60.00 |\n| mean | 30.00 |" in text
    assert "| mri at 10 % | `dtr` | 5 | diverged |" in text
    assert "`dtr` on mri at 15 % and mri at 20 %" in text
    assert "`tnn`" not in text.splitlines()[-1]


def test_a_row_stands_beside_its_own_methods_published_figure(save):
    save("multispectral", [{}, {"method": "tnn"}])
    text = section("multispectral")
    assert "| `paper` | 5 | 30.00 | 39.15 (PLTD) |" in text
    assert "| `tnn` | 5 | 30.00 | 29.49 (TNN) |" in text


def test_the_transforms_stand_beside_their_published_sizes(save):
    save("transforms", [{}, {"settings": "transform=per_pixel widths=96"}, {"method": "hlrtf"}])
    text = section("transforms")
    assert "| `paper transform=conv widths=192x96` | 5 | 30.00 | 39.15 (PLTD) | 0.250 |" in text
    assert "| 32.46 (PLTD per pixel) | 0.250 | 0.171 |" in text
    assert "| `hlrtf` | 5 | 30.00 | 30.08 (HLRTF) | 0.250 | 3.165 |" in text


@pytest.mark.parametrize(
    ("recipe", "setting", "usual", "changed"),
    [
        ("dtr_generators", "generator=vnet", "U-Net", "V-Net"),
        ("dtr_levels", "levels=1", "L = 2", "L = 1"),
        ("dtr_layers", "layers=0", "K = 2", "no transform"),
        ("dtr_channels", "latent_channels=8", "n3", "n3 / 4"),
    ],
)
def test_a_crop_is_labelled_and_compared_by_order(save, recipe, setting, usual, changed):
    better = {"settings": f"{setting} width=16", "psnr": "31"}
    save(recipe, [CROP | {"settings": "width=16"}, CROP | better])
    text = section(recipe)
    assert "On pavia_48x48x32 at 10 %, with `width=16`:" in text
    assert re.search(rf"31.00 \| [\d.]+ \({changed}\) .* 1 \| 2 \|", text)
    assert re.search(rf"30.00 \| 45.87 \({usual}\) .* 2 \| 1 \|", text)


def test_a_backbones_lead_is_paired_by_case(save):
    scores = {"random tokens": (10, 20), "small": (11, 23)}
    save(
        "backbones",
        [
            {"change": change, "image": image, "fit_psnr": score, "psnr": score + 1}
            for change, pair in scores.items()
            for image, score in zip("ab", pair, strict=True)
        ],
    )
    text = "\n\n".join(studies.backbones())
    assert_dense(text)
    assert "| small | 2 | 17.00 / 18.00 | +2.00 ± 1.00 | +2.00 ± 1.00 |" in text


def test_the_paper_study_has_a_line_a_row_or_says_that_it_was_not_run(save):
    save("paper_study", [{"change": "slower", "peak_psnr": "31", "peak_step": "3"}])
    assert "| slower | balloons at 2 % | 5 | 31.00 | 3 | 30.00 |" in "".join(studies.paper_study())
    save("paper_study", [])
    _, _, sentence = studies.paper_study()
    assert sentence.startswith("Not run: all of this")
