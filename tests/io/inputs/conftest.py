import warnings

import numpy as np
import pytest
import rasterio

from pltd_jax import restore_file

NORTH_UP = rasterio.Affine(10, 0, 3e5, 0, -10, 5e6)


@pytest.fixture
def fill(tmp_path, monkeypatch):
    """Restores linearly, in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def run(source, output, **options):
        with warnings.catch_warnings(action="ignore"):
            return restore_file(source, output, method="linear", **options)

    return run


@pytest.fixture
def geotiff():
    def save(name, image, tags=None, colours=None, **options):
        bands = np.moveaxis(np.atleast_3d(image), 2, 0)
        sizes = dict(zip(("count", "height", "width"), bands.shape, strict=True))
        profile = {"driver": "GTiff", "crs": "EPSG:32632", "transform": NORTH_UP, **options}
        with rasterio.open(name, "w", dtype=image.dtype, **sizes, **profile) as dataset:
            dataset.update_tags(**tags or {})
            if colours:
                dataset.write_colormap(1, colours)
            dataset.write(bands)
        return name

    return save


@pytest.fixture
def plane():
    """12 x 16 and flat in neither direction, so that a linear fill is exact."""
    return np.add.outer(20 + 4 * np.arange(12), 6 * np.arange(16))


@pytest.fixture
def hole():
    return np.pad(np.ones((2, 3), bool), ((2, 8), (4, 9)))
