"""From rows of text, out of a CSV file or a sheet, to a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa

from tdjunta.trajectories._read.columns import (
    BLANK,
    OTHER,
    Table,
    check_size,
    kinds_of,
    number,
    table_of,
    tidy,
)
from tdjunta.trajectories._read.header import COMMENT, Row, find_header, is_plain_data, read_head
from tdjunta.trajectories._text import quoted, remarks

TRANSPOSED = "the label names a row"
# The numbers of some rows, and their columns as dictionary arrays, which hold each text once.
Block = tuple[Sequence[int], Sequence[pa.DictionaryArray]]
_FEW = pa.dictionary("int8", "string")  # a byte for each cell


def block(rows: Sequence[Row]) -> Block:
    """Rows of any lengths."""
    check_size(len(rows), max((len(cells) for _, cells in rows), default=0))
    columns = zip_longest(*(cells for _, cells in rows), fillvalue="")
    return [i for i, _ in rows], [pa.array(column).dictionary_encode() for column in columns]


def _joined(blocks: Iterable[Block], width: int) -> pd.DataFrame:
    """One block below another. A column of few texts is categorical, to save memory."""
    numbers, parts = [], []
    for rows, columns in blocks:
        numbers.append(np.array(rows, np.int32))
        parts.append([c.cast(_FEW if len(c.dictionary) < 100 else "string") for c in columns])
        check_size(sum(map(len, numbers)), width)
    grid, blanks = {}, [pa.repeat("", len(rows)).dictionary_encode() for rows in numbers]
    for j in range(max(width, *map(len, parts))):
        pieces = [part.pop(0) if part else blank for part, blank in zip(parts, blanks, strict=True)]
        kind = pa.string() if any(piece.type == "string" for piece in pieces) else blanks[0].type
        grid[j] = pa.chunked_array([piece.cast(kind) for piece in pieces]).to_pandas().array
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(grid, np.concatenate(numbers), copy=False)


def table(
    rows: Iterator[Row],
    label: str | None,
    notes: list[str],
    length: int = 0,
    in_bulk: Callable[[int], Iterable[Block]] | None = None,
) -> Table:
    """Read about ``length`` rows. ``in_bulk`` is a faster way to the rest, given their width."""
    head, empty = read_head(rows)
    names, above, start = find_header(head, label)
    check_size(max(length - start - empty, 0), len(names))
    if titles := head[:above]:
        first = quoted(" ".join(titles[0][1]).strip())
        notes.append(f"left out the title, down to row {titles[-1][0]}: {first}.")
    if start > above + 1:
        notes.append(f"left out the words below the header, down to row {head[start - 1][0]}.")
    rest = in_bulk(len(head[-1][1])) if in_bulk else [block(list(rows))]
    grid = _joined(chain([block(head[start:])], rest), len(names))

    # In a gene model's matrix, each row is a name and its states in time. An index is no name.
    if label and label not in names and np.isnan(number(label)) and grid[0].is_unique:
        is_matrix = all(is_plain_data(cells[1:]) for _, cells in head[start:])
        if is_matrix and tidy(label) in map(tidy, grid[0]):
            notes.append(f"{TRANSPOSED}, so rows and columns change places.")
            return table(enumerate(grid.to_numpy().T.tolist(), 1), label, notes)
    if not any(names):
        notes.append("found no header, so the columns are numbered from 1.")
    keep = _data_rows(grid, names, empty, notes)
    grid = grid if keep.all() else grid[keep]
    return table_of(names, (grid[j] for j in range(len(names))), notes)


def _data_rows(grid: pd.DataFrame, names: list[str], empty: int, notes: list[str]) -> np.ndarray:
    """Which rows are neither empty, nor comments, nor a footer. None may be too long."""
    if not len(grid):
        return np.zeros(0, bool)
    booleans, extent, votes = np.zeros((3, len(grid)), np.int16)
    recurs = np.zeros(len(grid), bool)  # a cell repeats the first of its column that is not Boolean
    for j, column in grid.items():
        kinds = kinds_of(column)
        booleans += kinds < BLANK
        if j and 3 * np.count_nonzero(kinds < BLANK) > len(grid):  # a Boolean here speaks for data
            votes += 2 * (kinds < BLANK).view(np.int8) - 1
        extent[kinds != BLANK] = j + 1
        if kinds[first := np.argmax(kinds == OTHER)] == OTHER:
            recurs[first + 1 :] |= column.array[first + 1 :] == column.iloc[first]
    unusual = (votes <= 0) | (extent > len(names))
    comments = np.zeros(len(grid), bool)
    comments[unusual] = [bool(COMMENT.match(cell)) for cell in grid[0][unusual]]
    keep = (extent > 0) & ~comments

    # After the last Boolean there may still be events, or rows of high levels.
    last = np.flatnonzero(keep & (booleans > 0)).max(initial=-1)
    alike = (booleans > 0) | recurs | ((extent == extent[last]) & (booleans[last] <= 2))
    footer = keep.copy()
    footer[: np.flatnonzero(keep & (alike | (last < 0))).max(initial=-1) + 1] = False
    keep &= ~footer

    annotated = keep & (extent > len(names))
    for i in np.flatnonzero(annotated):
        cells = grid.iloc[i, len(names) : extent[i]].tolist()
        if any(names) or booleans[i] > 2 or np.isfinite([*map(number, cells)]).any():
            raise ValueError(
                f"row {grid.index[i]}, column {extent[i]}: {quoted(cells[-1])} lies "
                f"beyond the table's {len(names)} columns; correct it, or delete the row"
            )
    notes += remarks({"empty rows left out": empty + int(np.sum(extent == 0))})
    for what, found in ("comment lines", comments), ("words after an event", annotated):
        if found.any():
            notes.append(f"{what} left out: {found.sum():,}, from row {grid.index[found][0]}.")
    for row, cells in grid[footer].head(1).iterrows():
        notes.append(f"left out the footer, from row {row}: {quoted(' '.join(cells).strip())}.")
    return keep
