"""A list of events, each a time, a signal's name and its new state, as a table of states."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from tdjunta.trajectories._read import table as tables
from tdjunta.trajectories._read.columns import (
    BLANK,
    MISSING,
    ZERO,
    Column,
    Table,
    as_text,
    check_size,
    kinds_of,
    number,
    table_of,
    tidy,
)
from tdjunta.trajectories._read.times import Clock, clock_of, is_time
from tdjunta.trajectories._text import quoted, remarks

_TIME = re.compile(r"(?i)time|changed|updated|^(t|ts|step|tick)$")
_NAME = re.compile(r"(?i)name|signal|entity|tag|channel|sensor|variable|node|gene|pin|device|item")
_STATE = re.compile(r"(?i)^(?!old|prev|last|from).*(state|val|level|status)")


def held(changes: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """At each of ``times``, the value of the latest change. The first also fills the start."""
    rows = np.searchsorted(times, changes[1:])
    return np.repeat(values, np.diff(np.r_[0, rows, len(times)]), axis=0)


def _roles(table: Table, label: str | None, ignore: Sequence[str]) -> list[Column]:
    """The columns of the time, the name and the state. There are none if it lists no events."""
    columns = [column for name, column in table.items() if name not in ignore]
    flags = [column.name for column in columns if not column.is_foreign]
    if label is not None and tidy(label) in table:
        if flags != [tidy(label)] or not _STATE.search(label):
            return []
    elif len(flags) > 1 and not (label and any(c.cells.isin([label]).any() for c in columns)):
        return []
    distinct = {column: len(set(column.others)) for column in columns}

    def as_time(column: Column) -> tuple[bool, bool, int]:
        return bool(_TIME.search(column.name)), ":" in column.others[0], distinct[column]

    def as_state(column: Column) -> tuple[bool, int]:
        booleans, zeros = column.counts[:BLANK].sum(), column.counts[ZERO]
        varies = min(zeros, booleans - zeros)
        return bool(_STATE.search(column.name)), booleans + varies

    def may_name(column: Column) -> bool:
        first, repeats = number(column.others[0]), 2 * distinct[column] <= len(column.others)
        if _NAME.search(column.name):
            return bool(repeats or np.isnan(first))
        return repeats and column not in timed and not first % 1 > 0

    timed = [c for c in columns if c.others and (is_time(c) or _TIME.search(c.name))]
    time = max(timed, key=as_time, default=None)
    switches = [c for c in columns if c != time and c.counts[:BLANK].any()]
    switches = switches or [c for c in columns if c != time and _STATE.search(c.name)]
    state = max(switches, key=as_state, default=None)
    named = [c for c in columns if c.others and c not in (time, state) and may_name(c)]
    name = max(named, key=lambda c: (bool(_NAME.search(c.name)), distinct[c]), default=None)
    return [time, name, state] if time and name and state else []


def trajectory(
    table: Table,
    label: str | None,
    ignore: Sequence[str],
    notes: list[str],
    clock: Clock | None = None,
) -> tables.Trajectory:
    """The trajectory in ``table``, whether its rows are states or events."""
    if not (roles := _roles(table, label, ignore)):
        return tables.trajectory(table, label, ignore, notes, clock)
    time, name, state = roles
    stamps, unit = clock_of(table, time, notes)
    time.check(~np.isfinite(stamps), "is not a time")
    name.check(kinds_of(name.cells) == BLANK, "is no name")
    signals = name.cells.map(lambda cell: tidy(as_text(cell))).astype(str)
    names, times = list(signals.unique()), np.unique(stamps)
    advice = "each time of an event list is a row, and each signal a column"
    check_size(len(times), len(names), advice)
    chosen = None if label is None else tables.find("label", label, names, "signal")
    layout = (
        f"read {len(stamps):,} events, with the time in {quoted(time.name)}, the signal in "
        f"{quoted(name.name)} and its state in {quoted(state.name)}"
    )
    notes.append(f"{layout}.")

    gaps = kinds_of(state.cells) >= BLANK
    gaps[gaps] = [bool(MISSING.fullmatch(as_text(cell))) for cell in state.cells[gaps]]
    events = pd.DataFrame({"signal": signals, "state": state.cells, "time": stamps})[~gaps]
    if np.sum(np.diff(stamps) < 0) > np.sum(np.diff(stamps) > 0):  # the newest is first
        events = events[::-1]
    columns, firsts = {signal: np.zeros(len(times), bool) for signal in ignore}, {}
    for signal, own in events.sort_values("time", kind="stable").groupby("signal"):
        column, changes = Column(signal, own.state.astype(object)), own.time.to_numpy()
        if signal in ignore or (column.is_foreign and signal != chosen):
            continue
        values = column.numbers() if column.is_foreign else column.signs(True) < 0
        columns[signal] = held(changes, values, times)
        firsts[signal] = int(np.searchsorted(times, changes[0]))
        if values.dtype == bool:  # an event is a change
            columns[signal][: firsts[signal]] ^= True
    used = [signal for signal in names if signal in columns]
    if len(used) < 2:
        raise ValueError(
            f"{layout}, but found {len(used)} Boolean signals, not 2 or more; "
            "write each event as a time, a signal's name, and on or off"
        )
    # Start once every signal has a state, unless that costs over a tenth of the log.
    early = [n for signal, n in firsts.items() if 10 * n <= len(times) or signal == chosen]
    start = max(early, default=0)
    late = [signal for signal, first in firsts.items() if first > start]
    spellings = pd.Series(used).str.normalize("NFKC").str.casefold().str.rstrip(".")
    alike = list(compress(used, spellings.duplicated(keep=False)))
    ties = int(events.duplicated(["signal", "time"]).sum())
    notes += remarks(
        {
            "left out the signals that are not Boolean": [n for n in names if n not in columns],
            "names that are nearly the same are read as different signals": alike,
            "events with no state, over which the last state is held": int(gaps.sum()),
            "events that another of the same time and signal replaces": ties,
            "times left out at the start, before the signals have a state": start,
            "taken to be in the other state until their first event": late,
        }
    )
    wide = table_of(used, (columns[signal][start:] for signal in used), notes)
    ignore = [signal for signal in ignore if signal not in table]
    return tables.trajectory(wide, label, ignore, notes, (times[start:], unit))
