"""Makes the manual's sample files in runs/samples. From the root of the clone:

python -m examples.samples

The photograph is NASA's portrait of Eileen Collins (public domain), as scikit-image ships it.
The cloudy series is synthetic.
"""

from pathlib import Path

import numpy as np
import rasterio
import xarray
from jaxtyping import UInt8, UInt16
from PIL import Image
from skimage import data

from experiments.series_picture import DAYS, farmland

FOLDER = Path("runs/samples")
HAZY = 2  # a date, counted from 0
COARSER = 8  # the pixels along the side of one of the second sensor's
VEGETATION, CLOUD = 4, 9  # classes of Sentinel-2's SCL


def save_picture(name: str, image: np.ndarray) -> None:
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(FOLDER / name)


def save_geotiff(
    name: str,
    bands: UInt16[np.ndarray, "bands height width"],
    nodata: int | None = None,
    pixel: int = 10,
) -> None:
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    count, height, width = bands.shape
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(pixel, 0, 5e5, 0, -pixel, 48e5)}
    with rasterio.open(
        FOLDER / name, "w", "GTiff", width, height, count, dtype="uint16", nodata=nodata, **place
    ) as file:
        file.write(bands)


def damaged_files(original: UInt8[np.ndarray, "height width 3"]) -> None:
    rows, columns = np.indices(original.shape[:2])
    scratches = ((rows + 3 * columns) % 97 < 6) | ((2 * rows - columns) % 113 < 4)
    save_picture("original.png", original)
    save_picture("scratches.png", scratches)
    intact = {"photo": original, "album/left": original, "album/right": original[:, ::-1]}
    for name, image in intact.items():
        save_picture(f"{name}.png", np.where(scratches[..., None], 255, image))

    noise = np.random.default_rng(0).normal(0, 12, original.shape)
    save_picture("noisy.png", (original + noise).round().clip(0, 255).astype(np.uint8))

    stripes = (rows + columns // 8) % 16 < 3
    bands = 100 + 30 * original.astype(np.uint16).transpose(2, 0, 1)
    save_geotiff("scene.tif", np.where(stripes, 0, bands), nodata=0)


def cloudy_series() -> None:
    """The same dates as a folder of GeoTIFFs and as NetCDF, and a second sensor's."""
    truth, clear = farmland(96)
    truth, clear = truth.transpose(3, 2, 0, 1), clear.transpose(2, 0, 1)
    dates = np.datetime64("2021-03-14") + DAYS
    bands = np.where(clear[:, None], 10_000 * truth, 9000).astype(np.uint16)
    scl = np.where(clear, VEGETATION, CLOUD).astype(np.uint16)
    side = scl.shape[1]
    bands[HAZY, :, : side // 3, : side // 3] += 3000  # which the flags miss
    coarse = 10_000 * truth.reshape(*truth.shape[:2], -1, COARSER, side // COARSER, COARSER)
    for date, image, classes, other in zip(dates, bands, scl, coarse, strict=True):
        save_geotiff(f"stack/{date}.tif", np.concatenate([image, classes[None]]))
        save_geotiff(
            f"coarse/{date + 1}.tif", other.mean((2, 4)).astype(np.uint16), pixel=10 * COARSER
        )
    dims = "time", "y", "x"
    layers = {name: (dims, bands[:, band]) for band, name in enumerate(("red", "green", "blue"))}
    xarray.Dataset(layers | {"scl": (dims, scl)}, {"time": dates}).to_netcdf(FOLDER / "bands.nc")
    layers = {"reflectance": (("time", "band", "y", "x"), bands), "scl": (dims, scl)}
    xarray.Dataset(layers, {"time": dates}).to_netcdf(FOLDER / "cube.nc")


if __name__ == "__main__":
    portrait = data.astronaut()[::2, ::2]
    damaged_files(portrait[:160, :160])
    save_picture("a.png", portrait[:128, :128])
    save_picture("b.png", portrait[-128:, -128:])
    cloudy_series()
    print(f"the samples are in {FOLDER}")
