"""Outputs under a full disk, beside older files, and under two restores at once."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.claims import claimed
from pltd_jax.io.formats.raster import Raster

WORLD_FILE = "10\n0\n0\n-10\n300000\n5000000\n"
SIDECARS = {".RPB": "lineOffset = 5;", ".sta": "BENJ"}


def contents():
    return {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def source(fill, plane, hole):
    np.save("a.npy", np.where(hole, np.nan, plane))
    return "a.npy"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_no_format_leaves_anything_when_the_disk_fills(tmp_path):
    script = Path(__file__).with_name("full_disk.py")
    done = subprocess.run(
        [sys.executable, script, "2"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("output", ["b.tif", "b.hdr", "b.zarr", "b"])
@pytest.mark.parametrize(("owner", "step"), [(formats, "write_draft"), (Path, "replace")])
def test_a_late_failure_leaves_all_older_outputs(fill, source, monkeypatch, output, owner, step):
    fill(source, output, filled=True, preview=True)
    Path(f"{output}.aux.xml").write_text("<PAMDataset/>")
    np.save(source, np.ones((5, 5)))
    before, real, failed = contents(), getattr(owner, step), []

    def failing(first, target, *rest):
        is_final = not any(part.startswith(".") for part in target.parts)
        if is_final and target.parts[0] == output and not failed:
            failed.append(target)
            raise OSError(28, "No space left on device")
        return real(first, target, *rest)

    monkeypatch.setattr(owner, step, failing)
    with pytest.raises(OSError, match="No space left"):
        fill(source, output, filled=True, preview=True)
    assert contents() == before


@pytest.mark.parametrize(
    ("output", "stale"),
    [
        ("b.tif", ["b.tfw", "b.tif.aux.xml", "b.tif.ovr", "b.RPB"]),
        ("b.png", ["b.pgw", "b.wld", "b.png.aux.xml"]),
        ("b.hdr", ["b.img.aux.xml", "b.sta"]),
        ("b.nc", ["b.nc.aux.xml"]),
        ("b", ["b/band_1.pgw"]),
    ],
)
def test_no_stale_sidecar_describes_a_new_file(fill, plane, output, stale):
    formats.write(source := Path("a"), image := plane.astype("u1"), Raster(image))
    fill(source, output)
    before = contents().keys()
    for name in stale:
        Path(name).write_text(SIDECARS.get(Path(name).suffix, WORLD_FILE))
    fill(source, output)
    assert contents().keys() == before


def test_a_sidecar_that_another_file_needs_stays(fill, source):
    fill(source, "b.tif")
    for name in ("b.jpg", "b.wld", "b.tfw"):
        Path(name).write_text(WORLD_FILE)
    fill(source, "b.tif")
    assert (Path("b.wld").exists(), Path("b.tfw").exists()) == (True, False)


@pytest.mark.parametrize(("first", "second"), [("b.tif", "b.tif"), ("new/b.hdr", "new/b.img")])
def test_a_second_restore_to_one_output_is_refused(pltd, fill, source, first, second):
    with claimed(Path(first)):
        with pytest.raises(InputError, match="another restore"):
            fill(source, second)
        run = pltd("restore", source, f"--output={second}", "--method=linear")
        assert (run.returncode, "another restore" in run.stderr) == (2, True)
    assert list(contents()) == [Path(source)]
    assert fill(source, second).status == "ok"


def test_a_rerun_replaces_a_zarr_store(fill, source, plane):
    fill(source, "b.zarr", filled=True)
    np.save(source, plane + 1)
    assert fill(source, "b.zarr", filled=True).output == Path("b.zarr")
    assert np.array_equal(xr.open_zarr("b.zarr").image, plane + 1)
