import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC

from pltd_jax.data.shapes import whole
from pltd_jax.errors import InputError
from pltd_jax.io import formats
from pltd_jax.io.formats import geotiff_writing
from pltd_jax.io.formats.raster import OnDisk

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MAPPED = {"crs": "EPSG:32631", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}


def noise(*shape, dtype="uint8"):
    return np.random.default_rng(0).integers(1, 200, shape).astype(dtype)


def create(path, bands, **profile):
    count, height, width = bands.shape
    dataset = rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile)
    dataset.write(bands)
    return dataset


def copy(source):
    raster, output = formats.read(source), source.with_name("copy.tif")
    formats.write(output, raster.data, raster)
    return output


def described(path):
    with rasterio.open(path) as dataset:
        names = ("profile", "scales", "offsets", "units", "descriptions", "colorinterp", "rpcs")
        points, crs = dataset.gcps
        return (
            [getattr(dataset, name) for name in names],
            [dataset.tags(band, ns) for band in (0, 1, 2) for ns in (None, "SURVEY")],
            [(point.row, point.col, point.x, point.y) for point in points],
            crs,
            dataset.overviews(1),
        )


def test_declared_nodata_is_filled_and_metadata_comes_back(pltd, tmp_path):
    source, output, bands = tmp_path / "a.tif", tmp_path / "b.tif", noise(2, 32, 48, dtype="int16")
    bands[:, 10:12, 5:40] = -32768
    storage = {"compress": "lzw", "tiled": True, "blockxsize": 16, "blockysize": 16}
    with create(source, bands, nodata=-32768, **MAPPED, **storage) as dataset:
        dataset.scales, dataset.offsets = (1e-4, 2e-4), (0, -0.1)
        dataset.units, dataset.descriptions = ("K", ""), (None, "near infrared")
        dataset.update_tags(AREA_OR_POINT="Point", wavelength_units="Micrometers")
        dataset.update_tags(ns="SURVEY", crew="B")
        dataset.update_tags(1, wavelength=0.66)
        dataset.update_tags(2, wavelength=0.83)
        dataset.build_overviews([2])
    run = pltd("restore", source, f"--output={output}", "--method=linear")
    assert (run.returncode, "drops" in run.stderr) == (0, False)
    assert described(output) == described(source)
    assert formats.read(output).wavelengths == (660, 830)
    with rasterio.open(output) as dataset:
        restored = dataset.read()
    assert restored.min() > 0
    assert np.array_equal(restored[bands > 0], bands[bands > 0])
    [line] = formats.check_writable(tmp_path / "b.npy", formats.read(source))
    assert all(name in line for name in ("nodata", "wavelengths", "CRS", "scales", "band names"))


def test_control_points_and_rpcs_come_back(tmp_path):
    points = [GroundControlPoint(row, col, 5 + col, 9 - row) for row in (0, 8) for col in (0, 8)]
    ones = [1.0] * 20
    rpcs = RPC(1, 2, 3, 4, ones, ones, 5, 6, 7, 8, ones, ones, 9, 10)
    create(
        path := tmp_path / "a.tif", noise(2, 8, 8), gcps=points, crs="EPSG:4326", rpcs=rpcs
    ).close()
    assert formats.read(path).georeferenced
    assert described(copy(path)) == described(path)


def test_a_colour_map_comes_back(tmp_path):
    with create(path := tmp_path / "a.tif", noise(1, 8, 8), photometric="palette") as dataset:
        dataset.write_colormap(1, {7: (1, 2, 3, 255)})
    with rasterio.open(copy(path)) as dataset:
        assert dataset.colormap(1)[7] == (1, 2, 3, 255)


def test_what_gdal_cannot_keep_is_listed(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(8, 8), extratags=[(274, "H", 1, 6)])
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(1, STATISTICS_MEAN=3)
    assert formats.check_writable(tmp_path / "b.tif", formats.read(path)) == [
        "the output drops: band statistics."
    ]
    assert tifffile.TiffFile(copy(path)).pages[0].tags.valueof("Orientation") == 6


def test_lossy_compression_is_not_carried_over(tmp_path):
    create(
        path := tmp_path / "a.tif", noise(3, 32, 32), compress="jpeg", photometric="ycbcr"
    ).close()
    assert np.array_equal(whole(formats.read(copy(path)).data), whole(formats.read(path).data))


@pytest.mark.parametrize("is_transparency", [False, True])
def test_a_band_tagged_alpha_is_data_unless_it_is_mostly_opaque(tmp_path, is_transparency):
    bands = noise(4, 16, 16)
    bands[3] = 255 if is_transparency else bands[3]
    bands[3, :10] = 0
    create(path := tmp_path / "a.tif", bands, photometric="rgb", alpha="yes", **MAPPED).close()
    raster = formats.read(path)
    assert raster.alpha_band == (4 if is_transparency else None)
    assert not np.ma.is_masked(whole(raster.data))
    assert described(copy(path)) == described(path)


