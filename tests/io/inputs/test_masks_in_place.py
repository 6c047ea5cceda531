"""A mask lies where its geometry and its dates say."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from rasterio import Affine

from pltd_jax.errors import InputError
from pltd_jax.io.inputs.opening import open_scene
from pltd_jax.restoring.options import Options

pytestmark = pytest.mark.usefixtures("fill")

VOXELS = nibabel.affines.from_matvec(np.diag([2.0, 2, 3]), [-9, 4, 7])
DATES = np.array(["2021-03-01", "2021-03-17", "2021-04-02"], "datetime64[s]")


def marked(source, sense="missing", mask="m.tif"):
    scene = open_scene([Path(source)], Options(**{sense: mask})).scene
    return {"missing": lambda: ~scene.observed, "observed": lambda: scene.observed}.get(
        sense, lambda: scene.outside
    )()


def nifti(name, values, affine=VOXELS):
    nibabel.save(nibabel.Nifti1Image(values, affine, dtype=values.dtype), name)
    return name


@pytest.mark.parametrize("sense", ["missing", "observed", "outside"])
@pytest.mark.parametrize(
    ("to_data", "stored"),
    [
        (Affine(1, 0, 0, 0, -1, 12), np.flipud),
        (Affine(-1, 0, 16, 0, 1, 0), np.fliplr),
        (Affine(0, 1, 0, 1, 0, 0), np.transpose),
        (Affine.translation(-3, -3), lambda mask: np.pad(mask, 3)),
        (Affine.scale(0.5), lambda mask: mask.repeat(2, 0).repeat(2, 1)),
    ],
)
def test_a_mapped_mask_is_aligned(geotiff, plane, hole, sense, to_data, stored):
    with rasterio.open(geotiff("a.tif", plane.astype("u1"))) as dataset:
        geotiff("m.tif", stored(hole).astype("u1"), transform=dataset.transform * to_data)
    assert np.array_equal(marked("a.tif", sense), hole)


def test_a_shifted_mask_is_refused(geotiff, plane, hole):
    with rasterio.open(geotiff("a.tif", plane.astype("u1"))) as dataset:
        geotiff("m.tif", hole.astype("u1"), transform=dataset.transform * Affine.translation(4, 0))
    with pytest.raises(InputError, match="covers only 75%"):
        marked("a.tif")


@pytest.mark.parametrize("order", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
@pytest.mark.parametrize("affine", [VOXELS, np.eye(4)])
@pytest.mark.parametrize("times", [(), (4,), (5,)])
def test_a_reoriented_volume_mask_serves_every_time(order, affine, times):
    mask = np.random.default_rng(0).random((6, 7, 4)) < 0.2
    nifti("a.nii", np.ones((6, 7, 4, *times), "f4"), affine)
    nibabel.Nifti1Image(mask.astype("u1"), affine).as_reoriented(np.array(order)).to_filename(
        "m.nii"
    )
    found = marked("a.nii", mask="m.nii")
    assert (found.reshape(6, 7, 4, -1) == mask[..., None]).all()


def test_a_volume_mask_with_a_slope_no_affine_or_another_place():
    mask = np.random.default_rng(0).random((6, 7, 4)) < 0.2
    nifti("a.nii", np.ones(mask.shape, "f4"))
    for kind in ("i2", "u1"):
        nibabel.Nifti1Image(mask * 1.0, VOXELS, dtype=kind).to_filename("m.nii")
        assert np.array_equal(marked("a.nii", mask="m.nii"), mask)
    assert np.array_equal(marked("a.nii", mask=nifti("m.nii", mask * 1.0, np.eye(4))), mask)
    with pytest.raises(InputError, match="covers only"):
        marked("a.nii", mask=nifti("m.nii", mask * 1.0, VOXELS + np.eye(4, k=3) * 4))


@pytest.mark.parametrize("latitudes", [np.arange(6.0), np.arange(6.0) ** 1.5])
@pytest.mark.parametrize("name", ["m.nc", "m.zarr"])
def test_a_labelled_mask_goes_by_latitude_and_date(latitudes, name):
    coordinates = {"time": DATES, "lat": latitudes, "lon": np.arange(7.0)}
    mask = xr.DataArray(np.random.default_rng(0).integers(0, 2, (3, 6, 7), "u1"), coordinates)
    (mask + 1.0).isel(time=[0, 2]).to_dataset(name="sst").to_netcdf("a.nc")
    turned = mask[::-1, ::-1].transpose("lon", "time", "lat").to_dataset(name="cloud")
    turned.to_netcdf(name) if name == "m.nc" else turned.to_zarr(name, consolidated=False)
    assert np.array_equal(marked("a.nc", mask=name)[:, :, 0], np.dstack(mask.values[[0, 2]]))
    mask[:2].to_netcdf("early.nc")
    with pytest.raises(InputError, match="0 frames for 2021-04-02"):
        marked("a.nc", mask="early.nc")


def test_a_mask_of_depths_is_not_taken_for_one_of_times():
    mask = np.random.default_rng(0).integers(0, 2, (3, 6, 7), "u1")
    xr.DataArray(np.ones((3, 3, 6, 7)), dims=("time", "depth", "y", "x")).to_netcdf("a.nc")
    xr.DataArray(mask, dims=("depth", "y", "x")).to_netcdf("m.nc")
    assert (marked("a.nc", mask="m.nc") == np.dstack(mask)[..., None]).all()


@pytest.mark.parametrize("axes", ["TCYX", "CTYX"])
def test_a_bare_stack_of_booleans_matches_page_for_page(axes):
    mask = np.zeros((3, 3, 6, 8), bool)
    mask[0, 2, 1, 1] = True
    options = {"photometric": "minisblack", "ome": True, "metadata": {"axes": axes}}
    tifffile.imwrite("a.tif", np.ones(mask.shape, "u2"), **options)
    tifffile.imwrite("m.tif", mask, photometric="miniswhite")
    assert np.argwhere(marked("a.tif")).tolist() == [
        [1, 1, *((2, 0) if axes == "TCYX" else (0, 2))]
    ]


def test_a_white_is_zero_mask_is_remarked_on(fill, plane, hole):
    np.save("a.npy", plane)
    tifffile.imwrite("boolean.tif", hole)
    tifffile.imwrite("scan.tif", ~hole * np.uint8(255), photometric="miniswhite")
    for name in ("boolean.tif", "scan.tif"):
        assert np.array_equal(marked("a.npy", mask=name), hole)
        assert "can mean either" in fill("a.npy", "b.npy", missing=name).remarks[-1]
