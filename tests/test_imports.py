"""Which way imports point."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported_by(package):
    files = list((ROOT / package).rglob("*.py"))
    assert files
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("pltd_jax", ("torch", "transformers", "feature_export.extract", "pickle")),
        ("feature_export", ("jax.", "flax", "pltd_jax", "pickle")),
        ("pltd_jax/fitting", tuple(f"pltd_jax.{up}" for up in ("methods", "scenes", "sweep"))),
        ("pltd_jax/methods", tuple(f"pltd_jax.{up}" for up in ("scenes", "sweep", "formats"))),
        ("pltd_jax/formats", tuple(f"pltd_jax.{up}" for up in ("methods", "scenes", "sweep"))),
    ],
)
def test_a_layer_never_imports_those_above_it(package, forbidden):
    assert [name for name in imported_by(package) if f"{name}.".startswith(forbidden)] == []


@pytest.mark.parametrize(
    "arguments", [["--help"], ["restore", "--help"], ["sweep", "--metod=x"], ["demo", "--help"]]
)
def test_help_and_bad_flags_load_nothing_slow(arguments):
    script = f"import sys, pltd_jax.cli as cli; cli.main({arguments}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split("\n")[-2]
    assert "pltd_jax.cli" in loaded.split()
    assert not {"jax", "torch", "scipy", "rasterio", "matplotlib"} & set(loaded.split())
