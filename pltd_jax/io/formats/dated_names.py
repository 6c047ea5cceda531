"""What the names of a series' files say: when each was taken, and which band it holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pltd_jax.errors import InputError

YEAR = r"(?P<year>19[6-9]\d|20\d\d)"
CLOCK = r"(?:T(?P<hour>\d\d)[-:]?(?P<minute>\d\d)[-:]?(?P<second>\d\d)?)?"
DATES = [
    re.compile(rf"(?<!\d){YEAR}(?P<gap>[-_.]?)(?P<month>\d\d)(?P=gap)(?P<day>\d\d){CLOCK}(?!\d)"),
    re.compile(rf"(?<!\d){YEAR}(?P<month>\d\d)(?P<day>\d\d)(?P<hour>\d\d)(?P<minute>\d\d)"
               r"(?P<second>\d\d)?(?!\d)"),
    # The day of the year: MODIS, AppEEARS, HLS, and Landsat's older scene ids.
    re.compile(rf"(?:(?<![A-Za-z])A|(?i:doy)_?|\.|^L[A-Z]\d{{7}}){YEAR}(?P<ordinal>\d{{3}}){CLOCK}"
               r"(?!\d)"),
]  # fmt: skip
NUMBER = re.compile(r"(\d+)")
SEPARATOR = re.compile(r"[-_. ]")


def date_in(name: str) -> datetime | None:
    """The first one, since a product's name gives its acquisition before its processing."""
    found = [match for pattern in DATES for match in pattern.finditer(name)]
    for match in sorted(found, key=lambda match: match.start("year")):
        parts = match.groupdict("00")
        day = parts.get("ordinal") or f"{parts['month']}-{parts['day']}"
        day_format = "%j" if "ordinal" in parts else "%m-%d"
        text = f"{parts['year']} {day} {parts['hour']}:{parts['minute']}:{parts['second']}"
        with suppress(ValueError):  # digits that only look like a date
            return datetime.strptime(text, f"%Y {day_format} %H:%M:%S")
    return None


def by_date(files: Sequence[Path]) -> list[list[Path]]:
    """The files of each date, in order of time. Those with no date are left out."""
    groups, patterns = defaultdict(list), Counter(map(_pattern, files))
    for file in sorted(files, key=lambda file: _natural(file.name)):
        if date := date_in(file.name):
            groups[date].append(file)
    # Beside a file of the series, one whose name is like no other is a mask or a preview.
    return [
        [file for file in group if patterns[_pattern(file)] > 1] or group
        for _, group in sorted(groups.items())
    ]


def by_band(dates: Sequence[Sequence[Path]]) -> list[dict[str, Path]]:
    """Each date's files by the part of the name that tells them apart, in its natural order."""
    frames = [dict(sorted(_labelled(files), key=lambda pair: _natural(pair[0]))) for files in dates]
    fullest = max(frames, key=len)
    for files, frame in zip(dates, frames, strict=True):
        if frame.keys() != fullest.keys():
            raise InputError(
                f"it has one file for each band ({', '.join(fullest)}), but not on the date of "
                f"{files[0].name}; every date needs the same bands."
            )
    return frames


def _labelled(files: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each name without the words that all begin or end with."""
    names = [SEPARATOR.split(file.stem) for file in files]
    for end in (0, -1):
        while all(names) and len({words[end] for words in names}) == 1:
            for words in names:
                del words[end]
    return [("_".join(words), file) for words, file in zip(names, files, strict=True)]


def _pattern(file: Path) -> str:
    return NUMBER.sub("#", file.name)


def _natural(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part.lower() for part in NUMBER.split(name)]
