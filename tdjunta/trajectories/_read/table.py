"""From a table to a trajectory: which column plays which part."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tdjunta._objects import checks
from tdjunta._objects.checks import Floats, Signs
from tdjunta.trajectories._read.columns import SIDEWAYS, Table, number, states, tidy
from tdjunta.trajectories._read.times import Clock, find_clock, is_time
from tdjunta.trajectories._text import listing, quoted, remarks


@dataclass(frozen=True)
class Trajectory:
    """A file's contents, ready for :func:`tdjunta.fit`.

    Attributes:
        x: The states, as ±1.
        y: The labels: ±1, or floats if they are real.
        names: The names of the columns of ``x``.
        label: The name of the label's column.
        notes: Whatever was left out or assumed in reading the file.
        times: The time of each row, if the file gives it. Dates are in seconds from the first.
        time_unit: ``"rows"`` if there are no times, or else their unit or their column's name.

    Example:
        >>> import tdjunta as tj
        >>> log = tj.trajectories.read(tj.results_folder() / "logs/monitor.vcd", label="alarm")
        >>> log.x.shape, log.names[:3], log.time_unit
        ((10000, 37), ('clk', 'led', 'line[31]'), 'ns')
    """

    x: Signs
    y: Signs | Floats
    names: tuple[str, ...]
    label: str
    notes: tuple[str, ...]
    times: Floats | None = None
    time_unit: str = "rows"


def find(what: str, name: str, names: Collection[str], kind: str = "column") -> str:
    """The one of ``names`` that the user means by ``name``."""
    for spelling in (tidy(name), tidy(name).removeprefix("# ")):
        if spelling in names:
            return spelling
    if any(other.startswith(f"{tidy(name)} (column ") for other in names):
        raise ValueError(f"more than one column is named {quoted(name)}; add '(column N)'")
    hint = f"{checks.suggestion(name, names, quoted)}; the {kind}s are {listing(list(names))}"
    raise ValueError(f"{what} must name a {kind}, got {quoted(name)}{hint}")


def trajectory(
    table: Table,
    label: str | None,
    ignore: Sequence[str],
    notes: list[str],
    clock: Clock | None = None,
) -> Trajectory:
    """Split the columns into the label, the states and those to leave out."""
    if (rows := max((len(column.cells) for column in table.values()), default=0)) < 2:
        raise ValueError(f"too few rows: found {rows} with data")
    if len(table) > rows and 2 * len(set(next(iter(table.values())).others)) > rows:
        notes.append(f"there are more columns than rows: {SIDEWAYS}, or give --label a row.")
    ignored = [find("ignore", name, table) for name in ignore]
    chosen = None if label is None else table[find("label", label, table)]
    if chosen and chosen.name in ignored:
        raise ValueError(f"the label, {quoted(chosen.name)}, must not be ignored")

    rest = [column for name, column in table.items() if name not in ignored and column != chosen]
    kept = [column for column in rest if not column.is_foreign]
    timed = [column for column in rest if column.is_foreign and is_time(column)]
    foreign = [column.name for column in rest if column.is_foreign and column not in timed]
    notes += remarks(
        {
            "left out, as asked": ignored,
            "left out, as a time or an index": [column.name for column in timed],
            "left out the columns that are not Boolean": foreign,
        }
    )
    if (found := len(kept) + bool(chosen)) < 2:
        advice = f"; not Boolean: {listing(foreign)}; give each signal a column of 0 and 1"
        reason = f"a state and a label need 2 Boolean columns, found {found}"
        raise ValueError(reason + advice * bool(foreign))
    if chosen is None:
        chosen = kept.pop()
        notes.append(f"the label is the last Boolean column, {quoted(chosen.name)}.")
    stamps, unit = clock or find_clock(table, timed, notes) or (None, "rows")
    is_level = chosen.has_two_levels and np.isfinite(number(chosen.others[0]))
    is_real = label is not None and chosen.others and (is_level or chosen.is_foreign)
    signs = states(kept if is_real else [*kept, chosen], notes)
    x, y = signs[: len(kept)].T, chosen.numbers() if is_real else signs[-1]
    names = tuple(column.name for column in kept)
    return Trajectory(x, y, names, chosen.name, tuple(notes), stamps, unit)
