"""The manual's commands and code run as printed: on small files, a tiny backbone and few steps."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
from PIL import Image

from experiments.series_picture import farmland
from pltd_jax import draw_mask

pytestmark = pytest.mark.usefixtures("warm_exports")

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "WORKSPACE.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
# These install, set the environment, or need outside data, other machines or a quiet quarter hour.
NOT_RUN = re.compile(r"^(make|pip|export) |DATA|dask |--scheduler|--coordinator|experiments\.speed")


@pytest.fixture(scope="module")
def files(photo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    observed = draw_mask("stripes", photo.shape, 0.8)
    for name in ("photo", "original", "a", "b"):
        Image.fromarray(photo).save(folder / f"{name}.png")
    Image.fromarray(~observed[..., 0]).save(folder / "scratches.png")
    scene = np.where(observed, photo, np.nan).astype(np.float32)
    tifffile.imwrite(folder / "scene.tif", scene, photometric="rgb")
    seven = np.dstack([scene, scene, scene[..., 0]])
    tifffile.imwrite(folder / "landsat.tif", seven, photometric="minisblack", planarconfig="contig")
    (folder / "scans").mkdir()
    for name in ("one", "two"):
        nibabel.save(nibabel.Nifti1Image(photo, np.eye(4)), folder / f"scans/{name}.nii.gz")
    np.save(folder / "sampled.npy", observed)
    write_cloudy_series(folder)
    return folder


def write_cloudy_series(folder):
    """The same three dates as a folder of GeoTIFFs and as NetCDF."""
    dates = np.array(["2021-03-14", "2021-03-19", "2021-04-08"], "datetime64[D]")
    truth, clear = (part[..., :3].T for part in farmland(24))
    bands = np.where(clear[:, None], 10_000 * truth, 9000).astype(np.uint16)
    scl = np.where(clear, 4, 9).astype(np.uint16)
    layers = {"reflectance": (("time", "band", "y", "x"), bands), "scl": (("time", "y", "x"), scl)}
    xarray.Dataset(layers, {"time": dates}).to_netcdf(folder / "cube.nc")
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 500, 0, -10, 900)}
    (folder / "stack").mkdir()
    for date, image in zip(dates, np.concatenate([bands, scl[:, None]], axis=1), strict=True):
        path = folder / f"stack/{date}.tif"
        with rasterio.open(path, "w", "GTiff", 24, 24, 4, dtype="uint16", **place) as file:
            file.write(image)


@pytest.fixture
def small(files, photo, backbone, monkeypatch, lighten):
    monkeypatch.chdir(files)
    monkeypatch.syspath_prepend(files)
    monkeypatch.setattr("skimage.data.astronaut", lambda: photo.repeat(2, 0).repeat(2, 1))
    lighten(backbone=backbone, steps=3, patch_rounds=0)
    for name, value in {"NEIGHBOURS": 32, "BATCH": 2, "STEPS": 2}.items():
        monkeypatch.setattr(f"pltd_jax.methods.kriging.local.{name}", value)


def words_of(command):
    """As a shell would pass them on."""
    for word in shlex.split(command, comments=True):
        yield from map(str, Path().glob(word)) if "*" in word else [word]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_pages_commands_and_code_run(page, small, pltd):
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if named := re.match(r"# (\w+\.py)\n", text):
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for command in text.replace("\\\n", " ").splitlines():
                if not NOT_RUN.search(command):
                    program, *arguments = words_of(command)
                    assert program == "pltd"
                    done = pltd(*arguments)
                    assert done.returncode == 0, f"{command}\n{done.stderr}"


def test_the_feature_stage_runs_alone_as_printed(files, backbone):
    [command] = re.findall(
        r"`python (-m feature_export .*)`", (ROOT / "docs/backbones.md").read_text()
    )
    (files / "guide.png").write_bytes((files / "a.png").read_bytes())
    arguments = command.replace("dinov2-small", backbone).split()
    assert subprocess.run([sys.executable, *arguments], cwd=files).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
