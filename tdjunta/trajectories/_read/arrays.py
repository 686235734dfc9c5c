"""Tables that come as arrays: NumPy archives, Parquet files and data frames."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tdjunta._objects.checks import Signs
from tdjunta.trajectories._read.columns import Table, as_text, check_size, states, table_of
from tdjunta.trajectories._read.formats import opening
from tdjunta.trajectories._text import quoted, remarks


def archive(path: Path, notes: list[str]) -> Table:
    with opening("NPZ"), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        arrays = {key: np.asarray(stored[key]) for key in stored.files}
    header = next((key for key in arrays if key.lower() in ("names", "columns")), None)
    given = None if header is None else arrays.pop(header).ravel()
    notes += remarks({"left out, as a single value": [k for k, a in arrays.items() if not a.ndim]})
    arrays = {key: array for key, array in arrays.items() if array.ndim}
    if len({len(a) for a in arrays.values()}) != 1 or any(a.ndim > 2 for a in arrays.values()):
        shapes = ", ".join(f"{quoted(key)} {array.shape}" for key, array in arrays.items())
        raise ValueError(
            f"the arrays must be vectors or matrices of one length, got {shapes or 'none'}"
        )
    rows = len(next(iter(arrays.values())))
    width = sum(len(a.dtype.names or ()) or int(np.prod(a.shape[1:])) for a in arrays.values())
    check_size(rows, width)

    columns: list[tuple[str, np.ndarray]] = []
    in_matrices: list[int] = []
    for key in sorted(arrays, key=lambda key: key.lower() in ("y", "label", "labels")):
        array = arrays[key]
        if array.ndim == 1 and array.dtype.names:
            columns += [(name, array[name]) for name in array.dtype.names]
        elif array.shape[1:] in ((), (1,)):
            columns.append((key, array.ravel()))
        else:
            in_matrices += range(len(columns), len(columns) + array.shape[1])
            columns += [(f"{key}{j}", column) for j, column in enumerate(array.T)]
    names = [name for name, _ in columns]
    if given is not None:
        named = in_matrices if len(given) == len(in_matrices) else range(len(names))
        if len(given) != len(named):
            raise ValueError(f"{header} has {len(given)} entries, for {len(names)} columns")
        for j, name in zip(named, given.tolist(), strict=True):
            names[j] = as_text(name)
    return table_of(names, [column for _, column in columns], notes)


def parquet(path: Path, notes: list[str]) -> Table:
    import pyarrow.parquet

    with opening("Parquet"):
        shape = pyarrow.parquet.read_metadata(path)
    check_size(shape.num_rows, shape.num_columns)
    with opening("Parquet"), pyarrow.parquet.ParquetFile(path) as file:
        return table_of(*frame_columns(file.read()), notes)


def is_frame(x: object) -> bool:
    return hasattr(x, "columns") and hasattr(x, "shape")


def frame_columns(frame: Any) -> tuple[list[str], list[np.ndarray]]:
    """The names and columns of a pandas, polars or pyarrow table. An index of times goes first."""
    check_size(*frame.shape)
    if isinstance(frame, pd.DataFrame):
        pairs, index = list(frame.items()), frame.index
        if index.dtype.kind in "mM" or (index.name is not None and index.dtype.kind in "iuf"):
            pairs.insert(0, (index.name or "time", index))
    elif hasattr(frame, "column_names"):
        pairs = list(zip(frame.column_names, frame.columns, strict=True))
    else:
        pairs = [(name, frame[name]) for name in frame.columns]
    names = [f"x{name}" if isinstance(name, Integral) else str(name) for name, _ in pairs]
    return names, [np.asarray(column) for _, column in pairs]


def frame_states(frame: Any, names: Sequence[str]) -> Signs | None:
    """The columns ``names`` of a data frame, as ±1, or ``None`` if it lacks one."""
    table = table_of(*frame_columns(frame), [])
    return states([table[name] for name in names], []).T if set(names) <= set(table) else None
