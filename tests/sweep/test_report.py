"""The report's claims."""

import csv
import re

import flax.linen as nn
import numpy as np
import pytest

from pltd_jax import Grid, InputError, run_sweep
from pltd_jax.sweep import latex
from pltd_jax.sweep.comparison import standings
from pltd_jax.sweep.folder import WorkFolder
from pltd_jax.sweep.plan import SweepPlan
from pltd_jax.sweep.records import COLUMNS


def rows_of(scores, **columns):
    """By method and rate, and then by image and seed."""
    blank = dict.fromkeys(COLUMNS) | {"pattern": "random", "sampling_rate": 0.1, **columns}
    return [
        blank
        | {"method": method, "learning_rate": rate, "image": image, "seed": seed, "psnr": psnr}
        | {"status": "ok" if psnr else "diverged"}
        for (method, rate), by_case in scores.items()
        for (image, seed), psnr in by_case.items()
    ]


def by_seed(*scores):
    return {("a", seed): score for seed, score in enumerate(scores)}


def test_differences_are_paired_by_case_and_seed():
    scores = {("hard", None): by_seed(10, 20, 30), ("near", None): by_seed(9.5, 19.7, 29.9)}
    scores |= {("easy", None): {("a", 2): 29}, ("wild", None): by_seed(15, None)}
    assert [(each.name, *each.gain) for each in standings(rows_of(scores), "psnr")] == [
        ("hard", 0, 0, 3),
        ("near", pytest.approx(-0.3), pytest.approx(4.3027 * 0.2 / 3**0.5, rel=1e-4), 3),
        ("easy", -1, None, 1),
        ("wild", 5, None, 1),
    ]


def test_an_image_and_seed_count_once_however_often_they_are_damaged():
    cases = [(image, seed) for image in "ab" for seed in (0, 1)]
    scores = {("base", None): dict.fromkeys(cases, 20)}
    scores["new", None] = dict(zip(cases, (21, 21, 23, 23), strict=True))
    rows = rows_of(scores) + rows_of(scores, sampling_rate=0.2)
    new, _ = standings(rows, "psnr", {"method": "base"})
    assert new.gain == pytest.approx((2, 3.1824 / 3**0.5, 4), rel=1e-4)
    assert new.gain_by_image == pytest.approx((2, 12.706, 2), rel=1e-4)
    assert (new.gain.verdict, new.gain_by_image.verdict) == ("better", "unclear")


def test_each_stands_at_its_best_rate_unless_the_baseline_names_one():
    levels = {"inner": (20, 22, 21), "rising": (20, 21, 25), "falling": (19, 18, 17)}
    scores = {
        (name, rate): by_seed(level, level + 1)
        for name, each in levels.items()
        for rate, level in zip((0.01, 0.1, 1), each, strict=True)
    }
    scores["inner", 0.5] = {("a", 1): 22.9}  # only the easy seed
    found = standings(rows_of(scores), "psnr", {"method": "inner"})
    assert [(each.name, each.rate, each.edge, each.gain.mean) for each in found] == [
        ("rising", 1, "highest", 3),
        ("inner", 0.1, "", 0),
        ("falling", 0.01, "lowest", -3),
    ]
    found = standings(rows_of(scores), "psnr", {"method": "inner", "learning_rate": "1e-2"})
    assert [each.gain.mean for each in found] == [5, 2, 0, -1]


def test_names_stay_text_in_latex():
    scores = {("[a]_%&\\input{x}$#~\n", 0.1): by_seed(20, 22), ("base", None): by_seed(19, 20)}
    lines = latex.tables({"All": standings(rows_of(scores), "psnr", {"method": "base"})})
    assert (
        r"{[}a]\_\%\&\textbackslash{}input\{x\}\$\#\textasciitilde{}  & 0.1$^\dagger$ & 21.00 & "
        r"$+1.50$ & $[-4.85, +7.85]$ & 2 \\"
    ) in lines.splitlines()


class Level(nn.Module):
    @nn.compact
    def __call__(self, problem):
        return np.ones(problem.shape) * self.param("level", nn.initializers.zeros, (3,))


