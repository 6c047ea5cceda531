"""What lies outside a scene is known, or asked for."""

from pathlib import Path

import numpy as np
import pytest

from pltd_jax import InputError
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.restoring.options import Options

pytestmark = pytest.mark.usefixtures("fill")

ROWS, COLUMNS = np.mgrid[:64, :64]
ROUND = np.hypot(ROWS - 32, COLUMNS - 32) >= 30
BAY = (COLUMNS > 28) & (abs(ROWS - 32) < 12) & ~ROUND
HOLE = (abs(ROWS - 22) < 3) & (abs(COLUMNS - 14) < 3)
CORNER = np.hypot(ROWS, COLUMNS) < 22


@pytest.fixture
def gaps(geotiff):
    def found(empty, **options):
        geotiff("a.tif", np.where(empty, np.nan, 1).astype("f4"))
        return open_scene([Path("a.tif")], Options(**options)).scene.patch(np.s_[:, :]).gaps

    return found


def test_a_named_gap_is_always_filled(gaps, geotiff):
    geotiff("m.tif", CORNER.astype("u1"))
    geotiff("clear.tif", (~CORNER).astype("u1"))
    geotiff("scl.tif", np.where(CORNER, 9, 4).astype("u1"))
    for named in {"missing": "m.tif"}, {"observed": "clear.tif"}, {"qa": "scl.tif"}:
        assert np.array_equal(gaps(CORNER, **named), CORNER)
    assert np.array_equal(gaps(ROUND, missing="m.tif"), CORNER)


@pytest.mark.parametrize("lines", [COLUMNS < 8, ROWS > 40])
def test_dead_lines_along_one_edge_are_gaps(gaps, lines):
    assert np.array_equal(gaps(lines), lines)


@pytest.mark.parametrize("empty", [ROUND | BAY, CORNER, ROWS > 20])
def test_what_may_be_a_cloud_or_a_boundary_is_asked_for(gaps, empty):
    with pytest.raises(InputError, match="--collar=concave"):
        gaps(empty)
    assert np.array_equal(gaps(empty | HOLE, collar="fill"), empty | HOLE)
    assert not gaps(empty, collar="concave").any()


def test_a_scene_without_a_collar_has_no_outside(gaps):
    assert np.array_equal(gaps(HOLE), HOLE)
    assert open_scene([Path("a.tif")], Options()).scene.outside is None


def test_a_concave_footprint(gaps, geotiff):
    empty = ROUND | BAY | HOLE
    assert np.array_equal(gaps(empty, collar="concave"), HOLE)
    assert gaps(empty, collar="keep")[32, 40]
    series = gaps(np.dstack([empty, ROUND | BAY]), times="0,1")
    assert np.array_equal(series.any(axis=2), HOLE)
    geotiff("scl.tif", np.select([HOLE, empty], [9, 0], 4).astype("u1"))
    assert np.array_equal(gaps(empty, qa="scl.tif"), HOLE)
