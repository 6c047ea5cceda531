"""How a file is read, and which of its entries are filled. Fields are named as the flags are."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pltd_jax.data.quality import listed
from pltd_jax.data.times import Times, times_of
from pltd_jax.errors import require, require_known
from pltd_jax.io.inputs.dates import Dates, read_dates, typed_dates
from pltd_jax.io.inputs.quality import Quality
from pltd_jax.io.inputs.references import one_each

File = str | os.PathLike[str]

COLLARS, NEVER_OBSERVED = ("auto", "keep", "concave", "fill"), ("fill", "keep")


@dataclass(frozen=True, eq=False)
class Reading:
    """Checked as far as that can be without the input."""

    # How the input is read
    series: bool = False
    variable: str | Sequence[str] | None = None
    band_axis: int | None = None
    time_axis: int | None = None
    times: Any = None
    reference: File | Sequence[File] = ()
    reference_times: Any = None
    weights: File | None = None
    weights_variable: str | None = None
    # Which dates are wanted
    at: Any = None
    every: Any = None
    # Which entries are filled
    missing: File | None = None
    observed: File | None = None
    nodata: float | None = None
    qa: File | None = None
    qa_band: int | None = None
    qa_variable: str | None = None
    qa_type: str | None = None
    qa_classes: Sequence[str] = ()
    qa_bits: Sequence[int] = ()
    qa_values: Sequence[int] = ()
    grow: int = 0
    # Which are left alone
    outside: File | None = None
    outside_variable: str | None = None
    outside_values: Sequence[float] = ()
    collar: Literal["auto", "keep", "concave", "fill"] = "auto"
    never_observed: Literal["fill", "keep"] = "fill"
    keep_bands: Sequence[int] = ()
    guide_bands: Sequence[int] | None = None

    def __post_init__(self) -> None:
        require(not (self.missing and self.observed), "give --missing or --observed, not both.")
        require_known("collar", self.collar, COLLARS)
        require_known("never_observed", self.never_observed, NEVER_OBSERVED)
        cause = "--outside_values needs the mask that holds them: --outside or --outside_variable."
        require(self.names_outside or not listed(self.outside_values), cause)
        _ = (
            self.dates,
            self.wanted_dates,
            self.reference_dates,
        )  # which refuses what is wrong with them
        cause = "--grow needs a mask to grow: --missing, --observed or a QA."
        require(self.quality or self.missing or self.observed or not self.grow, cause)

    @cached_property
    def quality(self) -> Quality | None:
        codes = [listed(each) for each in (self.qa_classes, self.qa_bits, self.qa_values)]
        is_placed = self.qa or self.qa_variable or self.qa_band is not None
        return Quality.of(self.qa_type, *codes) if is_placed or self.qa_type or any(codes) else None

    @cached_property
    def dates(self) -> Dates | None:
        return dates_from(self.times, "--times")

    @cached_property
    def wanted_dates(self) -> Times | None:
        return dates.times if (dates := dates_from(self.at, "--at")) else None

    @cached_property
    def reference_dates(self) -> list[Dates | None]:
        each = (None if isinstance(t, str) and not t else t for t in self._reference_times)
        return [dates_from(times, "--reference_times") for times in each]

    @property
    def names_outside(self) -> bool:
        return bool(self.outside or self.outside_variable)

    @property
    def references(self) -> list[Path]:
        return [path_of(file) for file in listed(self.reference)]

    @property
    def files(self) -> list[Path]:
        """Those that are read besides the input."""
        lists = map(file_of_dates, (self.times, self.at, *self._reference_times))
        named = self.missing, self.observed, self.outside, self.qa, self.weights, *lists
        return [path_of(file) for file in named if file] + self.references

    @property
    def _reference_times(self) -> list[Any]:
        return one_each(self.reference_times, len(self.references))


def dates_from(times: Any, flag: str) -> Dates | None:
    """Of a file, of a text with commas, or as `restore` takes them."""
    if file := file_of_dates(times):
        return read_dates(file, flag)
    if isinstance(times, str):
        return typed_dates(times, flag)
    return None if times is None else Dates(times_of(times), flag)


def file_of_dates(times: Any) -> Path | None:
    if isinstance(times, str):
        has_suffix = re.search(r"\.[A-Za-z]+$", times)
        is_file = has_suffix or os.path.exists(os.path.expanduser(times))  # noqa: PTH110, PTH111
        return path_of(times) if is_file else None
    return path_of(times) if isinstance(times, os.PathLike) else None


def path_of(file: File) -> Path:
    is_path = isinstance(file, str | os.PathLike)
    require(is_path, f"a file is named by its path, not by a {type(file).__name__}.")
    return Path(file).expanduser()
