"""The observations that a scene gives: of a window, and of the patchwork that it is learned on."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pltd_jax.data.observation import Observation
from pltd_jax.data.outliers import outliers_in
from pltd_jax.data.scene import Patch, Scene
from pltd_jax.data.shapes import Image, Window
from pltd_jax.data.survey import FEW_GAPS, Survey, survey
from pltd_jax.restoring.tiles import cells_of, kriging_side

ACROSS = 3  # pieces along each side of a patchwork
LONGEST_PIECE, LONGEST_SIDE = 96, 320  # pixels
PILOT_ENTRIES, SHORTEST_PIECE = 2**21, 48  # with many dates, the pieces shrink
GUTTER = 12  # pixels between two pieces, which count as outside


def observation_of(scene: Scene, window: Window) -> Observation:
    references = [each.patch(window[:2]) for each in scene.references]
    return _observation(
        scene, scene.patch(window), references, scene.weights_in(window), scene.leaves_entries
    )


def pilot_of(scene: Scene, entries: float = PILOT_ENTRIES) -> Observation:
    """Pieces with gaps from all over the scene, side by side."""
    side = min(LONGEST_SIDE, kriging_side(scene))
    across = ACROSS if side == LONGEST_SIDE else 2 if side >= 128 else 1
    across = min(across, 2) if scene.share_to_fill < FEW_GAPS else across
    affordable = max(
        SHORTEST_PIECE, min(side, (entries / math.prod(scene.shape[2:])) ** 0.5) // across
    )
    windows = pieces_of(scene, min(LONGEST_PIECE, side // across, int(affordable)), across**2)

    def patchwork(source: Scene) -> Patch:
        parts = zip(*(source.patch(window) for window in windows), strict=True)
        return Patch(*(side_by_side(part, across) for part in parts))

    weights = (
        None if scene.weights is None else side_by_side([*map(scene.weights_in, windows)], across)
    )
    return _observation(
        scene, patchwork(scene), list(map(patchwork, scene.references)), weights, True
    )


def survey_of(scene: Scene, seen: Observation, whole: bool) -> Survey:
    """From all of the scene, or from its pilot and what was counted when it was opened."""
    facts = replace(survey(seen), rgb=scene.rgb if scene.wavelengths else None)
    if whole:
        return facts
    share = scene.share_to_fill if scene.share_to_fill < FEW_GAPS else facts.share
    live = np.logical_or.reduce(scene.census.live.reshape(-1, len(seen.dates)), axis=0)
    frames = tuple(np.flatnonzero(live[np.argsort(seen.dates, kind="stable")]).tolist())
    return replace(
        facts,
        share=share,
        gap_pixels=scene.census.gap_pixels,
        lone=scene.census.lone,
        tiled=True,
        clear_frames=frames,
        entries=math.prod(scene.shape),
    )


def _observation(
    scene: Scene, patch: Patch, references: Sequence[Patch], weights: Image | None, bounded: bool
) -> Observation:
    reference = None
    if any(each.known.any() for each in references):
        data, known = (
            np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=2)
            for parts in list(zip(*references, strict=True))[:2]
        )
        reference = Observation.of(data, known & ~outliers_in(data, known))
    outside = ~(patch.known | patch.gaps) if bounded else None
    outlying = outliers_in(patch.data, patch.known, scene.times is not None)
    rest = outside, scene.noisy, scene.times, reference, np.flatnonzero(outlying)
    sensors = tuple(
        Observation.of(
            each.data, each.known & ~outliers_in(each.data, each.known, True), times=source.times
        )
        for each, source in zip(references, scene.references, strict=True)
        if scene.times and source.times and each.known.any()
    )
    weights = None if weights is None else np.where(patch.known, weights, 0).astype(np.float32)
    return Observation.of(patch.data, patch.known & ~outlying, *rest, weights, sensors)


def pieces_of(scene: Scene, side: int, count: int) -> list[Window]:
    """Evenly spaced among those that have gaps, and are not far cloudier than the clearest."""
    census, sizes = scene.census, [min(side, size) for size in scene.shape[:2]]
    spans = (
        [slice(start, start + size) for start in sorted({*range(0, last, size), last})]
        for size, last in zip(sizes, np.subtract(scene.shape[:2], sizes).tolist(), strict=True)
    )
    windows = [*itertools.product(*spans)]
    clear = np.array([cells_of(census.clear, window).mean() for window in windows])
    useful = clear * [cells_of(census.wanted, window).any() for window in windows]
    merit = useful if useful.any() else clear
    good = np.flatnonzero(merit >= merit.max() / 2)
    # By the golden ratio, since equal steps could all fall in one column.
    places = (np.arange(count) + np.arange(count) * 0.618 % 1) / count
    return [windows[index] for index in np.unique(good[(places * len(good)).astype(int)])]


def side_by_side(pieces: Sequence[Image], across: int) -> Image:
    height, width, *rest = pieces[0].shape
    rows, columns = -(-len(pieces) // across), min(across, len(pieces))
    size = rows * (height + GUTTER) - GUTTER, columns * (width + GUTTER) - GUTTER
    whole = np.zeros((*size, *rest), pieces[0].dtype)
    for index, piece in enumerate(pieces):
        top, left = index // across * (height + GUTTER), index % across * (width + GUTTER)
        whole[top : top + height, left : left + width] = piece
    return whole
