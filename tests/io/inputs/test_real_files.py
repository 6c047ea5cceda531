"""Whole repairs of files like those that users have."""

import imagecodecs
import nibabel
import numpy as np
import pytest
import rasterio
import scipy.io
from skimage import data

from pltd_jax import draw_mask, restore, score

pytestmark = pytest.mark.usefixtures("warm_exports", "blur_for_patches")

FILL = "--method=gaussian"
MAPPED = {"crs": "EPSG:32631", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
ROWS, COLUMNS = np.indices((64, 64))
INSIDE = abs(ROWS - 32) + abs(COLUMNS - 32) < 30  # a tilted scene
# Without the tips, where a stripe is no deeper than a ragged edge.
CORE = (abs(ROWS - 32) + abs(COLUMNS - 32) < 28) & (abs(ROWS - 32) < 24)
STRIPES = ROWS % 9 == 4


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scene():
    return data.astronaut()[::8, ::8].astype(np.int16) * 40 + 1


def save_geotiff(image, mask=None, **profile):
    height, width, count = image.shape
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(
            "in.tif", "w", "GTiff", width, height, count, dtype=image.dtype, **MAPPED, **profile
        ) as file,
    ):
        file.write(np.moveaxis(image, 2, 0))
        file.scales, file.descriptions = [1e-4] * count, [f"B{band}" for band in range(count)]
        if mask is not None:
            file.write_mask(mask)


def restored(pltd, *flags, masked=False):
    done = pltd("restore", "in.tif", "--output=out.tif", FILL, *flags)
    assert done.returncode == 0, done.stderr
    with rasterio.open("out.tif") as file:
        return np.moveaxis(file.read(masked=masked), 0, 2), done.stderr


def test_declared_nodata_is_filled_and_the_metadata_comes_back(pltd, scene):
    save_geotiff(np.where(STRIPES[..., None], np.int16(-32768), scene), nodata=-32768)
    image, remarks = restored(pltd)
    assert "filling 10.9%" in remarks
    np.testing.assert_array_equal(image[~STRIPES], scene[~STRIPES])
    assert score(scene, image, peak=10_200).psnr > 25
    with rasterio.open("in.tif") as before, rasterio.open("out.tif") as after:
        for name in ("profile", "scales", "descriptions"):
            assert getattr(after, name) == getattr(before, name)


def test_the_collar_is_left_and_the_stripes_inside_it_are_filled(pltd, scene):
    save_geotiff(scene * (INSIDE & ~STRIPES)[..., None], nodata=0)
    image, remarks = restored(pltd)
    assert "outside the scene" in remarks
    assert not image[~INSIDE].any()
    assert image[CORE].all()
    assert restored(pltd, "--collar=fill")[0].all()


def test_sparse_samples_and_dead_edge_lines_are_no_collar(pltd, scene):
    for observed in draw_mask("tube", (64, 64), 0.03), ROWS > 1:
        save_geotiff(scene * observed[..., None], nodata=0)
        assert restored(pltd)[0].all()


def test_a_per_dataset_mask_still_hides_the_collar(pltd, scene):
    save_geotiff(scene, mask=INSIDE & ~STRIPES)
    hidden = restored(pltd, masked=True)[0].mask[..., 0]
    assert hidden[~INSIDE].all()
    assert not hidden[CORE].any()


