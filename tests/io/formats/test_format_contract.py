"""What holds for every format."""

import subprocess
import sys

import numpy as np
import pytest

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats.raster import OnDisk, Raster

FILES = ["a.png", "a.tif", "a.img", "a.mat", "a.npy", "a.npz", "a.nii", "a.nii.gz", "a.nc"]
OUTPUTS = [*FILES, "a.hdr", "A.TIFF", "a.zarr", "a"]


def noise(shape=(20, 30, 3), dtype="uint16", seed=0):
    return (np.random.default_rng(seed).random(shape) * 120).astype(dtype)


def save(path, image, **fields):
    formats.write(path, image, Raster(image, **fields))
    return path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3), (20, 30, 11), (20, 30, 3, 5)])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int64", "float16", "float32"])
def test_an_image_comes_back_bit_for_bit_or_is_refused_beforehand(tmp_path, name, shape, dtype):
    image, path = noise(shape, dtype), tmp_path / name
    cannot_hold = {
        ".png": dtype not in ("uint8", "uint16") or shape[2:] not in ((), (3,)),
        ".img": dtype in ("int8", "float16") or len(shape) == 4,
        ".hdr": dtype in ("int8", "float16") or len(shape) == 4,
        ".npy": False,
        ".npz": False,
        ".zarr": False,
    }.get(path.suffix, dtype == "float16")
    if cannot_hold:
        with pytest.raises(InputError, match="cannot write"):
            formats.check_writable(path, Raster(image))
        return
    assert formats.check_writable(path, Raster(image)) == []
    back = whole(formats.read(save(path, image)).data)
    assert back.dtype == image.dtype
    assert back.shape == ((*shape, 1) if name == "a" and len(shape) == 2 else shape)
    assert back.tobytes() == image.tobytes()


@pytest.mark.parametrize("name", OUTPUTS)
def test_restore_changes_the_gaps_alone(pltd, tmp_path, name, photo):
    source, output = save(tmp_path / "in" / name, photo), tmp_path / "out" / name
    missing = np.zeros(photo.shape[:2], bool)
    missing[10:13, 5:30] = True
    np.save(tmp_path / "mask.npy", missing)
    before = contents(source.parent)
    flags = [f"--output={output}", f"--missing={tmp_path / 'mask.npy'}", "--method=linear"]
    assert pltd("restore", source, *flags).returncode == 0
    restored = whole(formats.read(output).data)
    assert np.array_equal(restored[~missing], photo[~missing])
    assert not np.array_equal(restored[missing], photo[missing])
    assert contents(source.parent) == before


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_earlier_output_survives_a_failure_and_yields_to_a_success(tmp_path, name):
    path = save(tmp_path / name, noise())
    before, newer = contents(tmp_path), noise(seed=1)
    with pytest.raises(ZeroDivisionError):
        formats.write(path, OnDisk(newer.shape, newer.dtype, lambda _: 1 / 0), Raster(newer))
    assert contents(tmp_path) == before
    assert np.array_equal(whole(formats.read(save(path, newer)).data), newer)
    assert contents(tmp_path).keys() == before.keys()


@pytest.mark.parametrize("name", [name for name in OUTPUTS if name != "a.zarr"])
def test_files_of_lists_all_that_is_written(tmp_path, name):
    path = save(tmp_path / name, noise())
    assert contents(tmp_path).keys() <= set(formats.files_of(path))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("harm", ["missing", "empty", "stub", "halved", "mislabelled"])
def test_a_bad_file_is_refused_in_one_line(tmp_path, capfd, caplog, name, harm):
    path = save(tmp_path / name, noise())
    good = path.read_bytes()
    path.unlink()
    bad = {"empty": b"", "stub": good[:9], "halved": good[: len(good) // 2]}
    if harm != "missing":
        path.write_bytes(bad.get(harm, b"<html>Not found</html>" * 30))
    with pytest.raises(InputError, match=name) as refusal:
        formats.read(path)
    assert "\n" not in str(refusal.value)
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def test_unknown_and_lossy_suffixes_are_refused(tmp_path):
    (tmp_path / "a.xyz").write_text("1 2 3")
    with pytest.raises(InputError, match="no known format"):
        formats.read(tmp_path / "a.xyz")
    with pytest.raises(InputError, match="no known format"):
        formats.check_writable(tmp_path / "a.xyz", Raster(noise()))
    with pytest.raises(InputError, match="lossy"):
        formats.check_writable(tmp_path / "a.jpg", Raster(noise()))


@pytest.mark.parametrize("name", OUTPUTS)
def test_nodata_and_wavelengths_are_kept_or_listed(tmp_path, name):
    like = Raster(noise(), nodata=0, wavelengths=(450.0, 550.5, 650.0))
    warnings = formats.check_writable(tmp_path / name, like)
    formats.write(tmp_path / name, like.data, like)
    back = formats.read(tmp_path / name)
    kept = (back.nodata, back.wavelengths) == (like.nodata, like.wavelengths)
    assert warnings == ([] if kept else ["the output drops: nodata, wavelengths."])


def test_no_format_library_loads_before_it_is_needed():
    script = "import sys, pltd_jax.io.formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"rasterio", "h5py", "nibabel", "spectral", "PIL", "imagecodecs"} & set(loaded)
    assert not {"xarray", "netCDF4", "zarr"} & set(loaded)
