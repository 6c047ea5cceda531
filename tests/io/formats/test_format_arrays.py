"""MAT, NPY, NPZ and NIfTI."""

import zipfile

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import Selection

CUBE = np.arange(20 * 30 * 5, dtype=np.uint16).reshape(20, 30, 5)
LABELS = CUBE[..., 0].astype(np.uint8)


def save_mat73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            kind = {"float64": "double", "bool": "logical"}.get(array.dtype.name, array.dtype.name)
            file[name] = array.T.astype(np.uint8) if kind == "logical" else array.T
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def load_mat73(path):
    with h5py.File(path) as file:
        return {name: array[...].T for name, array in file.items()}


ARCHIVES = {
    "v5.mat": (scipy.io.savemat, scipy.io.loadmat),
    "v73.mat": (save_mat73, load_mat73),
    "a.npz": (lambda path, arrays: np.savez(path, **arrays), lambda path: dict(np.load(path))),
}


def add_one(source, selection=None):
    raster, output = formats.read(source, selection), source.with_name(f"new-{source.name}")
    assert formats.check_writable(output, raster) == []
    formats.write(output, whole(raster.data) + 1, raster)
    return output


@pytest.mark.parametrize("name", ARCHIVES)
def test_the_only_cube_is_chosen_and_its_neighbours_are_kept(tmp_path, name):
    (save, load), path = ARCHIVES[name], tmp_path / name
    save(path, {"labels": LABELS, "cube": CUBE, "gain": np.array([[2.5]]), "seen": CUBE > 9})
    assert np.array_equal(formats.read(path).data, CUBE)
    assert np.array_equal(formats.read_mask(path, Selection("cube")), CUBE > 9)
    after = load(add_one(path))
    assert (after["cube"].dtype, after["gain"]) == (CUBE.dtype, 2.5)
    assert np.array_equal(after["cube"], CUBE + 1)
    assert np.array_equal(after["labels"], LABELS)
    assert "other" in formats.check_writable(tmp_path / "a.npy", formats.read(path))[0]


@pytest.mark.parametrize("name", ARCHIVES)
def test_two_cubes_need_a_choice(tmp_path, name):
    ARCHIVES[name][0](path := tmp_path / name, {"clean": CUBE, "noisy": CUBE * 2})
    for selection in (Selection(), Selection("typo")):
        with pytest.raises(InputError, match=r"clean \(20x30x5\), noisy") as refusal:
            formats.read(path, selection)
        assert "--variable" in str(refusal.value)
    assert np.array_equal(formats.read(path, Selection("noisy")).data, CUBE * 2)


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_flat_mask_ignores_the_choices_made_for_the_data(tmp_path, name):
    ARCHIVES[name][0](path := tmp_path / name, {"mask": LABELS % 2})
    assert np.array_equal(formats.read_mask(path, Selection("cube", 0)), LABELS % 2)


def test_mat5_keeps_structs_and_the_class_of_packed_doubles(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"cube": CUBE, "site": {"name": "Pavia"}})
    encoded = bytearray(path.read_bytes())
    encoded[144] = 6  # the first variable's class becomes double, as MATLAB saves whole numbers
    path.write_bytes(encoded)
    output = add_one(add_one(path))
    assert scipy.io.whosmat(output) == [("cube", CUBE.shape, "double"), ("site", (1, 1), "struct")]
    after = scipy.io.loadmat(output, simplify_cells=True)
    assert (after["cube"].dtype, after["site"]) == (np.uint16, {"name": "Pavia"})
    assert np.array_equal(after["cube"], CUBE + 2)


def test_complex_values_are_refused(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"cube": CUBE * 1j})
    with pytest.raises(InputError, match="complex"):
        formats.read(tmp_path / "a.mat")


@pytest.mark.parametrize(
    ("shape", "band_axis", "read_as"),
    [
        ((3, 20, 30), 0, (20, 30, 3)),
        ((31, 40, 40), 0, (40, 40, 31)),
        ((20, 7, 30), 1, (20, 30, 7)),
        ((8, 20, 30, 3), 3, (20, 30, 3, 8)),
        ((20, 30, 8, 3), 3, (20, 30, 3, 8)),
        ((8, 3, 20, 30), 1, (20, 30, 3, 8)),
    ],
)
def test_bands_elsewhere_need_the_flag_and_go_back_there(tmp_path, shape, band_axis, read_as):
    stored = np.random.default_rng(0).random(shape).astype(">f4")
    np.save(path := tmp_path / "a.npy", stored)
    with pytest.raises(InputError, match=f"--band_axis={band_axis}, or --band_axis=2"):
        formats.read(path)
    assert formats.read(path, Selection(band_axis=2)).data.shape == shape
    selection = Selection(band_axis=band_axis)
    data = formats.read(path, selection).data
    assert (data.shape, data.dtype.isnative) == (read_as, True)
    assert formats.read_mask(path, selection).shape == read_as
    after = np.load(add_one(path, selection))
    assert after.dtype == stored.dtype
    assert np.array_equal(after, stored + 1)


@pytest.mark.parametrize("shape", [(31, 43, 580), (140, 80, 103), (8, 8, 31), (2, 9, 3)])
def test_usual_cubes_need_no_flag(tmp_path, shape):
    np.save(tmp_path / "a.npy", cube := np.random.default_rng(0).integers(0, 255, shape, np.uint8))
    assert np.array_equal(whole(formats.read(tmp_path / "a.npy").data), cube)


def test_pickles_are_copied_but_never_loaded(tmp_path):
    objects = np.array([{"a": 1}], object)
    np.save(tmp_path / "a.npy", objects)
    with pytest.raises(InputError, match="pickled"):
        formats.read(tmp_path / "a.npy")
    np.savez(path := tmp_path / "a.npz", cube=CUBE, notes=objects)
    with zipfile.ZipFile(path) as before, zipfile.ZipFile(add_one(path)) as after:
        assert after.read("notes.npy") == before.read("notes.npy")


def test_headers_that_claim_a_terabyte_are_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**4,) * 3}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    nifti = nibabel.Nifti1Header()
    nifti.set_data_shape((10**4,) * 3)
    (tmp_path / "a.nii").write_bytes(nifti.binaryblock + bytes(100))
    for name in ("a.npy", "a.npz", "a.nii"):
        with pytest.raises(InputError, match=r"limit|truncated"):
            formats.read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("version", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_keeps_its_header_and_its_stored_values(tmp_path, name, version):
    image = version(CUBE, np.diag([2.0, -1.5, 3.0, 1.0]))
    image.header.set_slope_inter(0.25, -100)
    image.header["descrip"] = b"T1"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"second visit"))
    nibabel.save(image, path := tmp_path / name)
    assert formats.read(path).volume
    before, after = nibabel.load(path), nibabel.load(add_one(path))
    assert (after.header, after.header.extensions) == (before.header, before.header.extensions)
    assert np.array_equal(after.dataobj.get_unscaled(), CUBE + 1)
    assert np.array_equal(after.get_fdata(), before.get_fdata() + 0.25)
