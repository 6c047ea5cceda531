"""The manual's commands and code run as printed: on small files, a tiny backbone and few steps."""

import importlib
import inspect
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import pltd_jax
from experiments.series_picture import farmland
from pltd_jax.cli import COMMANDS

pytestmark = pytest.mark.usefixtures(
    "warm_exports", "near_patches", "blur_for_patches", "idle_blocks"
)

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "WORKSPACE.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)
MAKE_SAMPLES = "python -m examples.samples"
# The papers' data, which the benchmarks need too, and the other programs that are run on it.
NEEDS_DATA = re.compile(r"\bDATA\b|experiments\.speed|^pip install ")


def text_of(name):
    return (ROOT / name).read_text("utf-8")


def flags_of(command):
    flags = importlib.import_module(f"pltd_jax.cli.{command}").FLAGS
    return {f"no{name}" if default is True else name for _, name, default, _ in flags}


@pytest.fixture
def small(photo, backbone, tmp_path, monkeypatch, lighten):
    """An empty folder stands for the clone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skimage.data.astronaut", lambda: photo.repeat(2, 0).repeat(2, 1))
    monkeypatch.setattr("experiments.series_picture.farmland", lambda side: farmland(24))
    lighten(backbone=backbone, steps=3, patch_rounds=0)
    monkeypatch.setattr("pltd_jax.validation.hiding.CLOUD_FOLDS", 1)
    monkeypatch.setattr("pltd_jax.validation.hiding.DATE_FOLDS", 2)


def words_of(command):
    """As a shell would pass them on."""
    for word in shlex.split(command, comments=True):
        yield from sorted(map(str, Path().glob(word))) or [word] if "*" in word else [word]


@pytest.fixture
def shell(small, pltd, monkeypatch):
    """Runs one line, in this process so that it is kept small."""

    def run(command):
        match list(words_of(command)):
            case ["pltd" | ".venv/bin/pltd", *arguments]:
                done = pltd(*arguments)
                assert done.returncode == 0, f"{command}\n{done.stderr}"
            case ["python", "-m", "examples.samples" as module]:
                runpy.run_module(module, run_name="__main__")
            case ["cd", folder]:
                monkeypatch.chdir(folder)
                monkeypatch.syspath_prepend(Path.cwd())
            case ["make", target]:
                dry = ["make", "-n", "--no-print-directory", "--old-file=.venv/installed", target]
                lines = subprocess.check_output(dry, cwd=ROOT, text=True).splitlines()
                if target != "test":  # which is running
                    for line in lines:
                        run(line)
            case ["export", *_]:
                subprocess.run(["sh", "-ec", command], check=True)
            case words:
                assert words in ([], ["source", ".venv/bin/activate"]), f"cannot run: {command}"

    return run


def check_flags(command):
    """Of a command that cannot run here."""
    if called := re.match(r"pltd (\w+) ", command):
        assert set(re.findall(r" --(\w+)", command)) <= {"flagfile", *flags_of(called[1])}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_a_pages_commands_and_code_run(page, shell):
    if MAKE_SAMPLES not in text_of(page):  # a page of the reference starts where the README ends
        shell(MAKE_SAMPLES)
        shell("cd runs/samples")
    names = {}
    for language, text in BLOCK.findall(text_of(page)):
        assert language in ("sh", "python", "text"), f"say what this block is:\n{text}"
        if named := re.match(r"# (\w+\.py)\n", text):
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            for command in text.replace("\\\n", " ").splitlines():
                cannot_run = text.startswith("# Needs ") or NEEDS_DATA.search(command)
                (check_flags if cannot_run else shell)(command)


def test_the_feature_stage_runs_alone_as_printed(photo, tiny_backbones, tmp_path):
    [command] = re.findall(r"`python (-m feature_export .*)`", text_of("docs/model.md"))
    arguments = command.replace("dinov2-small", str(tiny_backbones / "dinov2")).split()
    Image.fromarray(photo).save(tmp_path / arguments[2])
    assert subprocess.run([sys.executable, *arguments], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_lists_a_commands_flags_and_no_others(command, pltd):
    sections = dict(
        re.findall(r"^## ([^\n]*)(.*?)(?=^## |\Z)", text_of("docs/commands.md"), re.M | re.S)
    )
    lenders = {"export": ["pltd restore", "pltd sweep"], "validate": ["pltd restore"]}
    borrowed = lenders.get(command, [])
    text = "".join(sections[title] for title in ("Every command", f"pltd {command}", *borrowed))
    listed = re.findall(r"`--(\w+)", "".join(re.findall(r"^\|[^|]*", text, re.M)))
    offered = re.findall(r"^  --(\w+)", pltd(command, "--help").stdout, re.M)
    assert {name.replace("noprogress", "progress") for name in listed} == {"help", *offered}


@pytest.mark.parametrize(
    ("module", "page"), [("pltd_jax", "python.md"), ("pltd_jax.core", "core.md")]
)
def test_the_reference_names_every_export(module, page):
    for name in importlib.import_module(module).__all__:
        assert re.search(rf"`{name}[`(]", text_of(f"docs/{page}")), name


@pytest.mark.parametrize("name", sorted({*pltd_jax.__all__} - {"core", "solvers", "InputError"}))
def test_the_reference_names_every_argument_and_field(name):
    code = " ".join(re.findall(r"`(.*?)`", BLOCK.sub("", text_of("docs/python.md"))))
    arguments = inspect.signature(getattr(pltd_jax, name)).parameters
    assert not set(arguments) - set(re.findall(r"\w+", code))


def test_the_readme_leads_to_every_page():
    assert not [page.name for page in PAGES[1:] if f"{page.name})" not in text_of("README.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