@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", 0), ("uint8", 255), ("int16", 100)])
def test_no_filled_value_equals_nodata(pltd, dtype, nodata):
    beside = {0: (1, 255), 255: (254, 0), 100: (99, 101)}[nodata]
    image = np.where((COLUMNS // 8) % 2, *beside)
    save_geotiff(np.where(draw_mask("tube", (64, 64), 0.5), image, nodata).astype(dtype)[..., None])
    assert nodata not in restored(pltd, f"--nodata={nodata}")[0]


def test_a_quality_band_is_copied_through_and_not_used(pltd, scene):
    damaged = np.where(STRIPES[..., None], np.nan, scene)
    save_geotiff(damaged)
    expected = restored(pltd)[0]
    quality = np.where(STRIPES, np.nan, 2**14 * (COLUMNS % 2))
    save_geotiff(np.insert(damaged, 1, quality, axis=2))
    image = restored(pltd, "--keep_bands=2")[0]
    np.testing.assert_array_equal(image[..., 1], quality)
    np.testing.assert_array_equal(np.delete(image, 1, axis=2), expected)


def test_what_another_format_drops_is_listed(pltd, scene):
    save_geotiff(scene * ~STRIPES[..., None], nodata=0)
    assert "drops: nodata, CRS" in pltd("restore", "in.tif", "--output=out.npy", FILL).stderr


def test_guide_bands_follow_the_wavelengths_and_the_units_stay(pltd, backbone, tmp_path, lighten):
    lighten()
    cube = data.astronaut()[:200:4, :280:4, [0, 1, 2, 0, 1]].astype("<u2") * 39 + 1
    (cube * draw_mask("random", cube.shape, 0.5)).tofile("in.img")
    (tmp_path / "in.hdr").write_text(
        "ENVI\nlines = 50\nsamples = 70\nbands = 5\ndata type = 12\ninterleave = bip\n"
        "byte order = 0\ndata ignore value = 0\nwavelength = {440, 480, 560, 660, 860}\n"
    )
    done = pltd("restore", "in.hdr", "--output=out.hdr", f"--backbone={backbone}", "--steps=20")
    assert "guide bands 4,3,1" in done.stderr
    assert score(cube, np.fromfile("out.img", "<u2").reshape(cube.shape), peak=1e4).psnr > 25


def test_a_16_bit_png_keeps_its_depth_and_alpha(pltd, tmp_path):
    image = np.dstack([1000 + (COLUMNS % 2)] * 3 + [ROWS * 1000]).astype(np.uint16)
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(image))
    np.save("mask.npy", STRIPES)
    assert pltd("restore", "in.png", "--missing=mask.npy", "--output=out.png", FILL).returncode == 0
    result = imagecodecs.imread("out.png")
    np.testing.assert_array_equal(result[~STRIPES], image[~STRIPES])
    np.testing.assert_array_equal(result[..., 3], image[..., 3])
    assert set(np.unique(result[..., :3])) == {1000, 1001}


def test_two_cubes_need_a_choice_and_the_other_comes_back(pltd, scene):
    damaged = np.where(STRIPES[..., None], np.nan, scene)
    scipy.io.savemat("in.mat", {"damaged": damaged, "other": scene})
    refused = pltd("restore", "in.mat", "--output=out.mat", FILL)
    assert refused.returncode == 2
    assert all(word in refused.stderr for word in ("damaged", "other", "--variable"))
    pltd("restore", "in.mat", "--output=out.mat", "--variable=damaged", FILL)
    saved = scipy.io.loadmat("out.mat")
    np.testing.assert_array_equal(saved["damaged"], restore(damaged, method="gaussian").image)
    np.testing.assert_array_equal(saved["other"], scene)


def test_a_volume_uses_its_third_axis(pltd):
    texture = np.random.default_rng(0).random((24, 24, 1))
    volume = (texture * np.linspace(1, 2, 30)).astype(np.float32)
    observed = draw_mask("random", volume.shape, 0.5)
    affine = np.diag([2.0, 2, 3, 1])
    nibabel.save(nibabel.Nifti1Image(np.where(observed, volume, np.nan), affine), "in.nii.gz")
    errors = {}
    for method in ("linear", "gaussian"):
        pltd("restore", "in.nii.gz", "--output=out.nii.gz", f"--method={method}")
        errors[method] = np.abs(nibabel.load("out.nii.gz").get_fdata() - volume).mean()
    assert errors["gaussian"] < errors["linear"] / 2  # no slice alone explains noise
    np.testing.assert_array_equal(nibabel.load("out.nii.gz").affine, affine)
