"""How a band of quality flags (QA) encodes its classes."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.data.shapes import Image, ImageMask
from pltd_jax.errors import require

Rule = tuple[int, tuple[int, ...]]  # a mask, and the values that a code may have under it


def field(first: int, width: int, *values: int) -> Rule:
    return (2**width - 1) << first, tuple(value << first for value in values)


def bit(number: int) -> Rule:
    return field(number, 1, 1)


def code(*values: int) -> Rule:
    return -1, values


class Layer(NamedTuple):
    """One product's flags."""

    name: str  # matches that of its file, band or variable
    absent: Mapping[str, Rule]  # the classes that were never measured
    usual: Mapping[str, Rule]  # those that are gaps by default
    others: Mapping[str, Rule]
    highest: int = 2**16 - 1
    never_zero: tuple[int, ...] = ()  # fields, such as confidences, that tell it from its kin
    kinds: tuple[str, ...] = ()  # other types that stand for it, where the QA is known to be this
    planes: int = 0  # how many bands it has, if each is one bit

    @classmethod
    def of_bits(cls, name: str, bits: str, usual: str) -> "Layer":
        rules = {word: bit(n) for n, word in enumerate(bits.split()) if word != "-"}
        return cls(name, {}, {word: rules.pop(word) for word in usual.split()}, rules, 2**32 - 1)

    @property
    def classes(self) -> dict[str, Rule]:
        return {**self.absent, **self.usual, **self.others}

    def allows(self, levels: Image) -> bool:
        empty = matching(levels, self.absent.values())
        # Where bit 0 is fill it comes with no other flag, while half of any data is odd.
        odd = np.count_nonzero(empty & (levels > 1)) if bit(0) in self.absent.values() else 0
        in_range = (empty & (levels < 2**16)) | ((levels >= 0) & (levels <= self.highest))
        return bool(in_range.all() and odd <= (16 if levels[-1] > 11 else 0))

    def is_evident(self, levels: Image) -> bool:
        measured = levels[~matching(levels, self.absent.values())]
        is_marked = self.never_zero and all((measured & mask).all() for mask in self.never_zero)
        return bool(is_marked and measured.size and self.allows(levels))


class Flagged(NamedTuple):
    spoilt: ImageMask  # measured, but under a cloud or the like
    absent: ImageMask  # never measured: scan lines and the collar

    def observed(self, grow: int) -> ImageMask:
        """A cloud's edge is uncertain and a scan line's is not, so only the first grows."""
        return ~(grown(self.spoilt, grow) | self.absent)


def matching(levels: Image, rules: Iterable[Rule]) -> ImageMask:
    found = [np.isin(levels & mask, values) for mask, values in rules]
    return np.logical_or.reduce([np.zeros(levels.shape, bool), *found])


def grown(marked: ImageMask, pixels: int) -> ImageMask:
    """By `pixels` to every side and corner, and never along bands or time."""
    usable = isinstance(pixels, int | np.integer) and pixels >= 0
    require(usable, f"grow is a whole number of pixels, 0 or more, not {pixels}.")
    if not pixels:
        return marked
    from scipy import ndimage

    return ndimage.maximum_filter(marked, 2 * min(pixels, max(marked.shape)) + 1, axes=(0, 1))


def listed(given: Any) -> tuple[Any, ...]:
    """None, one item or several, as a tuple."""
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
