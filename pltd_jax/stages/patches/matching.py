"""Finds, for each patch of an image, the patches nearby that look most like it."""

import numpy as np
from jaxtyping import Float32, Int

from pltd_jax.data.shapes import Cube

NEIGHBOURS = 128
REACH = 24  # pixels beyond the patches that are asked about
COLOURS = 4  # the principal components of the bands that are compared
DESCRIPTOR = 24  # the principal components of a patch that are compared
BRIGHTNESS = 0.7  # how much a patch's mean counts beside its pattern

Corners = Int[np.ndarray, "patches 2"]


class Matcher:
    """With `turned`, a patch may match in any of its eight rotations and reflections."""

    def __init__(self, image: Cube, side: int, turned: bool) -> None:
        square = np.arange(side * side).reshape(side, side)
        poses = [np.rot90(each, turns) for each in (square, square.T) for turns in range(4)]
        self._poses = np.reshape(poses, (8, -1))[: 8 if turned else 1]
        self._width = image.shape[1]
        self.layout = (square // side * self._width + square % side).ravel()

        colours = image @ leading_components(image.reshape(-1, image.shape[2]), COLOURS)
        patches = np.lib.stride_tricks.sliding_window_view(colours, (side, side), axis=(0, 1))
        damping = np.eye(side * side, dtype=np.float32) - (1 - BRIGHTNESS) / side**2
        sample = patches[::3, ::3].reshape(-1, colours.shape[2], side * side) @ damping
        basis = leading_components(sample.reshape(len(sample), -1), DESCRIPTOR).T
        basis = basis.reshape(len(basis), -1, side * side) @ damping
        self._bases = np.stack([basis[..., pose].reshape(len(basis), -1).T for pose in self._poses])
        self._patches = patches
        self._descriptors = np.stack(
            [row.reshape(len(row), -1) @ self._bases[0] for row in patches]
        )

    def neighbours(
        self, corners: Corners
    ) -> tuple[
        Int[np.ndarray, "patches neighbours area"], Float32[np.ndarray, "patches neighbours"]
    ]:
        """The neighbours' pixels as flat indices, in the order of `layout`, and their weights."""
        first, last = np.maximum(corners.min(axis=0) - REACH, 0), corners.max(axis=0) + REACH + 1
        region = self._descriptors[first[0] : last[0], first[1] : last[1]]
        others = region.reshape(-1, region.shape[2])
        centre = others.mean(axis=0)  # or float32 would lose the small distances
        others = others - centre
        own = self._patches[*corners.T].reshape(len(corners), -1)
        posed = (own @ self._bases).swapaxes(0, 1) - centre
        distances = (-2 * posed.reshape(-1, len(centre)) @ others.T).reshape(*posed.shape[:2], -1)
        distances += np.square(posed).sum(axis=2, keepdims=True)
        distances += np.square(others).sum(axis=1)
        distances = distances.reshape(len(corners), -1)

        count = min(NEIGHBOURS, distances.shape[1])
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        distances = np.maximum(np.take_along_axis(distances, nearest, axis=1), 0)
        pose, row, column = np.unravel_index(nearest, (len(self._poses), *region.shape[:2]))
        places = (row + first[0]) * self._width + column + first[1]
        weights = np.exp(-distances / (distances.mean(axis=1, keepdims=True) + 1e-12))
        # A patch's own pixels would only confirm its errors.
        weights[(places == (corners @ [self._width, 1])[:, None]) & (pose == 0)] = 0.1
        return places[..., None] + self.layout[self._poses][pose], weights / weights.sum(
            axis=1, keepdims=True
        )


def leading_components(
    rows: Float32[np.ndarray, "samples size"], count: int
) -> Float32[np.ndarray, "size components"]:
    """The directions in which the rows vary most, as orthonormal columns."""
    centred = rows - rows.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1][:, -count:]
