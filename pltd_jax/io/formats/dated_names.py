"""What the names of a series' files say: when each was taken, and which band it holds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pltd_jax.data.times import packed_date
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats.providers import BAND, PROVIDERS, provider_of, seen_by

YEAR = r"(?:19[6-9]\d|20\d\d)"
STAMPS = [
    *(provider.stamp for provider in PROVIDERS.values() if provider.stamp),
    rf"(?<!\d)({YEAR}([-_.]?)\d\d\2\d\d(?:T\d\d[-:]?\d\d(?:[-:]?\d\d)?)?)(?!\d)",
    rf"(?<!\d)({YEAR}(?:\d\d){{3,5}})(?!\d)",
]
YEAR_LAST = rf"(?<!\d)(\d\d)[-_.]?(\d\d)[-_.]?({YEAR})(?!\d)"
# These may be mere numbers, so one counts only if every name that has it gives a date.
LOOSE = {
    rf"(?<![A-Za-z\d])({YEAR})[-_.]?(\d{{3}})(?!\d)": ["%Y %j"],
    YEAR_LAST: ["%d %m %Y", "%m %d %Y"],
    rf"(?<!\d)(\d\d?)[-_ ]?([A-Za-z]{{3}})[-_ ]?({YEAR})(?!\d)": ["%d %b %Y"],
    rf"(?<![A-Za-z\d])({YEAR})[-_.]?(\d\d)(?!\d)": ["%Y %m"],
}
NUMBER = re.compile(r"(\d+)")


def date_in(name: str) -> datetime | None:
    """The first one, since a product's name gives its acquisition before its processing."""
    found = [match for stamp in STAMPS for match in re.finditer(stamp, name)]
    stamps = (re.sub(r"\D", "", match[1]) for match in sorted(found, key=lambda m: m.start(1)))
    return next(filter(None, map(packed_date, stamps)), None)


def readings_of(files: Sequence[Path]) -> list[tuple[datetime | None, ...]]:
    """Each file's date, in every way that all the names can be read."""
    if any(dates := tuple(date_in(file.name) for file in files)):
        return [dates]
    for form, spellings in LOOSE.items():
        found, readings = [re.search(form, file.name) for file in files], set()
        for spelling in spellings if any(found) else ():
            with suppress(ValueError):
                texts = (match and " ".join(match.groups()) for match in found)
                readings.add(tuple(datetime.strptime(t, spelling) if t else None for t in texts))
        if readings:
            return list(readings)
    return []


def dates_of(files: Sequence[Path]) -> Sequence[datetime | None]:
    """None for all, unless they can be read in just one way."""
    readings = readings_of(files)
    return readings[0] if len(readings) == 1 else [None] * len(files)


def by_band(dates: Sequence[Sequence[Path]]) -> list[dict[str, Path]]:
    """Each date's files by the part of the name that tells them apart, in its natural order."""
    mixed = len({provider_of(file.name) for files in dates for file in files}) > 1
    frames = [_labelled(files, mixed) for files in dates]
    fullest = max(frames, key=len)
    for files, frame in zip(dates, frames, strict=True):
        require(len(frame) == len(files), f"two files of the date of {files[0].name} are one band.")
        if frame.keys() != fullest.keys():
            raise InputError(
                f"it has one file for each band ({', '.join(fullest)}), but the date of "
                f"{files[0].name} has {', '.join(frame)}; every date needs the same bands."
            )
    return [{label: frame[label] for label in fullest} for frame in frames]


def pattern_of(file: Path) -> str:
    """What the names of one series share. A number may end in letters, as 8A and 24b4 do."""
    return re.sub(r"\d[\da-f]*", "#", file.stem.lower())


def natural(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part.lower() for part in NUMBER.split(name)]


def _labelled(files: Sequence[Path], by_light: bool) -> dict[str, Path]:
    """By each name without the words that all begin or end with."""
    names = [re.split(r"[-_. ]", file.stem) for file in files]
    for end in (0, -1):
        while all(names) and len({words[end] for words in names}) == 1:
            for words in names:
                del words[end]
    labels, found = dict(zip(files, map("_".join, names), strict=True)), {}
    for file, label in sorted(labels.items(), key=lambda pair: natural(pair[1])):
        light = by_light and seen_by(file.name, label)
        found[BAND.sub(light, label) if light else label] = file
    return found
