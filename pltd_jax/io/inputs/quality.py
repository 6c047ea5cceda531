"""Which values of a QA mark gaps: those that the user names, in the product that it is of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pltd_jax.data.gaps import holds_data
from pltd_jax.data.quality import Flagged, Layer, Rule, bit, code, listed, matching
from pltd_jax.data.shapes import Image
from pltd_jax.errors import require, require_known
from pltd_jax.io.formats.providers import LAYERS

UNTYPED = "say what the QA holds: name the QA's type (--qa_type), or give only bits or values."


@dataclass(frozen=True)
class Quality:
    product: str | None
    classes: tuple[str, ...]
    rules: tuple[Rule, ...]

    @classmethod
    def of(cls, product: str | None, classes: Any, bits: Any, values: Any) -> "Quality":
        """Each of the last three is None, one item or several."""
        bits, values = listed(bits), listed(values)
        for number in (*bits, *values):
            cause = f"QA bits and values are whole numbers, not {number!r}."
            require(isinstance(number, int | np.integer), cause)
        require(all(0 <= each < 32 for each in bits), "QA bits are counted from 0 to 31.")
        if product is not None:
            require_known("QA type", product, LAYERS)
        return cls(product, listed(classes), (*map(bit, map(int, bits)), *map(code, values)))

    def accepts(self, kind: str | None) -> bool:
        """Whether the user may mean that layer, as `landsat` means any collection's."""
        return kind is not None and self.product in (None, kind, *LAYERS[kind].kinds)

    def flagged(
        self, qa: Image, nodata: tuple[float, ...] = (), named: str | None = None
    ) -> Flagged:
        """`named` is the type that the QA's own name implies."""
        require(qa.dtype.kind in "biuf", f"the QA has type {qa.dtype}; it must hold numbers.")
        by_name = self.accepts(named) and (self.product or self.classes or not self.rules)
        kind = named if by_name else self.product
        require(kind or (self.rules and not self.classes), UNTYPED)
        layer = LAYERS[kind] if kind else Layer("", {}, {}, {})
        if layer.planes:
            cause = f"a {kind} QA has {layer.planes} bands; give the whole file."
            require(qa.shape[2:3] == (layer.planes,), cause)
            qa = np.packbits(np.ma.getdata(qa).astype(np.uint8) & 1, axis=2, bitorder="little")
        # Zero is a code of its own, whatever the file declares for its other bands.
        present = holds_data(qa, [value for value in nodata if value])
        codes = np.ma.getdata(qa)
        if codes.dtype.kind == "i" and layer.highest == 256**codes.itemsize - 1 and kind:
            codes = codes.astype(f"u{codes.itemsize}")  # in a signed type, its top bit is a sign
        levels = np.unique(codes[present])
        cause = "the QA holds fractions, so it was scaled or interpolated, or is another band."
        require((levels == np.floor(levels)).all(), cause)
        whole = levels.astype(np.int64)
        if kind and whole.size:
            layer = LAYERS[kind := kind if by_name else self._evident(kind, whole)]
            span = f"the QA has {len(whole)} values from {whole[0]} to {whole[-1]}"
            require(layer.allows(whole), f"{span}, so it is not {layer.name} of the type {kind}.")
        for name in self.classes:
            require_known(f"{kind} class", str(name), layer.classes)
        rules = [*self.rules, *map(layer.classes.__getitem__, self.classes)]
        spoilt = np.isin(codes, levels[matching(whole, rules or layer.usual.values())])
        absent = ~present | np.isin(codes, levels[matching(whole, layer.absent.values())])
        return Flagged(spoilt & ~absent, absent)

    def _evident(self, kind: str, levels: Image) -> str:
        """By its values, since Landsat's collections give the same bits other meanings."""
        kin = [k for k, layer in LAYERS.items() if self.accepts(k) and layer.is_evident(levels)]
        if kind in kin or not kin:
            return kind
        require(len(kin) == 1, f"the QA's values fit {' and '.join(kin)}; give one as its type.")
        return kin[0]
