"""The part of a scene that it is validated on, in memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pltd_jax.data.scene import Scene
from pltd_jax.data.shapes import Image, Window, Windowed
from pltd_jax.restoring.pilot import GUTTER, pieces_of, side_by_side
from pltd_jax.restoring.tiles import fits_one_tile, kriging_side

LONGEST_PIECE = 128  # pixels


def sample_of(scene: Scene) -> tuple[Scene, list[str]]:
    """All of it if that is one tile, and else pieces side by side, with a remark."""
    if fits_one_tile(scene, None):
        return _patchwork(scene, [tuple(slice(0, size) for size in scene.shape[:2])]), []
    side = kriging_side(scene)
    across = 2 if side >= LONGEST_PIECE else 1
    windows = pieces_of(scene, min(LONGEST_PIECE, (side + GUTTER) // across - GUTTER), across**2)
    size = " x ".join(str(span.stop - span.start) for span in windows[0])
    pieces = f"{len(windows)} piece{'s' * (len(windows) > 1)} of {size} pixels"
    return _patchwork(scene, windows), [f"the scene is large, so it is tested on {pieces}."]


def _patchwork(scene: Scene, windows: Sequence[Window]) -> Scene:
    def joined(image: Windowed, part: Callable[[Image], Image] = np.ma.getdata) -> Image:
        return side_by_side([part(image[rows, columns]) for rows, columns in windows], 2)

    def layer(image: Windowed | None) -> Image | None:
        return None if image is None else joined(image)

    nowhere = np.broadcast_to(False, scene.data.shape)
    outside = ~joined(nowhere if scene.outside is None else scene.outside, np.logical_not)
    return replace(
        scene,
        data=np.ma.masked_array(joined(scene.data), joined(scene.data, np.ma.getmaskarray)),
        observed=layer(scene.observed),
        outside=outside if outside.any() else None,
        weights=layer(scene.weights),
        references=tuple(_patchwork(each, windows) for each in scene.references),
    )
