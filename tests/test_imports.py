"""Which way imports point."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    "errors",
    "plugins",
    "presets",
    "data",
    "io",
    "ops",
    "core",
    "methods",
    "solvers",
    "recipes",
    "run",
    "restoring",
    "sweep",
    "api",
    "labelled",
    "validation",
    "cli",
]


def imported_by(package):
    files = [*(ROOT / package).rglob("*.py"), *ROOT.glob(f"{package}.py")]
    assert files
    for file in files:
        yield from imports_in(file)


def imports_in(file):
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
        ("pltd_jax/core", ("feature_export", "pathlib", "os.")),
    ],
)
def test_a_package_keeps_clear_of(package, forbidden):
    assert [name for name in imported_by(package) if f"{name}.".startswith(forbidden)] == []


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    own = {
        name.split(".")[1]
        for name in imported_by(f"pltd_jax/{layer}")
        if name.startswith("pltd_jax.")
    }
    assert own <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count, and so do those for types."""
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for package in ("pltd_jax", "feature_export")
        for file in (ROOT / package).rglob("*.py")
    }
    graph = {
        module: {name if name in files else name.rpartition(".")[0] for name in imports_in(file)}
        for module, file in files.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(files)


def test_the_code_and_the_manual_use_the_fields_words():
    own_words = re.compile(r"(?<![a-z])(lesson|judge|parcel|company|wild)s?(?![a-z])", re.I)
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("pltd_jax/**/*.py")]
    assert [file.name for file in files if own_words.search(file.read_text("utf-8"))] == []


def test_every_module_is_in_a_layer():
    assert {path.stem for path in (ROOT / "pltd_jax").glob("[a-z]*")} == {*LAYERS, "py"}


@pytest.mark.parametrize(
    "arguments", [["--help"], ["restore", "--help"], ["sweep", "--metod=x"], ["demo", "--help"]]
)
def test_help_and_bad_flags_load_nothing_slow(arguments):
    script = f"import sys, pltd_jax.cli as cli; cli.main({arguments}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split("\n")[-2]
    assert "pltd_jax.cli" in loaded.split()
    assert not {"jax", "torch", "scipy", "rasterio", "matplotlib", "xarray"} & set(loaded.split())


def test_a_job_is_planned_without_jax():
    """So that JAX can load while the features are exported."""
    script = """if True:
        import sys, numpy, pltd_jax
        for optimizer in None, "adam":
            pltd_jax.restore(numpy.ones((8, 8, 3)), optimizer=optimizer, steps=5)
        assert "jax" not in sys.modules and pltd_jax.core.solve"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
