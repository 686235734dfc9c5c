"""The data that ``fit`` is given, as arrays or as a data frame, checked and made one trajectory."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tdjunta._objects import checks
from tdjunta.trajectories._read import events
from tdjunta.trajectories._read.arrays import frame_columns, is_frame
from tdjunta.trajectories._read.columns import check_size, table_of
from tdjunta.trajectories._read.table import Trajectory, find
from tdjunta.trajectories._read.times import Clock, clock_of, parse


def as_trajectory(x: Any, y: Any, names: object, times: Any) -> Trajectory:
    if isinstance(x, Trajectory):
        if y is not None:
            raise ValueError("y must be left out if x is a Trajectory, which has its own labels")
        data = x
    elif is_frame(x):
        data = _from_frame(x, y, times)
        times = None
    else:
        x = checks.signs("x", x)
        if x.ndim != 2 or len(x) < 2 or x.shape[1] < 1:
            raise ValueError(
                f"x must have shape (rows, columns) with 2 rows or more, got {x.shape}"
            )
        check_size(*x.shape)
        data = Trajectory(x, _labels(y, len(x)), tuple(f"x{j}" for j in range(x.shape[1])), "y", ())
    if names is not None:
        data = dataclasses.replace(data, names=_names(names, len(data.names)))
    if times is not None:
        values, unit = _clock(times, len(data.y))
        data = dataclasses.replace(data, times=values, time_unit=unit)
    return data


def _from_frame(frame: Any, y: Any, times: Any) -> Trajectory:
    names, columns = frame_columns(frame)
    label, clock, ignore, notes = y, None, list[str](), list[str]()
    if y is not None and not isinstance(y, str):
        # A column of the frame that is passed as the label is not also a state.
        label, values = str(getattr(y, "name", None) or "y"), _vector("y", y, frame.shape[0])
        if not (label in names and np.array_equal(columns[names.index(label)], values)):
            label += " (label)" * (label in names)
            names, columns = [*names, label], [*columns, values]
    table = table_of(names, columns, notes)
    if isinstance(times, str):
        column = table[find("times", times, table)]
        ignore = [] if column.is_foreign else [times]
        clock = clock_of(table, column, notes)
        column.check(~np.isfinite(clock[0]), "is not a time")
    elif times is not None:
        clock = _clock(times, frame.shape[0])
    return events.trajectory(table, label, ignore, notes, clock)


def _vector(name: str, values: Any, rows: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (rows,):
        entry = "label" if name == "y" else "time"
        raise ValueError(f"{name} must have shape ({rows},), one {entry} a row, got {array.shape}")
    return array


def _labels(y: Any, rows: int) -> np.ndarray:
    """Signs if ``y`` is ±1, 0/1 or Boolean, and otherwise floats."""
    values = _vector("y", y, rows)
    values = checks.finite("y", values.astype(int) if values.dtype == bool else values)
    if (np.abs(values) == 1).all():
        return values.astype(np.int8)
    return (1 - 2 * values).astype(np.int8) if np.isin(values, (0, 1)).all() else values


def _clock(times: Any, rows: int) -> Clock:
    values, unit = parse("time", pd.Series(_vector("times", times, rows)), [])
    return checks.finite("times", values), unit


def _names(names: object, dim: int) -> tuple[str, ...]:
    if isinstance(names, Iterable) and not isinstance(names, str):
        found = tuple(str(name) for name in names)
        if len(found) == len(set(found)) == dim:
            return found
    raise ValueError(f"names must list {dim} different names, one a column, got {names!r}")
