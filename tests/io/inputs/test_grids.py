"""Every way that a file says where it lies, through the one aligner."""

from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from PIL import Image, ImageOps
from rasterio import Affine

from pltd_jax import InputError, restore_xarray
from pltd_jax.data.shapes import whole
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.restoring.options import Options

pytestmark = pytest.mark.usefixtures("fill")

LAT, LON = np.arange(87.5, -90, -5), np.arange(-177.5, 180, 5)
ROWS, COLUMNS = np.mgrid[:12, :16]
GEOSTATIONARY = {
    "grid_mapping_name": "geostationary",
    "perspective_point_height": 35786023.0,
    "longitude_of_projection_origin": -75.0,
    "sweep_angle_axis": "x",
}
POLAR = {
    "grid_mapping_name": "polar_stereographic",
    "straight_vertical_longitude_from_pole": -45.0,
    "latitude_of_projection_origin": 90.0,
    "standard_parallel": 70.0,
}
ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}


def scene(name="a.nc", **options):
    return open_scene([Path(name)], Options(**options)).scene


def on_degrees(values, lat, lon):
    if lat.ndim == 1:
        return xr.DataArray(values, {"lat": lat, "lon": lon}, name="v")
    dims = "nj", "ni"
    return xr.DataArray(values, {"lat": (dims, lat), "lon": (dims, lon)}, dims, "v")


