"""A world grid has no left or right edge, so it is cut where the fewest gaps are."""

from dataclasses import replace

import numpy as np

from pltd_jax.data.gaps import compact
from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Windowed, strips
from pltd_jax.io.formats.raster import OnDisk


def cut_clear_of_gaps(scene: Scene) -> Scene:
    from scipy import ndimage

    gaps = (np.moveaxis(scene.patch(strip).gaps, 1, 0) for strip in strips(scene.shape))
    counts = np.sum([each.reshape(len(each), -1).sum(axis=1) for each in gaps], axis=0)
    near = ndimage.gaussian_filter1d(counts.astype(float), len(counts) / 64, mode="wrap")
    return from_column(scene, int(near.argmin())) if counts[[0, -1]].any() else scene


def rolled(image: Windowed, first: int) -> Windowed:
    """With that column first."""
    height, width = image.shape[:2]

    def read(area: tuple[slice, slice]) -> Image:
        start, stop = (at + first % width for at in area[1].indices(width)[:2])
        spans = slice(start, min(stop, width)), slice(max(start - width, 0), stop - width)
        rows = slice(*area[0].indices(height)[:2])
        parts = [image[rows, span] for span in spans if span.start < span.stop]
        return (np.ma if np.ma.isMaskedArray(parts[0]) else np).concatenate(parts, axis=1)

    return OnDisk(image.shape, image.dtype, read) if first else image


def from_column(scene: Scene, first: int) -> Scene:
    if not first:
        return scene
    observed, outside = (
        None if mask is None else np.broadcast_to(np.roll(compact(mask), -first, 1), mask.shape)
        for mask in (scene.observed, scene.outside)
    )
    others = tuple(from_column(each, first) for each in scene.references)
    scene = replace(scene, data=rolled(scene.data, first), first_column=scene.first_column + first)
    weights = None if scene.weights is None else rolled(scene.weights, first)
    return replace(scene, observed=observed, outside=outside, references=others, weights=weights)
