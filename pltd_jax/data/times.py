"""Turns the ways that users give dates into days."""

import datetime
import math
import numbers
import re
from contextlib import suppress
from typing import Any

import numpy as np
from jaxtyping import Shaped
from numpy.typing import ArrayLike

from pltd_jax.errors import InputError, require

Times = Shaped[np.ndarray, " frames"]  # dates, durations or numbers of days

EPOCH = datetime.datetime(1970, 1, 1)
DAY = datetime.timedelta(days=1)


def packed_date(text: str) -> datetime.datetime | None:
    """Of digits from the year down: 202103, 2021073, 20210314, 202103141030 and so on."""
    if not re.fullmatch(r"(19|20)\d{4,12}", text):
        return None
    spelling = "%Y%j%H%M%S"[: len(text) - 3] if len(text) % 2 else "%Y%m%d%H%M%S"[: len(text) - 2]
    with suppress(ValueError):
        date = datetime.datetime.strptime(text, spelling)
        return date if date.strftime(spelling) == text else None
    return None


def times_of(times: Any) -> Times:
    """Checked, and in the kind that they were given in."""
    times = times if np.ndim(times) else [times]
    return times_like(times, days_of(times))


def times_like(given: Any, days: ArrayLike) -> Times:
    """Days as dates of the given times' calendar, as durations or as numbers, as those are."""
    first, values = np.asarray(given)[0], np.array(days, float)
    # A float64 of days is exact to about a microsecond.
    steps = np.rint(values * 86_400_000).astype("timedelta64[ms]")
    if hasattr(first, "calendar"):
        return np.array([_epoch_of(first) + step for step in steps.tolist()])
    if isinstance(first, np.timedelta64 | datetime.timedelta):
        return steps
    is_count = isinstance(first, numbers.Real) and days_of(given)[0] == first
    return values if is_count else np.datetime64(EPOCH, "ms") + steps


def are_dates(times: Times) -> bool:
    return times.dtype.kind in "MO"


def in_calendar_of(own: Times, times: Times) -> Times:
    """A model's year may have 360 days, so a date is carried over by its month and its day."""
    if own.dtype != object or times.dtype.kind != "M":
        return times
    names = "year", "month", "day", "hour", "minute", "second"
    dates = times.astype("datetime64[s]").tolist()
    try:
        return np.array([own[0].replace(**{n: getattr(d, n) for n in names}) for d in dates])
    except ValueError as error:
        raise InputError(f"a date is not in the calendar {own[0].calendar}: {error}.") from None


def written(times: Times) -> list[str]:
    """Dates as ISO text, with the hour only if one has it. Other times as numbers of days."""
    if not are_dates(times):
        return [f"{day:.10g}" for day in days_of(times)]
    texts = [each.isoformat()[:19] for each in times.astype(object)]
    return texts if any(text[11:] != "00:00:00" for text in texts) else [t[:10] for t in texts]


def days_of(times: Any) -> tuple[float, ...]:
    """Dates as days since 1970-01-01 in UTC. Durations are in days, and so are plain numbers."""
    values = np.asarray(times)
    require(values.ndim == 1, "the times must be a flat list, with one date for each frame.")
    if values.dtype.kind in "iuf" and values.size:  # 20210314 is a date, not 55,000 years
        texts = [f"{value:.15g}" for value in values]
        cause = f"the time {texts[0]} may be a date or a count of days; write it as 2021-03-14."
        if all(dates := [*map(packed_date, texts)]):
            values = np.array(dates)
        else:
            require(not all(len(text) == 6 and packed_date(f"20{text}") for text in texts), cause)
    days = [_days(value) for value in values]
    hidden = np.ma.getmaskarray(times) if np.ma.isMaskedArray(times) else False
    if (absent := np.flatnonzero(~np.isfinite(days) | hidden)).size:
        raise InputError(
            f"time {absent[0] + 1} of {len(days)} is missing (NaT or NaN); every frame needs one."
        )
    return tuple(days)


def days_for(shape: tuple[int, ...], times: Any) -> tuple[float, ...]:
    """The days of the last axis of an image."""
    days = days_of(times)
    require(len(shape) > 2, f"there are times, but the data is one plane of {shape}, not a series.")
    require(len(days) == shape[-1], f"there are {len(days)} times for {shape[-1]} frames.")
    return days


def _days(value: Any) -> float:
    if isinstance(value, str):
        value = _from_iso(str(value).strip())
    if value is None or value != value:  # NaN, and every library's NaT
        return math.nan
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]") - np.datetime64(EPOCH)
    if isinstance(value, np.timedelta64):
        return float(value.astype("timedelta64[us]") / np.timedelta64(1, "D"))
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, datetime.timedelta):
        return value / DAY
    if hasattr(value, "to_timestamp"):  # a pandas period
        value = value.to_timestamp()
    if isinstance(value, datetime.datetime):
        return (value - EPOCH.replace(tzinfo=value.tzinfo and datetime.UTC)) / DAY
    if isinstance(value, datetime.date):
        return (value - EPOCH.date()) / DAY
    if hasattr(value, "calendar"):  # cftime, whose years may have 360 days
        return float((value - _epoch_of(value)) / DAY)
    raise InputError(f"the time {value} is neither a date nor a number of days.")


def _epoch_of(date: Any) -> Any:
    return date.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)


def _from_iso(text: str) -> datetime.datetime | np.datetime64:
    with suppress(ValueError):
        return packed_date(text) or datetime.datetime.fromisoformat(text)
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}(-\d\d)?|NaT|", text):
            return np.datetime64(text)
    raise InputError(f"the time '{text}' is not a date written as 2021-03-14 or 2021-03-14T10:30.")
