"""Times: which columns look like one, and their values as numbers."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tdjunta._objects.checks import Floats
from tdjunta.trajectories._read.columns import OTHER, Column, Table, as_text, numbers, tidy
from tdjunta.trajectories._text import quoted, remarks

UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12, "fs": 1e-15}
UNITS |= {"µs": 1e-6, "μs": 1e-6, "sec": 1.0, "min": 60.0, "h": 3600.0}
_NAME = re.compile(r"(?i)(^|[\W_])(t|time|timestamp|date|datetime|index|idx|step|row)($|[\W_])")
_CELL = re.compile(r"\d:\d\d|\d+([-/. ])\w+\1\d+|\w+ \d+, \d{4}")
_WITH_UNIT = re.compile(rf"(.*\d)\s*({'|'.join(UNITS)})")
_UNIT_IN_NAME = re.compile(rf"(?:^|[\W_])({'|'.join(UNITS)})\W*$")
_CLOCK = re.compile(r"(?i)T?(\d+):(\d\d)(?::(\d\d))?(?:[.,:](\d+))?\s*([ap]m)?")
_UNREAD = re.compile(r"(?<=0:00) +[A-Z]{2,5}\b|_")  # by pandas, such as the zone CEST
_ZONE = re.compile(r":\d[\d. ]*(Z|[-+]\d\d)")
_INDEX = re.compile(r"(?i)column \d+|index|idx|row|id|#|unnamed: 0|__index_level_0__")
_DAY = 86_400

Clock = tuple[Floats, str]  # the rows' times, and their unit


def is_time(column: Column) -> bool:
    """Whether a column is a time or an index: by its name, its form or its order."""
    if 2 * column.counts[OTHER] < len(column.cells):
        return False
    texts = column.others
    formed = all(_CELL.search(text) or _WITH_UNIT.fullmatch(tidy(text)) for text in texts)
    values = pd.Series(numbers(pd.Series(texts))).dropna()
    ordered = values.is_monotonic_increasing or values.is_monotonic_decreasing
    counts = ordered and values.nunique() > 1 and len(values) >= 0.9 * len(texts)
    return bool((_NAME.search(column.name) and len(set(texts)) > 2) or formed or counts)


def clock_of(table: Table, column: Column, notes: list[str]) -> Clock:
    """``column`` as times. A time of day is joined to a date in the column before."""
    cells, columns = column.cells, list(table.values())
    for dates in columns[: columns.index(column)][-1:]:
        is_date = dates.others and _CELL.search(dates.others[0])
        if is_date and re.match(r"\s*\d+:\d\d", str(cells.iloc[0])):
            days = dates.cells.astype(str).str.replace(r"[ T]0+:00(:00)?$", "", regex=True)
            cells = (days + " " + cells.astype(str)).fillna("")
    return parse(column.name, cells, notes)


def find_clock(table: Table, timed: Sequence[Column], notes: list[str]) -> Clock | None:
    """The times in one of ``timed``, if they mostly go one way and tell the rows apart."""
    for column in sorted(timed, key=lambda column: "time" not in column.name.lower()):
        if _INDEX.fullmatch(column.name) and all(tidy(text).isdigit() for text in column.others):
            continue
        values, unit = clock_of(table, column, notes)
        if unit in list(table)[2:] and unit not in UNITS and not _NAME.search(unit):
            continue  # a meter, which only rises
        back, on = sorted(np.count_nonzero(np.diff(values) * way > 0) for way in (1, -1))
        if np.isfinite(values).all() and 2 * on >= len(values) and 2 * back <= on:
            if values[-1] < values[0]:
                notes.append(f"{quoted(column.name)} falls: the earliest rows may be held out.")
            return values, unit
    named = [column.name for column in timed if not _INDEX.fullmatch(column.name)]
    notes += remarks({"a lag is in rows, as no time for each was found in": named})
    return None


def parse(name: str, cells: pd.Series, notes: list[str]) -> Clock:
    """A column's times, with NaN for a bad cell, and their unit: failing that, its ``name``."""
    if cells.dtype.kind in "mM":
        return _seconds(pd.Index(cells), notes), "s"
    middle = tidy(as_text(cells.iloc[len(cells) // 2]))
    is_number = np.isfinite(numbers(pd.Series([middle]))[0]) and middle.count(".") < 2
    if is_number or not (_WITH_UNIT.fullmatch(middle) or _CELL.search(middle)):
        return numbers(cells), unit[1] if (unit := _UNIT_IN_NAME.search(name)) else name
    texts = pd.Series([tidy(as_text(cell)) for cell in cells.tolist()])
    if not _WITH_UNIT.fullmatch(middle):
        return _dates(texts, notes), "s"
    parts = texts.str.extract(f"^{_WITH_UNIT.pattern}$")
    return numbers(parts[0].fillna(texts)) * parts[1].map(UNITS).fillna(0).to_numpy(), "s"


def _seconds(moments: pd.Index, notes: list[str]) -> Floats:
    """Seconds from the first moment. The hour that is repeated as summer time ends counts twice."""
    seconds = np.array((moments - moments[0]) / pd.Timedelta(seconds=1))
    if not isinstance(moments, pd.DatetimeIndex) or moments.tz:
        return seconds
    order = slice(None, None, -1 if np.nansum(np.sign(np.diff(seconds))) < 0 else 1)
    hours, forward = moments[order].floor("h"), seconds[order]
    drops = np.diff(forward) < -300
    back = np.r_[False, drops & (hours[1:] == hours[:-1])]
    # Clocks go back on a weekend's night: in autumn, north or south of the equator.
    back &= (hours.day_of_week >= 5) & hours.hour.isin([23, 0, 1, 2, 3])
    back &= hours.month.isin([3, 4, 9, 10, 11])
    # A list that is sorted by signal goes back to its first hour, and visits each hour many times.
    for hour in hours[back & ((hours > hours.min()) | (drops.sum() == 1))].unique():
        inside = hours == hour
        again = pd.Series(back & inside).groupby(np.cumsum(~inside)).cummax().to_numpy() & inside
        forward += 3600 * (again | (hours > hour))
        notes.append(f"the hour from {hour:%Y-%m-%d %H:%M} comes twice: summer time ends there.")
    return seconds


def _dates(texts: pd.Series, notes: list[str]) -> Floats:
    """Seconds from the first of some dates, times of day, or both."""

    def moments(texts: pd.Series, **form: object) -> pd.DatetimeIndex:
        with warnings.catch_warnings(action="ignore"):  # about the names of time zones
            found = pd.DatetimeIndex(pd.to_datetime(texts, utc=True, errors="coerce", **form))
        return found if _ZONE.search(texts[0]) else found.tz_localize(None)

    if not (found := moments(texts, format="ISO8601")).hasnans:
        return _seconds(found, notes)
    if re.match(r"\d+ days?\b", texts[0]):
        return _seconds(pd.Index(pd.to_timedelta(texts, errors="coerce")), notes)
    # Text of no fixed format is slow to parse, so pandas is given each day once, without its time.
    seconds = np.array([_clock(text) for text in texts])
    which, dates = pd.factorize(texts.str.replace(_CLOCK, " 0:00 ", regex=True))
    if len(dates) == 1:
        seconds = np.unwrap(seconds, period=_DAY)  # a time of day starts again at midnight
    # The day comes before the month, or after it: whichever makes the log jump less.
    dates = pd.Series([_UNREAD.sub(" ", date) for date in dates])
    readings = [moments(dates, format="mixed", dayfirst=first)[which] for first in (False, True)]
    days = min(readings, key=lambda days: abs(days.diff()).to_series().sum())
    if len(dates) == 1 and (days.hasnans or not re.search(r"\d[-/.]\w+[-/.]\d", dates[0])):
        return seconds
    return _seconds(days + pd.to_timedelta(seconds, "s"), notes)


def _clock(text: str) -> float:
    if not (found := _CLOCK.search(text)):
        return 0
    hours, minutes, seconds, digits, half = found.groups()
    if digits and not seconds:  # a spreadsheet's mm:ss.0
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + float(f"{seconds or 0}.{digits or 0}")