def test_a_twin_ties_with_the_baseline_and_an_idle_optimizer_loses(pltd, photo, tmp_path):
    np.save(tmp_path / "a.npy", photo)
    flags = f"--images={tmp_path}/a.npy", "--sampling_rates=0.3", "--seeds=0,1,2", "--steps=60"
    flags += f"--methods={__name__}:Level", "--optimizers=optax.adam,optax:set_to_zero"
    done = pltd("sweep", *flags, "--baseline=optimizer=adam", f"--workdir={tmp_path}/work")
    assert "9 jobs, of which 0 diverged" in done.stderr, "the baseline joins the grid"

    def intervals():
        table = (tmp_path / "work/table.tex").read_text().partition("bottomrule")[0]
        found = re.findall(r"Level, (\S+) &.*\[(.*), (.*)\]", table)
        return {name: (float(low), float(high)) for name, low, high in found}

    twin, idle = intervals()["optax.adam"], intervals()[r"optax:set\_to\_zero"]
    assert twin == (0, 0)
    assert idle[0] < idle[1] < -3
    page = (tmp_path / "work/report.html").read_text()
    assert f"[{idle[0]:+.2f}, {idle[1]:+.2f}]" in page
    assert "the only rate tried" in page

    folder = WorkFolder(tmp_path / "work")
    adam = folder.rows()[0]
    wrapping = [adam[name] for name in ("schedule", "clip", "beta2", "optimizer_arguments")]
    assert wrapping == ["constant", None, 0.999, "b1=0.9 eps=1e-08 eps_root=0.0 nesterov=false"]
    lines = csv.DictReader((folder.path / "curves.csv").read_text().splitlines())
    curve = [line for line in lines if line["job"] == adam["job"]]
    assert [(p["step"], p["evaluations"]) for p in curve] == [
        (n, n) for n in ("0", "20", "40", "60")
    ]
    seen = np.ma.masked_array(photo.astype(float), ~folder.arrays(adam["job"])["observed"])
    low = seen.min(axis=(0, 1))
    values = (seen - low) / (seen - low).max()
    slope = 2 * np.linalg.norm(values.sum(axis=(0, 1))) / values.count()
    first = [float(curve[0][name]) for name in ("seconds", "objective", "gradient_norm")]
    assert first == pytest.approx([0, (values**2).mean(), slope], rel=1e-4)
    assert float(curve[-1]["psnr"]) == pytest.approx(adam["fit_psnr"])

    assert pltd("report", folder.path, "--baseline=optimizer=optax:set_to_zero").returncode == 0
    assert intervals()["adam"] == (-idle[1], -idle[0])
    done = pltd("report", folder.path, "--baseline=optimizer=lion")
    assert (done.returncode, done.stderr) == (2, "pltd: no finished row has optimizer=lion.\n")


@pytest.mark.parametrize(
    ("baseline", "added"), [({"method": "linear"}, 1), ({"rank": 3}, 1), ({"rank": "8"}, 0)]
)
def test_a_baseline_that_the_grid_lacks_is_added(baseline, added, photo):
    grid = Grid(
        images={"a": photo}, sampling_rates=[0.3], settings={"rank": [4, 8]}, baseline=baseline
    )
    assert len(SweepPlan(grid).jobs) == 2 + added


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [("adam", "FIELD=VALUE"), ("optimizer=adam", "no method of the grid"), ("method=tn", "'tnn'")],
)
def test_a_wrong_baseline_is_refused_first(baseline, cause, pltd, photo, tmp_path):
    np.save(tmp_path / "a.npy", photo)
    flags = f"--images={tmp_path}/a.npy", "--sampling_rates=0.3", "--methods=linear"
    done = pltd("sweep", *flags, f"--baseline={baseline}", f"--workdir={tmp_path}/work")
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert not (tmp_path / "work").exists()


def test_a_users_table_in_an_earlier_folder_is_not_replaced(photo, tmp_path):
    (tmp_path / "sweep.json").write_text('{"format": 2, "settings": {}, "images": {}}')
    (tmp_path / "table.tex").write_text("mine")
    with pytest.raises(InputError, match=r"table\.tex is no sweep's"):
        run_sweep(Grid(images={"a": photo}, sampling_rates=[0.3], methods=["linear"]), tmp_path)
    assert (tmp_path / "table.tex").read_text() == "mine"
