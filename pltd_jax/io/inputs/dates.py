"""Dates as people type them: a list with commas, or a text file with one on each line."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pltd_jax.data.times import Times, days_of, packed_date, times_of
from pltd_jax.errors import InputError, require
from pltd_jax.io.formats.suffixes import named_format

SPELLINGS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
    *("%Y %m", "%m %Y", "%b %Y", "%B %Y"),
)
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Cells = Sequence[tuple[str, str]]  # where each is, for a message, and its text


class Dates(NamedTuple):
    times: Times
    flag: str  # that gave them
    columns: Sequence[Sequence[str]] = ()  # the others of their table

    @property
    def days(self) -> tuple[float, ...]:
        return days_of(self.times)

    def of(self, frames: Sequence[Sequence[Path]]) -> Times:
        """Those of these frames' files: by name if a column names them, and else in order."""
        refusal = ""
        for column in self.columns if frames else ():
            rows = _rows_naming(frames, column)
            days = [{self.times[row] for row in each} for each in rows]
            pairs = zip(frames, days, strict=True)
            if not (unclear := [(files[0], len(each)) for files, each in pairs if len(each) != 1]):
                return np.array([each.pop() for each in days])
            named = [column[each[0]] for each in rows if len(each) == 1]
            has_files = any(named_format(Path(cell)) not in (None, "folder") for cell in column)
            if has_files or not all(map(str.isdecimal, named)):  # a number may match by chance
                file, count = unclear[0]
                refusal = f"{self.flag} has {count} dates for {file}, which needs one."
        require(not refusal, refusal)
        return self.times


def typed_dates(text: str, flag: str) -> Dates:
    return Dates(_times([(flag, cell.strip()) for cell in text.strip(", ").split(",")]), flag)


def read_dates(path: Path, flag: str = "--times") -> Dates:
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
    others = [*itertools.zip_longest(*(cells for _, cells in rows), fillvalue="")]
    del others[column]
    return Dates(_times([(place, cells[column]) for place, cells in rows]), flag, others)


def _rows_naming(frames: Sequence[Sequence[Path]], column: Sequence[str]) -> list[list[int]]:
    """By a file's path, or else its name or stem, or else its first words, as a scene's id is."""
    rows = defaultdict(list)
    for row, cell in enumerate(column):
        *folders, name = re.split(r"[/\\]", cell.lower())
        for key in {name, "/".join([*folders[-1:], name])}:
            rows[key].append(row)

    def of(file: Path) -> list[int]:
        name = file.name.lower()
        starts = [name[: end.start()] for end in re.finditer(r"[-_.]|$", name)]
        keys = f"{file.parent.name.lower()}/{name}", *reversed(starts)
        return next((rows[key] for key in keys if key and key in rows), [])

    return [sorted({row for file in files for row in of(file)}) for files in frames]


def _cells(line: str) -> list[str]:
    line = line.partition("#")[0].replace("\0", "")
    if _is_date(line.strip(" ,")):  # March 14, 2021 is one cell
        return [line.strip(" ,")]
    delimiter = next((mark for mark in "\t;|" if mark in line), ",")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _times(cells: Cells) -> Times:
    texts = [text for _, text in cells]
    if all(map(NUMBER.fullmatch, texts)) and not any(map(_is_date, texts)):
        return times_of([float(text) for text in texts])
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
    return times_of(days)


def _is_date(text: str) -> bool:
    return bool(_readings(text))


def _readings(text: str) -> dict[str, datetime]:
    """By spelling."""
    if NUMBER.fullmatch(text) or re.fullmatch(r"\d{4}[-_/]\d{3}", text):
        return {"ISO": date} if (date := packed_date(re.sub(r"\b[-/]|_", "", text))) else {}
    with suppress(ValueError):
        return {"ISO": datetime.fromisoformat(text)}
    words, found = " ".join(re.split(r"[-/.,\s]+", text)), {}
    for spelling, clock in itertools.product(SPELLINGS, CLOCKS if ":" in text else CLOCKS[:1]):
        with suppress(ValueError):
            found[spelling] = datetime.strptime(words, spelling + clock)
    return found