def land(lat, lon):
    return ((lat + 90) // 10 + lon % 360 // 10) % 2 == 1


@pytest.fixture
def world(fill, geotiff):
    marks = land(LAT[:, None], LON).astype("u1")
    return geotiff("m.tif", marks, crs="EPSG:4326", transform=Affine(5, 0, -180, 0, -5, 90))


@pytest.mark.parametrize("lon", [LON + 180, LON[30:45] + 200, np.roll(LON, 6)[:12], LON[::-1]])
@pytest.mark.parametrize("lat", [LAT[::-1], LAT[[3, 4, 6, 9]]])
def test_longitudes_go_round(world, lat, lon):
    data = on_degrees(np.ones((len(lat), len(lon))), lat, lon)
    data.to_netcdf("a.nc")
    assert np.array_equal(scene(outside=world).outside, land(lat[:, None], lon))
    other = on_degrees(np.add.outer(LAT, LON % 360), LAT, LON)
    other.to_netcdf("r.nc")
    [reference] = scene(reference="r.nc").references
    np.testing.assert_allclose(whole(reference.data), np.add.outer(lat, lon % 360))
    mask = on_degrees(land(LAT[:, None], LON), LAT, LON)
    result = restore_xarray(data.where(~land(data.lat, data.lon), 7), ~mask, method="linear")
    assert (result == 1).all()


@pytest.mark.parametrize(
    ("mapping", "unit", "step", "scale"),
    [
        (GEOSTATIONARY, "rad", 0.021, 35786023),
        (POLAR, "km", 310, 1000),
        (ROTATED, "degrees", 2.1, 1),
    ],
)
def test_a_projection_in_cf_parameters(fill, world, mapping, unit, step, scale):
    y, x = step * (5.3 - np.arange(12)), step * (np.arange(16) - 7.4)
    coordinates = {"y": ("y", y, {"units": unit}), "x": ("x", x, {"units": unit})}
    variables = {"v": (("y", "x"), 1.0 * ROWS, {"grid_mapping": "crs"}), "crs": ((), 0, mapping)}
    xr.Dataset(variables, coordinates).to_netcdf("a.nc")
    degrees = pyproj.Transformer.from_crs(pyproj.CRS.from_cf(mapping), 4326, always_xy=True)
    lon, lat = degrees.transform(*np.meshgrid(x * scale, y * scale))
    with np.errstate(invalid="ignore"):
        assert np.array_equal(scene(outside=world).outside, land(lat, lon) | np.isinf(lon))
    with rasterio.open(fill("a.nc", "b.tif").output) as file:
        assert file.crs
        np.testing.assert_allclose(file.xy(0, 0), (x[0] * scale, y[0] * scale))


def test_gdals_zarr_crs(fill):
    attrs = {"_CRS": {"url": "http://www.opengis.net/def/crs/EPSG/0/32632"}}
    data = xr.DataArray(1.0 * ROWS, {"Y": -10.0 * np.arange(12), "X": 10.0 * np.arange(16)})
    data.assign_attrs(attrs).to_dataset(name="v").to_zarr("a.zarr", consolidated=False)
    with rasterio.open(fill("a.zarr", "b.tif").output) as file:
        assert file.crs == "EPSG:32632"


def test_coordinates_in_float32_are_still_even(fill, geotiff, plane, hole):
    step = 1 / 3600
    lat, lon = -40 + step * np.arange(12), 170 + step * np.arange(16)
    data = on_degrees(np.where(hole, 0.0, plane), lat.astype("f4"), lon.astype("f4"))
    data.to_netcdf("a.nc")
    north_up = Affine(step, 0, lon[0] - step / 2, 0, -step, lat[-1] + step / 2)
    geotiff("m.tif", hole[::-1].astype("u1"), crs="EPSG:4326", transform=north_up)
    with rasterio.open(fill("a.nc", "b.tif", missing="m.tif").output) as file:
        np.testing.assert_allclose(file.read(1), plane, atol=1e-3)
        np.testing.assert_allclose(file.xy(0, 0), (lon[0], lat[0]), 0, step / 10)
    clear = on_degrees(~hole[::-1], lat[::-1], lon)
    np.testing.assert_allclose(restore_xarray(data, clear, method="linear"), plane, atol=1e-3)


def test_two_dimensional_coordinates(world, plane, hole):
    lat, lon = 40.3 + 2 * ROWS + 0.4 * COLUMNS, (345.1 + 2 * COLUMNS - 0.2 * ROWS) % 360 - 180
    data = on_degrees(np.where(hole, 0.0, plane), lat, lon)
    data.to_netcdf("a.nc")
    assert np.array_equal(scene(outside=world).outside, land(lat, lon))
    mask = on_degrees(hole.astype("u1"), lat, lon)[::-1]
    mask.to_netcdf("m.nc")
    assert np.array_equal(scene(missing="m.nc").observed, ~hole)
    np.testing.assert_allclose(restore_xarray(data, mask == 0, method="linear"), plane, atol=1e-3)
    lazy = restore_xarray(data.chunk(8), mask.chunk(8) == 0, reference=data[::-1], method="linear")
    np.testing.assert_allclose(lazy, plane, atol=1e-3)
    mask[1:].to_netcdf("part.nc")
    with pytest.raises(InputError, match="covers only 91%"):
        scene(missing="part.nc")


def test_a_much_finer_reference_is_averaged(geotiff, plane):
    geotiff("a.tif", plane.astype("f4"))
    noise = np.tile([[1, 1, 1], [1, -8, 1], [1, 1, 1]], plane.shape)
    fine = (plane.repeat(3, 0).repeat(3, 1) + noise).astype("f4")
    geotiff("r.tif", fine, transform=Affine(10 / 3, 0, 3e5, 0, -10 / 3, 5e6))
    [reference] = scene("a.tif", reference="r.tif").references
    np.testing.assert_allclose(whole(reference.data), plane, atol=1e-3)


@pytest.mark.parametrize("turn", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_mask_fits_a_photograph_as_it_is_shown(hole, turn, suffix):
    (exif := Image.Exif())[274] = turn
    for name in f"a{suffix}", "tagged.png":
        Image.fromarray(hole * np.uint8(255)).save(name, exif=exif)
    with Image.open("tagged.png") as image:
        Image.fromarray(np.array(ImageOps.exif_transpose(image))).save("drawn.png")
    np.save("stored.npy", hole)
    for mask in "drawn.png", "tagged.png", "stored.npy":
        assert np.array_equal(scene(f"a{suffix}", missing=mask).observed, ~hole)


@pytest.mark.parametrize("gaps", [np.s_[:, :9], np.s_[:, -9:], np.s_[5:30, [-2, -1, 0, 1, 2]]])
def test_a_gap_at_the_seam_of_a_world_grid_is_filled_from_both_sides(fill, gaps):
    truth = np.add.outer(LAT / 20, 10 * np.sin(np.radians(LON)))
    data = on_degrees(truth.copy(), LAT, LON)
    data.values[gaps] = np.nan
    data.to_netcdf("a.nc")
    fill("a.nc", "b.nc", filled=True)
    result, known = xr.load_dataarray("b.nc").values, data.notnull().values
    assert np.array_equal(result[known], truth[known])
    np.testing.assert_allclose(result, truth, atol=1)
    assert np.array_equal(xr.load_dataarray("b.filled.nc"), ~known)
