"""A series with empty frames on the wanted dates, and those dates taken from its repair."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pltd_jax.data.gaps import compact
from pltd_jax.data.scene import Scene
from pltd_jax.data.schedule import Schedule
from pltd_jax.data.shapes import Image, ImageMask, Windowed
from pltd_jax.io.formats.raster import OnDisk


def on_schedule(scene: Scene, schedule: Schedule | None) -> Scene:
    """What is not filled in an added frame, as its QA band or its collar, is the nearest date's."""
    if schedule is None:
        return scene
    data, parts = frames_of(scene.data, schedule.nearest), dict[str, Any](schedule=schedule)
    for name in "observed", "outside", "weights":
        if (layer := getattr(scene, name)) is not None:
            parts[name] = frames_of(layer, schedule.nearest)
    outside = parts.get("outside")
    empty: ImageMask = np.zeros(data.shape[2:], bool)
    empty[..., schedule.given :] = True
    empty[[band - 1 for band in scene.kept_bands]] = False

    def read(area: tuple[slice, slice]) -> Image:
        values, inside = data[area], np.True_ if outside is None else ~outside[area]
        return np.ma.masked_array(values, np.ma.getmaskarray(values) | (empty & inside))

    return replace(scene, data=OnDisk(data.shape, data.dtype, read), times=schedule.days, **parts)


def delivered(scene: Scene, image: Windowed) -> Windowed:
    """The wanted dates of an image that is shaped like the scene's data."""
    return frames_of(image, scene.schedule.frames) if scene.schedule else image


def frames_of(image: Windowed, frames: Sequence[int]) -> Any:
    shape = (*image.shape[:-1], len(frames))
    if isinstance(image, np.ndarray) and image.dtype == bool:  # a mask stays an array, and small
        small = compact(image)
        return np.broadcast_to(small[..., frames] if small.shape[-1] > 1 else small, shape)
    return OnDisk(shape, image.dtype, lambda area: image[area][..., frames])
