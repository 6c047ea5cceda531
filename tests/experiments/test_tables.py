from experiments.tables import __main__ as tables
from experiments.tables.papers import COMPARISONS, Comparison
from experiments.tables.rows import EXPERIMENTS, case, cases_of, measured, variant


def test_the_manuals_tables_are_those_of_the_committed_results(tmp_path):
    tables.write(tmp_path)
    docs = EXPERIMENTS.parent / "docs"
    assert (tmp_path / "tables.md").read_text("utf-8") == (docs / "tables.md").read_text("utf-8")
    assert [plot.name for plot in (tmp_path / "images").iterdir() if plot.stat().st_size] != []


def test_every_flag_file_has_a_table():
    recipes = {path.stem for path in EXPERIMENTS.glob("*.flags")}
    assert recipes == {"trust", *(each.recipe for each in COMPARISONS)}


def test_the_colour_table_is_complete():
    done = {(variant(row), case(row)) for row in measured("colour") if row["psnr"]}
    for name in ("fast", "best", "linear", "gaussian"):
        assert {(name, each) for each in cases_of("colour")} <= done


def test_a_cell_that_was_not_run_is_empty_and_spoils_the_mean(monkeypatch):
    job = {"image": "mri", "pattern": "random", "seed": "0", "steps": "5", "settings": ""}
    rows = [
        job | {"method": method, "sampling_rate": rate, "psnr": psnr}
        for method, rate, psnr in [
            *(("tnn", "0.1", "10"), ("tnn", "0.15", "20"), ("tnn", "0.2", "60")),
            *(("dtr", "0.1", "7"), ("dtr", "0.15", "")),
        ]
    ]
    monkeypatch.setattr("experiments.tables.papers.measured", lambda recipe: rows)
    _, _, table, *_ = Comparison("mri", "", "", ["tnn", "dtr"]).blocks()
    assert table.splitlines()[2:] == [
        "| mri, random 10 % | 10.00 | 7.00 |",
        "| mri, random 15 % | 20.00 | diverged |",
        "| mri, random 20 % | 60.00 | · |",
        "| mean | 30.00 | · |",
        "| steps | 5 | 5 |",
    ]
