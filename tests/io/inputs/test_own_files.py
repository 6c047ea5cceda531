"""A restore deletes or replaces its own outputs, and no other file."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from PIL import Image

from pltd_jax import restore_file
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Raster

SUFFIXES = (".tif", ".png", ".npy", ".hdr", ".nc", ".zarr", "")
NEIGHBOURS = (".tab", ".sta", ".aux", ".prj", ".wld", ".tfw", ".img", ".txt", ".filled.tif")
WORLD_FILE = "10\n0\n0\n-10\n300000\n5000000\n"


def files():
    """Each file's content and each link's target, by where it really is."""
    paths = (Path(top, name) for top, dirs, rest in os.walk(Path.cwd()) for name in dirs + rest)
    return {
        path: path.readlink() if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def save(name, image):
    formats.write(Path(name), image, Raster(image))
    return name


@pytest.fixture
def source(fill, plane, hole):
    return save("in.tif", np.where(hole, np.nan, plane))


@pytest.mark.parametrize("seed", range(60))
def test_a_run_changes_only_its_declared_outputs(fill, plane, hole, seed):
    pick = random.Random(seed).choice
    Path("top/sub").mkdir(parents=True)
    Path("link").symlink_to("top/sub")
    routes = ["", "top/", "top/sub/", "link/", "link/../", "top/sub/../../"]
    image = np.dstack([plane] * 3).astype("u1")
    source = save(f"{pick(routes)}a{pick(SUFFIXES)}", image)
    mask = save(f"{pick(routes)}m{pick(['.png', '.npy', '.zarr'])}", hole.astype("u1"))
    inputs = files()
    fresh = f"{pick([*routes, 'new/', 'new/../'])}{pick('aabm')}{pick(SUFFIXES)}"
    risky = [source, f"new/../{mask}", f"{source}/b.tif", f"{mask}/b", "top", "link"]
    output = Path(pick([fresh, fresh, pick(risky)]))
    place = Path(os.path.realpath(output.parent), output.name)
    if place.parent.is_dir():
        if not os.path.lexists(place) and (target := pick([None, None, source, mask])):
            is_hard = Path(target).is_file() and pick([False, True])
            (place.hardlink_to if is_hard else place.symlink_to)(Path(target).resolve())
        for neighbour in (place.with_suffix(pick(NEIGHBOURS)) for _ in range(3)):
            if not neighbour.exists():
                neighbour.write_text("station\tdepth\n")
    before, layers = files(), {"filled": pick([False, True]), "preview": pick([False, True])}
    try:
        written = fill(source, output, missing=mask, **layers)
    except InputError:
        assert files() == before
        return
    declared = [
        path.resolve() for path in (written.output, written.filled, written.preview) if path
    ]
    new_pairs = {path.with_suffix(".img") for path in declared if path.suffix == ".hdr"} - {*before}
    after = files()
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    assert changed
    assert not changed & inputs.keys()
    assert all({path, *path.parents} & {*declared, *new_pairs} for path in changed)


@pytest.mark.parametrize("output", ["in.tif", "new/../in.tif", "soft.tif", "hard.tif", "dates.tif"])
def test_no_name_of_an_input_is_an_output(fill, plane, output):
    save("in.tif", np.dstack([plane] * 2).astype("f4"))
    Path("soft.tif").symlink_to("in.tif")
    Path("hard.tif").hardlink_to("in.tif")
    Path("dates.tif").write_text("2020-01-01\n2020-01-05\n")
    before = files()
    with pytest.raises(InputError, match="is an input"):
        fill("in.tif", output, times="dates.tif")
    assert files() == before


@pytest.mark.parametrize("option", ["missing", "outside", "reference"])
@pytest.mark.parametrize(
    ("output", "cause"), [("all.zarr", "holds the input"), ("all.zarr/part/b.tif", "lies inside")]
)
def test_an_output_neither_holds_an_input_nor_lies_in_one(
    fill, source, hole, option, output, cause
):
    part = xr.Dataset({"cloud": (("y", "x"), hole.astype("u1"))})
    part.to_zarr("all.zarr", group="part", consolidated=False)
    before = files()
    with pytest.raises(InputError, match=cause):
        fill(source, output, **{option: "all.zarr/part"})
    assert files() == before


def test_a_store_with_more_than_arrays_is_not_replaced(fill, source):
    fill(source, "b.zarr")
    Path("b.zarr/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"would delete b\.zarr/notes\.txt"):
        fill(source, "b.zarr")


def test_namesakes_that_are_no_sidecars_stay(fill, source):
    tables = [Path(f"b{suffix}") for suffix in (".tab", ".sta", ".aux", ".wld")]
    for table in tables:
        table.write_text("station\tdepth\n")
    fill(source, "b.tif")
    fill(source, "b.tif")
    assert all(table.exists() for table in tables)


def test_a_world_file_of_no_older_output_is_neither_deleted_nor_adopted(fill, source):
    Path("b.tfw").write_text(WORLD_FILE)
    with pytest.raises(InputError, match=r"b\.tfw would be taken to describe it"):
        fill(source, "b.tif")
    assert Path("b.tfw").exists()


def test_a_deleted_outputs_sidecar_goes_only_if_it_is_one(fill, source):
    (sidecar := Path("b.tif.aux.xml")).write_text("my notes")
    with pytest.raises(InputError, match=r"b\.tif\.aux\.xml"):
        fill(source, "b.tif")
    sidecar.write_text("<PAMDataset/>")
    fill(source, "b.tif")
    assert not sidecar.exists()


@pytest.mark.parametrize("output", ["b.tif", "b.hdr", "b.nc", "b.zarr", "b"])
def test_layers_go_with_their_output(fill, plane, hole, output):
    source = save("a", np.where(hole, np.nan, plane))
    fill(source, output)
    plain = files().keys()
    fill(source, output, filled=True, preview=True)
    assert files().keys() > plain
    fill(source, output)
    assert files().keys() == plain


def test_a_layer_that_is_not_ours_stays_and_is_named(fill, source):
    shutil.copyfile(source, "b.filled.tif")
    with pytest.warns(UserWarning, match=r"b\.filled\.tif does not describe"):
        restore_file(source, "b.tif", method="linear")
    assert Path("b.filled.tif").exists()


def test_a_layer_that_is_read_stays(fill, source):
    layer = fill(source, "b.tif", filled=True).filled
    fill(source, "b.tif", missing=layer)
    assert layer.exists()


def test_the_next_run_clears_the_drafts_of_a_killed_one(fill, source):
    stagings = {name: formats.Staging() for name in ("b.png", "other.png")}  # never left
    for name, staging in stagings.items():
        with staging.draft(Path(name)) as draft:
            Image.new("L", (1, 1)).save(draft)
    fill(save("a.png", np.ones((5, 5), "u1")), "b.png")
    assert [path.name for path in Path().glob(".draft-*/new/*")] == ["other.png"]
    for staging in stagings.values():
        staging.__exit__(KeyboardInterrupt)