def test_a_fourth_band_does_not_become_alpha(tmp_path):
    create(path := tmp_path / "a.tif", noise(4, 8, 8), photometric="minisblack").close()
    with rasterio.open(copy(path)) as dataset:
        assert ColorInterp.alpha not in dataset.colorinterp


def test_a_dataset_mask_is_a_masked_array_both_ways(tmp_path):
    valid = noise(16, 20) > 50
    with create(path := tmp_path / "a.tif", noise(3, 16, 20), **MAPPED) as dataset:
        dataset.write_mask(valid)
    for file in (path, copy(path)):
        assert (whole(formats.read(file).data).mask == ~valid[..., None]).all()


@pytest.mark.parametrize("storage", [{}, {"tiled": True, "blockxsize": 32, "blockysize": 32}])
def test_a_scene_is_pulled_by_windows_once(tmp_path, monkeypatch, storage):
    monkeypatch.setattr(geotiff_writing, "WINDOW_ENTRIES", 8192)
    bands, sizes = noise(4, 150, 200), []
    create(tmp_path / "a.tif", bands, compress="deflate", **storage).close()
    raster = formats.read(tmp_path / "a.tif")

    def counted(window):
        sizes.append(raster.data[window].size)
        return raster.data[window]

    formats.write(tmp_path / "b.tif", OnDisk(raster.data.shape, bands.dtype, counted), raster)
    assert (max(sizes) <= 2 * 8192, sum(sizes)) == (True, bands.size)
    with rasterio.open(tmp_path / "b.tif") as dataset:
        assert np.array_equal(dataset.read(), bands)


def test_damage_that_shows_only_in_a_window_is_one_line(tmp_path):
    create(path := tmp_path / "a.tif", noise(1, 256, 256), compress="deflate").close()
    raster = formats.read(path)
    path.write_bytes(path.read_bytes()[:30_000])
    assert np.array_equal(raster.data[0:8, 0:8], noise(1, 256, 256)[0, :8, :8])
    with pytest.raises(InputError, match=r"^cannot read .*a\.tif: it is damaged.*$"):
        whole(raster.data)


def test_a_header_that_claims_a_terabyte_is_refused(tmp_path):
    blocks = {"tiled": True, "blockxsize": 2**14, "blockysize": 2**14, "sparse_ok": True}
    rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 10**6, 10**6, 1, dtype="uint8", **blocks
    ).close()
    with pytest.raises(InputError, match="limit"):
        formats.read(tmp_path / "a.tif")


def test_an_earlier_output_leaves_no_sidecar_to_override_the_new_one(tmp_path):
    create(path := tmp_path / "a.tif", noise(1, 8, 8)).close()
    copy(path)
    (sidecar := tmp_path / "copy.tif.aux.xml").write_text("<PAMDataset/>")
    copy(path)
    assert not sidecar.exists()


@pytest.mark.parametrize(
    ("shape", "options", "read_as"),
    [
        ((5, 16, 20), {"imagej": True, "metadata": {"axes": "ZYX", "spacing": 2.5}}, (16, 20, 5)),
        ((3, 16, 20), {"photometric": "minisblack", "compression": "lzw"}, (16, 20, 3)),
        ((5, 16, 20, 3), {"photometric": "rgb", "resolution": (2, 4)}, (16, 20, 3, 5)),
        ((5, 16, 20, 4), {"photometric": "rgb"}, (16, 20, 4, 5)),
        ((5, 3, 16, 20), {"photometric": "rgb", "planarconfig": "separate"}, (16, 20, 3, 5)),
    ],
)
def test_a_stack_keeps_all_its_pages(tmp_path, shape, options, read_as):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(*shape), **options)
    raster = formats.read(path)
    assert (raster.data.shape, raster.volume) == (read_as, len(shape) == 3)
    with tifffile.TiffFile(path) as before, tifffile.TiffFile(copy(path)) as after:
        assert np.array_equal(after.asarray(), before.asarray())
        for name in ("description", "resolution", "photometric", "extrasamples", "shape"):
            assert getattr(after.pages[0], name) == getattr(before.pages[0], name)


def test_a_stack_with_lost_or_unlike_pages_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(5, 64, 64))
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(InputError, match="truncated"):
        formats.read(path)
    tifffile.imwrite(path, noise(5, 64, 64), truncate=True)
    with pytest.raises(InputError, match="only the first page"):
        formats.read(path)
    tifffile.imwrite(path, noise(8, 8))
    tifffile.imwrite(path, noise(9, 9), append=True)
    with pytest.raises(InputError, match="2 pages differ"):
        formats.read(path)
