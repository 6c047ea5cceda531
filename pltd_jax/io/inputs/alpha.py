"""Transparency: what is clear is no data, and a hole that was erased becomes visible again."""

from dataclasses import replace

import numpy as np

from pltd_jax.data.gaps import compact
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, ImageMask, Windowed, strips
from pltd_jax.io.formats.meaning import PREMULTIPLIED, full_scale, with_alpha_power
from pltd_jax.io.formats.raster import OnDisk, Raster


def seen_through_alpha(scene: Scene, raster: Raster) -> Scene:
    """With straight colours, its clear pixels outside, and its erased holes opaque."""
    if raster.alpha_band is None:
        return scene
    data, band = scene.data, np.s_[:, :, raster.alpha_band - 1 : raster.alpha_band]
    clear = np.concatenate([np.ma.getdata(data[area])[band] == 0 for area in strips(data.shape)])
    if not (clear.any() or PREMULTIPLIED in raster.metadata):
        return scene
    patches = map(scene.patch, strips(scene.shape))
    gaps = np.concatenate([patch.gaps.all(axis=2, keepdims=True) for patch in patches])
    erased = _erased(clear, gaps)

    def read(area: tuple[slice, slice]) -> Image:
        values = data[area].copy()
        values[band][erased[area]] = full_scale(raster)
        return with_alpha_power(values, raster, -1) if PREMULTIPLIED in raster.metadata else values

    outside = scene.outside
    if (hidden := clear & ~erased).any():
        outside = np.broadcast_to(
            hidden if outside is None else hidden | compact(outside), data.shape
        )
    return replace(scene, data=OnDisk(data.shape, data.dtype, read), outside=outside)


def as_stored(restored: Windowed, scene: Scene, raster: Raster) -> Windowed:
    """Premultiplied again if the file is, with all that was not estimated as it was."""
    if PREMULTIPLIED not in raster.metadata or raster.alpha_band is None:
        return restored

    def read(area: tuple[slice, slice]) -> Image:
        values, kept = with_alpha_power(restored[area], raster, 1), ~scene.patch(area).wanted
        colours = values[:, :, scene.active_bands]
        colours[kept] = raster.data[area][:, :, scene.active_bands][kept]
        values[:, :, scene.active_bands] = colours
        return values

    return OnDisk(restored.shape, restored.dtype, read)


def _erased(clear: ImageMask, gaps: ImageMask) -> ImageMask:
    """The clear gaps, but for those that lie mostly in a clear background."""
    from scipy import ndimage

    spans = [(0, 0)] * 2 + [(1, 1)] * (clear.ndim - 2)  # within each frame
    cross = ndimage.generate_binary_structure(2, 1).reshape(3, 3, *[1] * (clear.ndim - 2))
    cross = np.pad(cross, spans).astype(np.int8)
    holes, count = ndimage.label(clear & gaps, cross)
    votes = (~clear).astype(np.int8) - (clear & ~gaps)
    round_each = ndimage.correlate(votes, cross, mode="constant")[holes > 0]
    is_erased = np.bincount(holes[holes > 0], round_each, count + 1) >= 0
    return is_erased[holes] & (holes > 0)
