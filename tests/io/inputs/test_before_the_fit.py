"""What cannot be written is found before the fit, and is blamed on its true cause."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import xarray as xr

from pltd_jax.errors import InputError
from pltd_jax.io.formats import netcdf


@pytest.mark.parametrize("failing", ["b.nc", "b.filled.nc"])
def test_a_drivers_refusal_costs_no_fit(fill, plane, hole, monkeypatch, failing):
    def write(path, *rest, real=netcdf.write):
        if path.name == failing:
            raise RuntimeError("NetCDF: Not a valid data type")
        real(path, *rest)

    np.save("a.npy", np.where(hole, np.nan, plane))
    monkeypatch.setattr(netcdf, "write", write)
    monkeypatch.delattr("pltd_jax.api.fitted")
    with pytest.raises(
        InputError, match=rf"^cannot write {failing}: NetCDF: Not a valid data type\.$"
    ):
        fill("a.npy", "b.nc", filled=True)
    assert list(Path().iterdir()) == [Path("a.npy")]


def test_a_jpeg_2000_with_levels_of_its_own_is_written(fill, geotiff):
    ramp = np.add.outer(np.arange(260), np.arange(260)).astype("u2") + 1
    lossless = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": "yes"}
    geotiff("a.jp2", np.where(np.pad([[True]], ((9, 250), (9, 250))), 0, ramp), **lossless)
    with rasterio.open(fill("a.jp2", "b.jp2", nodata=0).output) as dataset:
        assert dataset.overviews(1)
        assert np.array_equal(dataset.read(1), ramp)


def test_netcdf_that_its_library_declines_to_change_is_written(fill, plane, hole):
    with h5py.File("a.nc", "w") as file:  # without the order of creation, as h5netcdf may write it
        values = file.create_dataset("v", data=np.where(hole, np.nan, plane))
        for axis, name in enumerate("yx"):
            file.create_dataset(name, data=np.arange(plane.shape[axis])).make_scale(name)
            values.dims[axis].attach_scale(file[name])
    np.testing.assert_allclose(xr.load_dataset(fill("a.nc", "b.nc").output).v, plane, atol=1e-3)
