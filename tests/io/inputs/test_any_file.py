"""Over seeded draws of formats, types, layouts and masks, only the gaps change."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from imagecodecs import imread, imwrite
from scipy.io import loadmat, savemat
from spectral.io import envi

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

DTYPES = ["u1", "u2", "i2", "i4", "u4", "i8", "u8", "f4", "f8"]
DRAWS = 4

# Each saves height x width x bands through another library than ours, and returns a reader of its
# like: the values, and what they mean.


def as_png(image, pick):
    imwrite("a.png", image)
    return "png", lambda name: (imread(name), None)


def as_tiff(image, pick):
    space, is_planar = pick("minisblack", "miniswhite", "rgb"), pick(False, True)
    tifffile.imwrite(
        "a.tif",
        np.moveaxis(image, 2, 0) if is_planar else image,
        photometric=space,
        planarconfig="separate" if is_planar else "contig",
        byteorder=pick("<", ">"),
        bigtiff=pick(False, True),
        tile=pick(None, (16, 16)),
        compression=pick(None, "lzw", "zlib"),
    )

    def read(name):
        with tifffile.TiffFile(name) as file:
            page, values = file.pages[0], file.asarray()
            meaning = page.photometric, page.bitspersample, page.sampleformat, page.extrasamples
        return np.moveaxis(values, 0, 2) if is_planar else values, meaning

    return "tif", read


def as_stack(image, pick):
    options = {"photometric": pick("minisblack", "miniswhite"), "compression": pick(None, "zlib")}
    tifffile.imwrite(
        "a.tif", np.moveaxis(image, 2, 0), metadata={"axes": pick("ZYX", "CYX")}, **options
    )

    def read(name):
        with tifffile.TiffFile(name) as file:
            return np.dstack(file.asarray()), (file.series[0].axes, file.pages[0].photometric)

    return "tif", read


def as_envi(image, pick):
    envi.save_image("a.hdr", image, interleave=pick("bip", "bil", "bsq"), byteorder=pick(0, 1))

    def read(name):
        with rasterio.open(Path(name).with_suffix(".img")) as dataset:
            return np.dstack(dataset.read()), dataset.tags(ns="ENVI")

    return "hdr", read


def as_npy(image, pick):
    np.save("a.npy", image.astype(image.dtype.newbyteorder(pick("<", ">")), pick("C", "F")))
    return "npy", lambda name: (np.load(name), np.load(name).dtype)


def as_mat(image, pick):
    savemat("a.mat", {"cube": image, "gain": 2.5}, do_compression=pick(False, True))
    return "mat", lambda name: (loadmat(name, mat_dtype=True)["cube"], loadmat(name)["gain"].item())


def as_nifti(image, pick):
    kind, suffix = pick(nibabel.Nifti1Image, nibabel.Nifti2Image), pick("nii", "nii.gz")
    volume = kind(image, np.diag([2, -3, 4, 1]), dtype=image.dtype)
    volume.header.set_slope_inter(pick(1, 0.5), pick(0, -3))
    volume.to_filename(f"a.{suffix}")

    def read(name):
        proxy = (back := nibabel.load(name)).dataobj
        return proxy.get_unscaled(), (proxy.slope, proxy.inter, back.affine.tolist())

    return suffix, read


def as_labelled(image, pick):
    array = xr.DataArray(image, dims=("y", "x", "band"), attrs={"units": "K"})
    dataset, suffix = (
        array.transpose(*pick((), ("band", "x", "y"))).to_dataset(name="t"),
        pick("nc", "zarr"),
    )
    dataset.to_netcdf("a.nc") if suffix == "nc" else dataset.to_zarr("a.zarr", consolidated=False)

    def read(name):
        options = {"consolidated": False} if suffix == "zarr" else {}
        with xr.open_dataset(name, mask_and_scale=False, **options) as back:
            return back.t.transpose("y", "x", "band").values, (back.t.dims, back.t.units)

    return suffix, read


@pytest.mark.parametrize("seed", range(DRAWS))
@pytest.mark.parametrize(
    "save", [as_png, as_tiff, as_stack, as_envi, as_npy, as_mat, as_nifti, as_labelled]
)
def test_observed_entries_come_back_bit_for_bit_with_their_meaning(fill, save, seed):
    random = np.random.default_rng([seed, *save.__name__.encode()])

    def pick(*options):
        return options[random.integers(len(options))]

    dtype, shape = (
        np.dtype(pick(*DTYPES[: 2 if save is as_png else None])),
        (*random.integers(9, 20, 2), 3),
    )
    if dtype.kind == "f":
        image = random.normal(0, pick(1e-3, 1e6), shape).astype(dtype)
    else:
        image = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    suffix, read = save(image, pick)
    missing = random.random(pick(shape, shape[:2])) < pick(0.05, 0.6)
    sense, mask = pick("missing", "observed"), pick("m.npy", "m.png")
    marks = missing if sense == "missing" else ~missing
    np.save(mask, marks) if mask == "m.npy" else imwrite(mask, marks * np.uint8(255))

    written = fill(f"a.{suffix}", f"b.{suffix}", **{sense: mask})

    (_, meant), (back, means) = read(f"a.{suffix}"), read(f"b.{suffix}")
    assert (written.gaps, means) == (image[missing].size, meant)
    assert back.dtype.name == dtype.name
    assert back[~missing].astype(dtype).tobytes() == image[~missing].tobytes()
    assert np.isfinite(back).all()
    assert (back[missing] != image[missing]).mean() > 0.7
