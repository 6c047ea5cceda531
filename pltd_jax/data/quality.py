"""Reads gaps from a satellite product's band of quality flags (QA)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pltd_jax.data.gaps import holds_data
from pltd_jax.data.shapes import Image, ImageMask
from pltd_jax.errors import require, require_known

# The bits of Landsat Collection 2's QA_PIXEL.
LANDSAT = {
    **{"fill": [0], "dilated_cloud": [1], "cirrus": [2], "cloud": [3], "cloud_shadow": [4]},
    **{"snow": [5], "water": [7]},
}
# The values of Sentinel-2's scene classification (SCL).
SENTINEL2 = {
    **{"no_data": [0], "saturated": [1], "dark": [2], "cloud_shadow": [3], "vegetation": [4]},
    **{"bare": [5], "water": [6], "unclassified": [7], "cloud_medium": [8], "cloud_high": [9]},
    **{"cirrus": [10], "snow": [11], "cloud": [8, 9]},
}
PRODUCTS = {"landsat": LANDSAT, "sentinel2": SENTINEL2}
USUAL_CLASSES = {
    "landsat": ("dilated_cloud", "cirrus", "cloud", "cloud_shadow"),
    "sentinel2": ("saturated", "cloud_shadow", "cloud", "cirrus"),
}


class Flagged(NamedTuple):
    spoilt: ImageMask  # measured, but under a cloud or the like
    absent: ImageMask  # never measured: scan lines and the collar

    def observed(self, grow: int) -> ImageMask:
        """A cloud's edge is uncertain and a scan line's is not, so only the first grows."""
        return ~(grown(self.spoilt, grow) | self.absent)


@dataclass(frozen=True)
class Quality:
    """Which QA values mark gaps."""

    product: str | None
    bits: tuple[int, ...]
    values: tuple[int, ...]

    @classmethod
    def of(cls, product: str | None, classes: Any, bits: Any, values: Any) -> "Quality":
        """Each of the last three is None, one item or several."""
        classes, bits, values = listed(classes), listed(bits), listed(values)
        for number in (*bits, *values):
            cause = f"QA bits and values are whole numbers, not {number!r}."
            require(isinstance(number, int | np.integer), cause)
        require(all(0 <= bit < 32 for bit in bits), "QA bits are counted from 0 to 31.")
        if product is None:
            cause = f"name the QA's type ({' or '.join(PRODUCTS)}), or give only bits or values."
            require((bits or values) and not classes, cause)
            return cls(None, bits, values)
        require_known("QA type", product, PRODUCTS)
        numbers: tuple[int, ...] = ()
        for name in classes if classes or bits or values else USUAL_CLASSES[product]:
            require_known(f"{product} class", str(name), PRODUCTS[product])
            numbers += tuple(PRODUCTS[product][name])
        if product == "landsat":
            return cls(product, bits + numbers, values)
        return cls(product, bits, values + numbers)

    def flagged(self, qa: Image, nodata: tuple[float, ...] = ()) -> Flagged:
        require(qa.dtype.kind in "biuf", f"the QA has type {qa.dtype}; it must hold numbers.")
        # Zero is a code of its own, whatever the file declares for its other bands.
        present = holds_data(qa, [value for value in nodata if value])
        codes = np.where(present, np.ma.getdata(qa), 0)
        if codes.dtype == np.int16 and self.product == "landsat":
            codes = codes.view(np.uint16)  # stacked with signed bands, its top bit became a sign
        levels = np.unique(codes)
        self._check(levels)
        whole = levels.astype(np.int64)
        chosen = (whole & sum(1 << int(bit) for bit in set(self.bits))) != 0
        empty = {"landsat": (whole & 1) != 0, "sentinel2": whole == 0}.get(self.product or "")
        absent = ~present if empty is None else ~present | np.isin(codes, levels[empty])
        spoilt = np.isin(codes, levels[chosen | np.isin(whole, self.values)])
        return Flagged(spoilt & ~absent, absent)

    def _check(self, levels: np.ndarray) -> None:
        cause = "the QA holds fractions, so it was scaled or interpolated, or is another band."
        require((levels == np.floor(levels)).all(), cause)
        low, high = int(levels[0]), int(levels[-1])
        span = f"the QA has {len(levels)} values from {low} to {high}, so it is not"
        if self.product == "sentinel2":
            require(low >= 0 and high <= 11, f"{span} Sentinel-2's SCL, which has 0 to 11.")
        if self.product == "landsat":
            # Fill comes with no other flag, while half of any other band's values are odd.
            odd = np.count_nonzero((levels > 1) & (levels % 2 == 1))
            plausible = low >= 0 and high < 2**16 and odd <= (0 if high <= 11 else 16)
            require(plausible, f"{span} Landsat Collection 2's QA_PIXEL.")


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
