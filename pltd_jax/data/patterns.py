"""Damage for experiments: which entries of a clean image stay observed."""

import string
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool

from pltd_jax.data.shapes import ImageMask
from pltd_jax.errors import require, require_known
from pltd_jax.plugins import Plugin, is_plugin, load_plugin

Plane = Bool[np.ndarray, "height width"]
Pattern = Callable[[tuple[int, ...], float, np.random.Generator], Bool[np.ndarray, "..."]]


def draw_mask(pattern: object, shape: tuple[int, ...], rate: float, seed: int = 0) -> ImageMask:
    """True on the share `rate` of the entries. All patterns but `random` hide whole pixels.

    `pattern` is a name, or your own function of (shape, rate, rng) or its `module:function`.
    """
    check_rate(rate)
    pattern, shape = find_pattern(pattern), tuple(shape)
    observed = np.asarray(pattern.code(shape, rate, np.random.default_rng(seed)))
    require(
        observed.dtype == bool and observed.shape in (shape, shape[:2]),
        f"pattern '{pattern.name}' returned {observed.dtype} of shape {observed.shape}; "
        f"it must return booleans of shape {shape} or {shape[:2]}.",
    )
    return np.broadcast_to(observed.T, shape[::-1]).T.copy()


def find_pattern(choice: object) -> Plugin:
    if is_plugin(choice):
        return load_plugin("pattern", choice, "shape, rate, rng")
    require_known("pattern", name := str(choice), PATTERNS)
    return Plugin(name, PATTERNS[name])


def check_rate(rate: float) -> None:
    require(0 < rate < 1, f"sampling rate {rate} is not between 0 and 1; write 10 % as 0.1.")


def _random(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> ImageMask:
    size = int(np.prod(shape))
    return rng.permutation(size).reshape(shape) < round(rate * size)


def _tube(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Plane:
    return _random(shape[:2], rate, rng)


def _stripes(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Plane:
    """Vertical stripes, one to four pixels wide."""
    width = shape[1]
    stripe_of_column = np.repeat(np.arange(width), rng.integers(1, 5, width))[:width]
    order = np.argsort(rng.permutation(width)[stripe_of_column], kind="stable")
    return np.broadcast_to(np.argsort(order) < round(rate * width), shape[:2])


def _holes(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Plane:
    """Discs with a radius of 2 to 5 % of the shorter side."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]

    def disc() -> Plane:
        row, column = rng.integers(shape[:2])
        radius = max(1.0, rng.uniform(0.02, 0.05) * min(shape[:2]))
        return (rows - row) ** 2 + (columns - column) ** 2 <= radius**2

    return _stamped(shape, rate, disc)


def _text(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Plane:
    """Words of random letters, a twelfth of the shorter side high."""
    from PIL import Image, ImageDraw, ImageFont

    size = max(10, min(shape[:2]) // 12)
    font = ImageFont.load_default(size)

    def word() -> Plane:
        page = Image.new("1", (shape[1], shape[0]))
        letters = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 9)))
        row, column = rng.integers(shape[:2]).tolist()
        ImageDraw.Draw(page).text((column, row), letters, fill=1, font=font, anchor="mm")
        return np.asarray(page)

    return _stamped(shape, rate, word)


def _clouds(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> ImageMask:
    """Ragged patches over all bands. Each frame has its own, and some frames have more."""
    from scipy import ndimage

    frames, side = (*shape, 1, 1)[3], min(shape[:2])
    density = rng.standard_normal(frames) / 2
    for scale, weight in (12, 1.0), (40, 0.3):
        noise = rng.standard_normal((*shape[:2], frames))
        field = ndimage.gaussian_filter(noise, side / scale, mode="wrap", axes=(0, 1))
        density = density + weight * field / (field.std() or 1)
    ranks = density.argsort(axis=None).argsort().reshape(*shape[:2], 1, frames)
    clear = ranks < round(rate * ranks.size)
    return np.broadcast_to(clear, shape) if len(shape) == 4 else clear[:, :, 0, 0]


def _stamped(shape: tuple[int, ...], rate: float, stamp: Callable[[], Plane]) -> Plane:
    """Hides stamps until the rate is met; the last one is cut short to meet it exactly."""
    observed = np.ones(shape[:2], bool)
    while (excess := observed.sum() - round(rate * observed.size)) > 0:
        observed.flat[np.flatnonzero(observed & stamp())[:excess]] = False
    return observed


PATTERNS: dict[str, Pattern] = {
    "random": _random,
    "tube": _tube,
    "stripes": _stripes,
    "text": _text,
    "holes": _holes,
    "clouds": _clouds,
}
