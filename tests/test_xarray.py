"""A DataArray in, a DataArray out."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from pltd_jax import api, labelled
from pltd_jax.errors import InputError

restore = partial(labelled.restore_xarray, method="linear")
DATES = np.array(["2020-06-01", "2020-06-03", "2020-06-10"], "datetime64[ns]")


@pytest.fixture
def cube():
    values = np.random.default_rng(0).random((3, 2, 6, 7))
    values[1, :, 2, 3] = np.nan
    coords = {"time": DATES, "band": ["r", "g"], "lat": 45 - np.arange(6) / 10, "lon": range(7)}
    return xr.DataArray(values, coords, name="rho", attrs={"units": "1"})


@pytest.fixture
def passed(monkeypatch):
    """What `restore` is given. It fills the gaps with `passed["fill"]`."""
    seen, blank = {"fill": 0.0}, api.restore(np.ones((4, 4)), method="linear")

    def fake(values, observed, **options):
        seen.update(options, observed=observed)
        image = None if seen["fill"] is None else np.ma.filled(values, seen["fill"])
        errors = np.full(values.shape, 0.5, np.float32) if options.get("uncertainty") else None
        return replace(blank, image=image, uncertainty=errors)

    monkeypatch.setattr(api, "restore", fake)
    return seen


def test_any_order_of_axes_gives_the_values_of_restore(cube):
    cube.encoding = {"zlib": True}
    plain = cube.transpose("lat", "lon", "band", "time")
    expected = plain.copy(data=api.restore(plain.values, times=DATES, method="linear").image)
    for dims in (cube.dims, ("lon", "time", "lat", "band")):
        result = restore(cube.transpose(*dims))
        xr.testing.assert_identical(result, expected.transpose(*dims))
        assert result.encoding == {"zlib": True}
    assert cube.isnull().sum() == 2


def test_masks_and_references_are_matched_by_their_coordinates(cube, passed):
    clear = (cube.isel(band=0, drop=True) > 0.2).transpose("lon", "time", "lat")
    land = np.zeros((6, 7), bool)
    land[0, :2] = True
    other = cube.isel(time=1, lat=slice(None, None, -1)).rename(lat="y")
    other["y"] = other.y.astype("float32")
    result = restore(
        cube, clear.sortby("lat"), outside=land, reference=other, uncertainty=True
    ).transpose("lat", "lon", "band", "time")
    plain = cube.transpose(*result.dims).values
    assert np.array_equal(passed["observed"][:, :, 1], plain[:, :, 0] > 0.2)
    assert np.array_equal(passed["reference"][0], plain[..., 1], equal_nan=True)
    assert np.array_equal(passed["times"], DATES)
    assert np.array_equal(result.filled, ~passed["observed"] & ~land[:, :, None, None])
    assert (result.standard_error == 0.5).all()


def test_an_undecoded_fill_value_marks_gaps():
    values = np.tile(np.int16([10, 20, 30, 40]), (4, 1))
    damaged = xr.DataArray(values.copy(), dims=("y", "x"), attrs={"_FillValue": -1})
    damaged[1, 2] = -1
    result = restore(damaged)
    assert (result.dtype, result.values.tolist()) == (np.int16, values.tolist())


@pytest.mark.parametrize(("fill", "saved"), [(9.0, 2.54), (-1.0, 0.0), (0.514, 0.51)])
def test_a_packed_result_can_be_saved(cube, passed, tmp_path, fill, saved):
    cube.encoding = {"dtype": "uint8", "scale_factor": 0.01, "_FillValue": 255}
    passed["fill"] = fill
    result = restore(cube)
    xr.testing.assert_equal(result.where(cube.notnull()), cube)
    result.to_netcdf(tmp_path / "a.nc")
    assert xr.load_dataarray(tmp_path / "a.nc")[1, 0, 2, 3].item() == pytest.approx(saved)


def test_unknown_axes_are_named_and_settled(cube):
    odd = cube.rename(band="thing")
    with pytest.raises(InputError, match=r"'thing'.*dims="):
        restore(odd)
    assert np.array_equal(restore(odd, dims={"band": "thing"}), restore(cube))


def test_bad_input_names_its_cause(cube, passed):
    with pytest.raises(InputError, match="rho has bands along 'band'; restore it alone"):
        restore(cube.to_dataset().assign(other=cube))
    with pytest.raises(InputError, match=r"reference has nothing at lat=45\.0"):
        restore(cube, reference=cube[0].assign_coords(lat=cube.lat + 0.05))
    with pytest.raises(InputError, match="mask has the axis 'run'"):
        restore(cube, cube.notnull().expand_dims(run=2))
    passed["fill"] = None
    with pytest.raises(FloatingPointError, match="diverged"):
        restore(cube)


@pytest.fixture
def wide():
    """Several cells of tiles, with gaps across their seams."""
    values = np.random.default_rng(0).random((2, 100, 150)).cumsum(axis=2).astype(np.float32)
    values[:, 30:90:20, 5:] = values[0, 20:, 62:66] = np.nan
    coords = {"band": ["r", "g"], "y": np.arange(100), "x": np.arange(150)}
    return xr.DataArray(values, coords, name="rho", attrs={"units": "1"})


def watched(array, chunks, reads):
    def read(block):
        reads.append(block.shape)
        return block

    lazy = array.chunk(chunks)
    return lazy.copy(data=lazy.data.map_blocks(read, meta=array.values))


@pytest.mark.parametrize("chunks", [{"y": 37, "x": 90}, {"band": 1}])
def test_a_chunked_array_stays_lazy_and_gets_the_same_values(wide, chunks):
    reads, land, clear = [], wide.x > 140, (wide[0] % 9 > 0.1).drop_vars("band")
    lazy = watched(wide.transpose("x", "band", "y"), chunks, reads)
    result = restore(lazy, watched(clear, 60, reads), outside=land, tile_size=48)
    assert (reads, result.chunks) == ([], lazy.chunks)
    expected = restore(wide, clear, outside=land, tile_size=48)
    xr.testing.assert_identical(result.compute(), expected.transpose(*lazy.dims))
    assert expected.isnull().sum() == wide[..., 141:].isnull().sum() > 0


def test_a_chunked_array_has_one_pilot_and_each_tile_is_done_once(wide, monkeypatch):
    from pltd_jax.labelled import lazy

    def brighter(channels, *_):
        """In place of kriging, which is slow to compile."""
        guide = channels.values[..., channels.own, None]
        mean = np.where(channels.observed, channels.values, guide)
        return SimpleNamespace(mean=mean, variance=np.ones_like(mean), covariances=())

    jobs, perform = [], lazy.perform
    monkeypatch.setattr("pltd_jax.core.kriging.stationary_fill", brighter)
    monkeypatch.setattr("pltd_jax.core.kriging.local.learned", lambda *_: None)
    monkeypatch.setattr("pltd_jax.core.kriging.local.Blocks.of", lambda each, *_: each)
    monkeypatch.setattr(
        "pltd_jax.core.kriging.local.refilled", lambda each, *_: each.values[..., : each.own]
    )
    monkeypatch.setattr(lazy, "perform", lambda some, at: jobs.extend(some) or perform(some, at))
    options = {"method": "kriging", "tile_size": 64, "uncertainty": True}
    other, reads = wide.fillna(3), []
    result = restore(wide.chunk(70), reference=watched(other, 80, reads), **options)
    assert reads == []
    result = result.compute()
    xr.testing.assert_identical(result, restore(wide, reference=other, **options))
    assert [job.role for job in jobs] == ["pilot"] + ["tile"] * 6
    assert np.array_equal(result.standard_error > 0, wide.isnull())


@pytest.mark.parametrize("largest", [1, 9])
def test_a_chunked_series_keeps_within_the_same_packing(cube, largest):
    cube.encoding = {"dtype": "uint8", "scale_factor": 0.01, "_FillValue": 255}
    cube[0, 0, 0, 0] = largest
    xr.testing.assert_identical(restore(cube.chunk(time=1)).compute(), restore(cube))


def test_bad_arguments_beside_a_chunked_array_are_refused_at_once(cube):
    lazy = watched(cube, 3, reads := [])
    for cause, options in {
        "unknown method": {"method": "lineal"},
        "tile size": {"tile_size": 3},
        "2 times for the 3": {"times": [1, 2]},
        "mask has shape": {"observed": np.ones((2, 2))},
        "mask has 42 values": {"observed": np.arange(42).reshape(6, 7)},
        "reference 1 is 5 x 5": {"reference": np.ones((5, 5))},
    }.items():
        with pytest.raises(InputError, match=cause):
            restore(lazy, **options)
    assert reads == []
    with pytest.raises(InputError, match="no entry is observed"):
        restore(lazy * np.nan).compute()
    with pytest.raises(InputError, match="mask has 7 values"):
        restore(lazy, xr.DataArray(np.arange(7), dims="lon").chunk(1)).compute()
