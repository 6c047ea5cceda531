"""The dates that an output is wanted on. Those that the series lacks join it as empty frames."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float64

from pltd_jax.data.times import Times, are_dates, days_of, in_calendar_of, times_like, written
from pltd_jax.errors import InputError, about, require

Days = Float64[np.ndarray, " dates"]

MOST_DATES = 4000  # estimating them takes time by the cube of their number
DAYS_IN = {"h|hours?": 1 / 24, "|d|days?": 1, "w|weeks?": 7}
MONTHS = "mo|months?"


@dataclass(frozen=True, eq=False)
class Schedule:
    times: Times  # the wanted ones, in the kind of the series' own
    frames: list[int]  # where each is, among the given frames and then the added ones
    given: int  # how many frames the series had
    days: tuple[float, ...]  # of all the frames
    nearest: list[int]  # and the given frame nearest to each

    @property
    def sources(self) -> list[int]:
        """The given frame nearest to each wanted date."""
        return [self.nearest[frame] for frame in self.frames]

    def __str__(self) -> str:
        texts, own = written(np.sort(self.times)), sum(frame < self.given for frame in self.frames)
        span = f"{len(texts)} dates, {texts[0]} to {texts[-1]}"
        return f"the output has {span}; the input has {own} of them."


def schedule_for(times: Any, at: Any, every: Any) -> Schedule | None:
    """For a series with these times. None if it is wanted on them."""
    if at is None and every is None:
        return None
    require(at is None or every is None, "give at or every, not both.")
    require(times is not None, "output dates need a series with dates; give its times.")
    own = np.array(days_of(times))
    require(np.ptp(own), "output dates need a series with at least two different dates.")
    times = times_like(times, own)
    with about("the output dates"):
        wanted = _stepped(times, own, every) if at is None else _listed(times, own, at)
    days, frames = own.tolist(), []
    for day in wanted.tolist():
        found = np.flatnonzero(np.abs(np.subtract(days, day)) < 1e-8)
        if not found.size and are_dates(times):  # a date with no hour means that day's one scene
            found = np.flatnonzero(np.floor(own) == day)
            found = found if found.size == 1 else found[:0]
        frames.append(int(found[0]) if found.size else len(days))
        days += [] if found.size else [day]
    nearest = [*range(len(own)), *(int(np.abs(own - day).argmin()) for day in days[len(own) :])]
    return Schedule(times_like(times, wanted), frames, len(own), tuple(days), nearest)


def _listed(times: Times, own: Days, at: Any) -> Days:
    at = at if np.ndim(at) else [at]
    require(0 < len(at) <= MOST_DATES, f"there are {len(at)}; give from 1 to {MOST_DATES}.")
    wanted = np.array(days_of(in_calendar_of(times, asked := times_like(at, days_of(at)))))
    # Beyond its ends, a series tells about as far as across its longest pause.
    reach = max(np.diff(np.sort(own)).max(), min(np.ptp(own) / 2, 366))
    if (far := (wanted < own.min() - reach) | (wanted > own.max() + reach)).any():
        first, *_, last = written(np.sort(times))
        raise InputError(
            f"{written(asked)[far.argmax()]} lies far outside the series, which runs from {first} "
            f"to {last}. Keep within {reach:.3g} days of that."
        )
    return wanted


def _stepped(times: Times, own: Days, every: Any) -> Days:
    """From the first date, or from its midnight if the steps are whole days."""
    if months := re.fullmatch(rf"\s*([1-9]\d*)\s*(?:{MONTHS})\s*", str(every), re.IGNORECASE):
        return _monthly(times, own, int(months[1]))
    step = _length(every)
    first = np.floor(own.min()) if are_dates(times) and step % 1 == 0 else own.min()
    count = (own.max() - first) / step + 1 + 1e-9
    cause = (
        f"every {every} gives {count:.0f} of them; choose a step that gives {MOST_DATES} at most."
    )
    require(count < MOST_DATES + 1, cause)
    return first + step * np.arange(int(count))


def _monthly(times: Times, own: Days, step: int) -> Days:
    """The first days of months."""
    require(are_dates(times), "months need dates, and the times are counts of days.")
    first, *_, last = (np.datetime64(text[:7]) for text in written(np.sort(times)))
    days = np.array(days_of(in_calendar_of(times, np.arange(first, last + 1))))
    days = days[days >= np.floor(own.min())][::step]
    require(days.size, "no month begins within the series; choose a step in days.")
    return days


def _length(every: Any) -> float:
    """In days."""
    step = np.nan
    if isinstance(every, str):
        for units, days in DAYS_IN.items():
            if match := re.fullmatch(rf"\s*(\d+\.?\d*|\.\d+)\s*(?:{units})\s*", every, re.I):
                step = float(match[1]) * days
    else:
        with suppress(InputError):
            step = np.nan if are_dates(times_like([every], [0])) else days_of([every])[0]
    require(step > 0, f"every is a step such as 10d, 12h, 2w or 1mo, not '{every}'.")
    return step
