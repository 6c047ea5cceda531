"""Dates as people type them: a list with commas, or a text file with one on each line."""

import csv
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pltd_jax.data.times import PACKED_DATE, days_of
from pltd_jax.errors import InputError, require

SPELLINGS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Cells = Sequence[tuple[str, str]]  # where each is, for a message, and its text


def typed_days(text: str) -> tuple[float, ...]:
    return _days([("--times", cell.strip()) for cell in text.strip(", ").split(",")])


def read_days(path: Path) -> tuple[float, ...]:
    """Titles, a heading, comments, empty lines and columns that hold no dates are passed over."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it in that encoding.") from None
    except OSError as error:
        raise InputError(f"cannot read the times in {path}: {error.strerror}.") from None
    rows = [(f"line {number} of {path}", _cells(line)) for number, line in enumerate(lines, 1)]
    rows = [(place, cells) for place, cells in rows if any(cells)]
    is_time = _is_date if any(any(map(_is_date, cells)) for _, cells in rows) else NUMBER.fullmatch
    rows = list(itertools.dropwhile(lambda row: not any(map(is_time, row[1])), rows))
    require(rows, f"{path} holds no dates; write one on each line, as 2021-03-14.")
    columns = {index for _, cells in rows for index, cell in enumerate(cells) if is_time(cell)}
    cause = f"{path} has times in {len(columns)} columns; keep one time on each line."
    require(len(columns) == 1, cause)
    [column] = columns
    for place, cells in rows:
        require(any(cells[column : column + 1]), f"{place} has no date; remove it, or give it one.")
    return _days([(place, cells[column]) for place, cells in rows])


def _cells(line: str) -> list[str]:
    line = line.partition("#")[0].replace("\0", "")
    if _is_date(line.strip(" ,")):  # March 14, 2021 is one cell
        return [line.strip(" ,")]
    delimiter = next((mark for mark in "\t;|" if mark in line), ",")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _days(cells: Cells) -> tuple[float, ...]:
    texts = [text for _, text in cells]
    if all(map(NUMBER.fullmatch, texts)) and not any(map(PACKED_DATE.fullmatch, texts)):
        return days_of([float(text) for text in texts])
    for place, text in cells:
        require(_is_date(text), f"{place}: '{text}' is not a date; write it as 2021-03-14.")
    # One date whose day is over 12 settles the order for all.
    readings = [_readings(text) for text in texts]
    settled = {spelling for each in readings if len(each) == 1 for spelling in each}
    days = []
    for (place, text), each in zip(cells, readings, strict=True):
        dates = {each[spelling] for spelling in each.keys() & settled or each}
        mixed = {"%d %m %Y", "%m %d %Y"} <= settled
        cause = f"{place}: '{text}' may have the day or the month first; write it as 2021-03-14."
        require(len(dates) == 1 and not mixed, cause)
        days.append(dates.pop())
    return days_of(days)


def _is_date(text: str) -> bool:
    return bool(_readings(text))


def _readings(text: str) -> dict[str, datetime]:
    """By spelling."""
    if NUMBER.fullmatch(text) and not PACKED_DATE.fullmatch(text):
        return {}
    with suppress(ValueError):
        return {"ISO": datetime.fromisoformat(text)}
    words, found = " ".join(re.split(r"[-/.,\s]+", text)), {}
    for spelling, clock in itertools.product(SPELLINGS, CLOCKS if ":" in text else CLOCKS[:1]):
        with suppress(ValueError):
            found[spelling] = datetime.strptime(words, spelling + clock)
    return found
