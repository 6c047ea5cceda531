"""The examples run as they are, and show what they say."""

import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_many_problems(backbone, warm_exports, lighten):
    lighten(backbone=backbone)
    psnr = runpy.run_path(f"{EXAMPLES}/many_problems.py")["psnr"]
    assert (np.diff(psnr, axis=0) > 0).all(), "more samples help"
    assert psnr[2, 1] > max(20, psnr[2, 0] + 1)


def test_own_optimizer(tmp_path, monkeypatch, lighten):
    lighten(widths=(8,), patch_rounds=0)
    monkeypatch.chdir(tmp_path)
    first, second, idle = runpy.run_path(f"{EXAMPLES}/own_optimizer.py", run_name="mine")["rows"]
    assert {first["optimizer"], second["optimizer"]} == {"adam", "mine:signed"}
    assert second["fit_psnr"] > idle["fit_psnr"] + 4


def test_own_operator():
    names = runpy.run_path(f"{EXAMPLES}/own_operator.py")
    assert names["enlarged"] > max(22, names["repeated"] + 1)
    np.testing.assert_allclose(
        names["halve"](names["solution"].estimate), names["small"], atol=0.03
    )


def test_every_example_is_run_here():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.py")} <= set(globals())
